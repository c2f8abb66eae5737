import { type Ask, askId } from '../core/asks.ts';
import { starterOf } from '../core/causes.ts';
import { reasonToRefuse } from '../core/gate.ts';
import { findIdentities } from './d1/identities.ts';
import type { Env } from './env.ts';
import { logFault } from './log.ts';
import type { Wake } from './object-apis.ts';
import type { Objects } from './objects.ts';

interface Delivery {
  ask: Ask;
  reason: string | undefined;
}

async function deliveriesOf(env: Env, wake: Wake): Promise<Delivery[]> {
  const { mentioned, asker: askerKey, ...place } = wake;
  const starter = starterOf(wake.cause);
  const keys = [askerKey, ...mentioned.map(({ pubkey }) => pubkey), ...(starter ? [starter] : [])];
  const identities = await findIdentities(env, keys);
  const asker = identities.get(askerKey);
  if (!asker) throw new Error(`the author of ${wake.eventId} has no identity`);
  const rootPerson = starter ? (identities.get(starter)?.owner ?? null) : wake.cause.person;
  return mentioned.flatMap(({ pubkey, canRead }) => {
    const agent = identities.get(pubkey);
    if (agent?.type !== 'agent') return [];
    const ask: Ask = {
      ...place,
      id: askId(wake.eventId, pubkey),
      agent: { pubkey, name: agent.name },
      asker: { pubkey: asker.pubkey, name: asker.name, type: asker.type },
    };
    return { ask, reason: reasonToRefuse({ agent, asker, rootPerson, cause: wake.cause, agentCanRead: canRead }) };
  });
}

/**
 * Hands a wake to each agent that it mentions, and then tells the channel to forget it.
 * It throws if an agent could not be reached and `onUnreachable` does not settle the matter.
 */
export async function dispatch(
  env: Env,
  objects: Objects,
  wake: Wake,
  onUnreachable?: (ask: Ask) => Promise<void>,
): Promise<void> {
  const handOver = async ({ ask, reason }: Delivery): Promise<void> => {
    try {
      await objects.agent(ask.agent.pubkey, (agent) => agent.deliver(ask, reason));
    } catch (error) {
      if (!onUnreachable) throw error;
      await onUnreachable(ask);
    }
  };
  await Promise.all((await deliveriesOf(env, wake)).map(handOver));
  await objects.channel(wake.channelId, (channel) => channel.handedOver(wake.seq));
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
