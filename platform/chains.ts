import { chainNotice } from '../core/chains.ts';
import { REASONS } from '../core/gate.ts';
import type { ChainDecision } from '../protocol/budgets.ts';
import type { Identity } from '../protocol/identity.ts';
import { quoted, type Refusal, refuse } from '../protocol/refusal.ts';
import { decideChain, findChain } from './d1/budgets.ts';
import type { Effect } from './d1/effects.ts';
import { findIdentities } from './d1/identities.ts';
import { drainOrQueue } from './effects.ts';
import type { Env } from './env.ts';
import type { Objects } from './objects.ts';
import { closeTasks } from './task-endings.ts';

type ChainEffect = Extract<Effect, { type: 'chain' }>;

const NOT_YOURS = refuse(
  'forbidden',
  'only the person who began a chain and the owners of its agents can decide about it',
  'Ask one of them',
);

export async function announceChainDecision(env: Env, objects: Objects, effect: ChainEffect): Promise<void> {
  const { root, decision, stop, firstHeld, by } = effect;
  // Tasks go first, so that each ends with this reason and wakes nobody, and not as the failure of its run.
  if (decision === 'cancelled')
    await closeTasks(env, objects, { root }, { status: 'cancelled', reason: REASONS.chainCancelled, isQuiet: true });
  if (firstHeld) {
    const notice = chainNotice(firstHeld, stop, { decision, by });
    await objects.channel(firstHeld.channelId, (channel) => channel.postNotice(notice));
  }
  const { agents, runners } = await findChain(env, root);
  await Promise.all(runners.map((id) => objects.runner(id, (runner) => runner.chainDecided(decision, stop))));
  await Promise.all(agents.map((pubkey) => objects.agent(pubkey, (agent) => agent.chainDecided(root, decision, stop))));
}

/** Lets a stopped chain go on, or stops all that a root has caused. `stop` is the one that the person has seen. */
export async function ruleOnChain(
  env: Env,
  objects: Objects,
  person: Pick<Identity, 'pubkey' | 'name'>,
  { root, decision, stop }: { root: string; decision: ChainDecision; stop?: number },
): Promise<Refusal | undefined> {
  const { chain, parties, beginners } = await findChain(env, root);
  if (parties.length === 0)
    return refuse('not_found', `chain ${quoted(root)} not found`, '"sprout usage" lists their roots');
  const owners = [...(await findIdentities(env, [...parties, ...beginners])).values()].map(({ owner }) => owner);
  if (![...beginners, ...parties, ...owners].includes(person.pubkey)) return NOT_YOURS;
  const pending = await decideChain(env, {
    type: 'chain',
    root,
    decision,
    stop: (decision === 'going' ? stop : undefined) ?? chain?.stops ?? 0,
    firstHeld: chain?.first_held ?? undefined,
    by: person.name,
  });
  await drainOrQueue(env, pending, (effect) => announceChainDecision(env, objects, effect as ChainEffect));
  if (pending.length > 0) return undefined;
  return chain?.state === 'cancelled'
    ? refuse('conflict', 'this chain has been stopped for good', 'Mention an agent to begin another')
    : refuse('conflict', 'this chain is not waiting to go on', 'Nothing needs doing');
}
