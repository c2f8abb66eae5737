import { type Ask, askId } from '../core/asks.ts';
import { REASONS } from '../core/gate.ts';
import { findIdentities, type StoredIdentity } from './d1/identities.ts';
import type { Env } from './env.ts';
import { logFault } from './log.ts';
import type { Delivery, Wake } from './object-apis.ts';
import type { Objects } from './objects.ts';
import { originOf, verdictOn } from './verdicts.ts';

function deliveriesOf(wake: Wake, identities: Map<string, StoredIdentity>): Delivery[] {
  const { targets, command, asker: askerKey, ...place } = wake;
  const asker = identities.get(askerKey);
  if (!asker) throw new Error(`the author of ${wake.eventId} has no identity`);
  return targets.flatMap(({ pubkey, canRead, overhears }) => {
    const agent = identities.get(pubkey);
    if (!agent?.owner) return [];
    const ask: Ask = {
      ...place,
      id: askId(wake.eventId, pubkey),
      agent: { pubkey, name: agent.name, owner: agent.owner },
      asker: { pubkey: asker.pubkey, name: asker.name, type: asker.type },
    };
    const verdict = verdictOn(ask, identities);
    return {
      ask,
      verdict: canRead || 'reason' in verdict ? verdict : { reason: REASONS.notInChannel },
      command,
      overhears,
    };
  });
}

/**
 * Hands a wake to each agent that it is meant for, and then tells the channel to forget it.
 * It throws if an agent could not be reached and `onUnreachable` does not settle the matter.
 */
export async function dispatch(
  env: Env,
  objects: Objects,
  wake: Wake,
  onUnreachable?: (ask: Ask) => Promise<void>,
): Promise<void> {
  const handOver = async (delivery: Delivery): Promise<void> => {
    try {
      await objects.agent(delivery.ask.agent.pubkey, (agent) => agent.deliver([delivery]));
    } catch (error) {
      if (!onUnreachable) throw error;
      if (!delivery.overhears) await onUnreachable(delivery.ask);
    }
  };
  const targets = wake.targets.map(({ pubkey }) => pubkey);
  const identities = await findIdentities(env, [wake.asker, originOf(wake.cause), ...targets]);
  await Promise.all(deliveriesOf(wake, identities).map(handOver));
  const people = targets.filter((pubkey) => identities.get(pubkey)?.type === 'person');
  await objects.channel(wake.channelId, (channel) => channel.handedOver(wake.seq, people));
}

/** Spares the asker the wait for the Queue, which repeats whatever fails here. */
export async function dispatchInline(env: Env, objects: Objects, wakes: Wake[]): Promise<void> {
  for (const wake of wakes) {
    try {
      await dispatch(env, objects, wake);
    } catch (error) {
      logFault('dispatching inline', error, { channel: wake.channelId, seq: wake.seq });
    }
  }
}
