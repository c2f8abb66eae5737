import type { StoredEvents } from '../../platform/object-apis.ts';
import type { Objects } from '../../platform/objects.ts';
import { isUuid } from '../../protocol/keys.ts';
import type { Outcome } from '../../protocol/refusal.ts';
import type { LinkPool } from './link-pool.ts';
import type { Subscription } from './subscriptions.ts';

/**
 * Reads the stored events of a subscription that is already holding live ones, so that none falls between the two:
 * whatever its links have delivered before the read is in the store, and whatever comes later is held.
 */
export async function readStoredEvents(
  objects: Objects,
  pool: LinkPool,
  subscription: Subscription,
): Promise<Outcome<StoredEvents>> {
  const { filters, reader, channels } = subscription;
  const links = await pool.follow(channels);
  subscription.dropHeld(new Set(links.map(({ log }) => log)));
  const [only, ...others] = channels ?? [];
  if (only !== undefined && others.length === 0 && isUuid(only)) {
    return objects.channel(only, (channel) => channel.query(filters, reader));
  }
  // Fan-out runs ahead of the index.
  const ahead = links.filter(({ seq = 0, indexedSeq }) => seq > indexedSeq);
  await Promise.all(ahead.map(({ log }) => objects.log(log, (stub) => stub.awaitIndexed())));
  return objects.index((index) => index.query(filters, reader));
}
