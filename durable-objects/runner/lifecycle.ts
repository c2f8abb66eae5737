import { chainNotice } from '../../core/chains.ts';
import { REASONS } from '../../core/gate.ts';
import { newsOfScript, type ScriptEnding } from '../../core/scripts/launch.ts';
import { chargeTurn, type Obstacle } from '../../platform/d1/budgets.ts';
import { isOrphan, PARENT_ENDED } from '../../platform/d1/run-tree.ts';
import { claimSlot, recordProgress } from '../../platform/d1/workflow-runs.ts';
import { queueEffects } from '../../platform/effects.ts';
import { queuedRunners } from '../../platform/runners.ts';
import { wakeQueuedRuns } from '../../platform/workflows/pool.ts';
import { Address } from '../../protocol/addresses.ts';
import { type Outcome, refuse } from '../../protocol/refusal.ts';
import { successorOf } from './beginnings.ts';
import { withdrawOpenEffects } from './effects/withdrawal.ts';
import { type Halt, kindOf, nameOf, type Parts, type Run } from './parts.ts';
import { closeScript, runScript, successorIdOf } from './script/script.ts';
import { takeSteps, traceOf } from './workflow/steps.ts';

/** One line for each workflow or script, which the latest failure replaces. Others may read it, so it gives no details. */
async function reportFailure({ objects, run }: Parts, words: string): Promise<void> {
  const { ask, workflow, channelId, title } = run;
  const line = { type: 'notice', agent: ask.agent.pubkey, text: `The ${nameOf(run)} ${words}` } as const;
  const address = Address.notice(workflow?.id ?? `${ask.agent.pubkey}:${title}`);
  await objects.channel(channelId, (channel) => channel.postNotice({ address, line, needs: ask.agent.owner }));
}

/** Tells whether anyone was waiting for the run. */
async function reportToParent({ name, env, objects, run }: Parts, { status, result, text }: Halt): Promise<boolean> {
  const [{ awaitedBy, id }, origin] = [run.ask, run.script?.returnsTo];
  const ending = { status, result, text } as ScriptEnding;
  if (awaitedBy && 'runner' in awaitedBy)
    await queuedRunners(env).call(awaitedBy.runner, 'answered', awaitedBy.stepId, ending);
  if (origin) {
    const ask = newsOfScript(origin, name, id, run.title, ending);
    const wakes = status === 'cancelled' ? 'ifAwaitedElseDropped' : undefined;
    await objects.agent(origin.agent.pubkey, (agent) =>
      agent.deliver([{ ask, verdict: { clearance: origin.clearance }, wakes }]),
    );
  }
  return Boolean(awaitedBy ?? origin);
}

/** Records a run and charges it to its root. At the chain's limit it waits for a person, and past another it is refused. */
async function chargeRun(
  { name: runner, env, objects }: Parts,
  run: Run,
): Promise<'charged' | Obstacle | { stop: number }> {
  const { ask, title, workflow, script, channels } = run;
  const own = { kind: kindOf(run), runner, title, workflow_id: workflow?.id, parent_id: script?.parentId };
  const charged = await chargeTurn(env, ask, 1, { ...own, channels: JSON.stringify(channels) });
  if (typeof charged === 'string') return charged;
  const notice = chainNotice(ask, charged.number, undefined, `@${ask.agent.name}'s ${nameOf(run)}`);
  if (charged.ask.id === ask.id) await objects.channel(ask.channelId, (channel) => channel.postNotice(notice));
  return { stop: charged.number };
}

const haltBy = (obstacle: Obstacle, words: string): Halt => ({
  status: obstacle === 'chainCancelled' ? 'cancelled' : 'failed',
  text: `${words}: ${REASONS[obstacle]}.`,
});

export async function charge(parts: Parts): Promise<Outcome<Partial<Run>>> {
  const { env, run } = parts;
  const charged = await chargeRun(parts, run);
  if (typeof charged !== 'string') return charged;
  if (charged === 'charged')
    return {
      isCharged: true,
      ...(run.script?.parentId && (await isOrphan(env, run.ask.id)) && { cancelled: PARENT_ENDED }),
    };
  const isHeard = await reportToParent(parts, haltBy(charged, 'It did not run'));
  if (!isHeard && charged !== 'chainCancelled')
    await reportFailure(parts, `did not run, for a limit on its author or its chain: ${REASONS[charged]}.`);
  return refuse('limit_reached', `the ${kindOf(run)} did not run: ${REASONS[charged]}`, 'See "sprout usage"');
}

/** A script ends as continued only once its successor is recorded. Until then it is the run that waits, or that fails. */
async function handOver(parts: Parts, ending: Halt, successorId: string): Promise<Partial<Run>> {
  const charged = await chargeRun(parts, successorOf(parts.run, successorId));
  if (typeof charged === 'string')
    return { ending: charged === 'charged' ? ending : haltBy(charged, 'It could not continue') };
  const text = `Its chain has stopped at its limit. A person can let it go on with \`sprout continue-chain ${parts.run.ask.cause.root}\`.`;
  await record(parts, { status: 'waiting', text });
  return { ...charged, parkedUntil: Number.POSITIVE_INFINITY };
}

async function record(parts: Parts, halt: Halt): Promise<void> {
  const { env, run } = parts;
  const trace = traceOf(parts, halt);
  const dms = trace?.flatMap(({ output }) => (typeof output?.channel_id === 'string' ? output.channel_id : [])) ?? [];
  const channels = [...new Set([...run.channels, ...dms])];
  await queueEffects(env, await recordProgress(env, run.ask.id, { ...halt, trace, channels }));
  await wakeQueuedRuns(env);
}

/** Takes the run some way. If the pool has no room it waits, and the run that frees a slot wakes it. */
export async function proceed(parts: Parts): Promise<Partial<Run>> {
  if (!(await claimSlot(parts.env, parts.run.ask.id))) return { parkedUntil: Number.POSITIVE_INFINITY };
  const halt = await (parts.run.script ? runScript(parts) : takeSteps(parts));
  if (!halt) return { parkedUntil: Date.now() };
  if (halt.successorId) return handOver(parts, halt, halt.successorId);
  if (halt.status !== 'waiting') return { ending: halt };
  await record(parts, halt);
  return { parkedUntil: halt.resumesAt ?? Number.POSITIVE_INFINITY };
}

export async function close(parts: Parts, ending: Halt): Promise<void> {
  const { ask, script } = parts.run;
  await withdrawOpenEffects(parts);
  if (script) await closeScript(parts);
  if (ending.status === 'failed' && !ask.awaitedBy && !script?.returnsTo)
    await reportFailure(parts, `has failed. Its run is ${ask.id}.`);
  // It may have been cancelled just as it had recorded one.
  if (script && ending.status === 'cancelled') await recordProgress(parts.env, successorIdOf(ask.id), ending);
  await record(parts, ending);
  if (!ending.successorId) await reportToParent(parts, ending);
}
