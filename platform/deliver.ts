import { type Ask, askId } from '../core/asks.ts';
import { REASONS } from '../core/gate.ts';
import { findIdentities, type StoredIdentity } from './d1/identities.ts';
import type { Env } from './env.ts';
import { logFault } from './log.ts';
import type { Delivery, MessageWake, Wake } from './object-apis.ts';
import type { Objects } from './objects.ts';
import { originOf, verdictOn } from './verdicts.ts';

function deliveriesOf(wake: MessageWake, identities: Map<string, StoredIdentity>): Delivery[] {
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

export type OnUnreachable = (ask: Ask) => Promise<void>;

/** Hands a message to each agent that it is meant for. Gives those of its targets who are people, and the hosted agents. */
export async function deliver(
  env: Env,
  objects: Objects,
  wake: MessageWake,
  onUnreachable?: OnUnreachable,
): Promise<Record<'people' | 'hosted', string[]>> {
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
  return {
    people: targets.filter((pubkey) => identities.get(pubkey)?.type === 'person'),
    hosted: targets.filter((pubkey) => identities.get(pubkey)?.settings.hosted === 'active'),
  };
}

/** For a `Runner`, which may wake only agents. The Queue sees to the other wakes, and repeats whatever fails here. */
export async function deliverInline(env: Env, objects: Objects, wakes: Wake[]): Promise<void> {
  for (const { channelId, seq, message, ...others } of wakes) {
    try {
      const people = message ? (await deliver(env, objects, message)).people : [];
      if (!Object.values(others).some(Boolean))
        await objects.channel(channelId, (channel) => channel.handedOver(seq, people));
    } catch (error) {
      logFault('delivering inline', error, { channel: channelId, seq });
    }
  }
}
