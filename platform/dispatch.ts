import { type Ask, askId } from '../core/asks.ts';
import { REASONS } from '../core/gate.ts';
import { Address } from '../protocol/addresses.ts';
import { refusalText } from '../protocol/refusal.ts';
import { ruleOnChain } from './chains.ts';
import { findIdentities, type StoredIdentity } from './d1/identities.ts';
import type { Env } from './env.ts';
import { logFault } from './log.ts';
import type { ChainCommand, Delivery, MessageWake, Wake } from './object-apis.ts';
import type { Objects } from './objects.ts';
import { returnEnding } from './responses.ts';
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

type OnUnreachable = (ask: Ask) => Promise<void>;

/** Gives those of its targets who are people. */
async function deliver(
  env: Env,
  objects: Objects,
  wake: MessageWake,
  onUnreachable?: OnUnreachable,
): Promise<string[]> {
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
  return targets.filter((pubkey) => identities.get(pubkey)?.type === 'person');
}

async function obeyOnChain(env: Env, objects: Objects, channelId: string, command: ChainCommand): Promise<void> {
  const person = (await findIdentities(env, [command.person])).get(command.person) as StoredIdentity;
  const refusal = await ruleOnChain(env, objects, person, command);
  // Any other refusal may be that of a repeated wake, and the chain's own line says how things stand.
  if (refusal?.refused !== 'forbidden') return;
  const line = { type: 'notice', agent: command.agent, text: `That changes nothing: ${refusalText(refusal)}` } as const;
  const notice = { address: Address.notice(command.eventId), line, under: command };
  await objects.channel(channelId, (channel) => channel.postNotice(notice));
}

/**
 * Hands a wake to each agent that it is meant for, and then tells the channel to forget it.
 * It throws if an agent could not be reached and `onUnreachable` does not settle the matter.
 */
export async function dispatch(env: Env, objects: Objects, wake: Wake, onUnreachable?: OnUnreachable): Promise<void> {
  if ('ended' in wake) await returnEnding(env, objects, wake.ended);
  if ('chain' in wake) await obeyOnChain(env, objects, wake.channelId, wake.chain);
  const people = 'targets' in wake ? await deliver(env, objects, wake, onUnreachable) : [];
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
