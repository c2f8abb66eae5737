import type { Ask } from '../../core/asks.ts';
import { agentsCause, personsCause } from '../../core/causes.ts';
import { chainNotice } from '../../core/chains.ts';
import { REASONS } from '../../core/gate.ts';
import { channelsOf, type Firing } from '../../core/workflows/firings.ts';
import { BLANK_EVENT } from '../../core/workflows/scope.ts';
import { chargeTurn } from '../../platform/d1/budgets.ts';
import { findIdentities, type StoredIdentity } from '../../platform/d1/identities.ts';
import { claimSlot, recordProgress } from '../../platform/d1/workflow-runs.ts';
import { findLiveWorkflow } from '../../platform/d1/workflows.ts';
import type { Env } from '../../platform/env.ts';
import { wakeQueuedRuns } from '../../platform/workflows/pool.ts';
import { Address } from '../../protocol/addresses.ts';
import { nowSeconds } from '../../protocol/event.ts';
import { checkScope } from '../../protocol/identity.ts';
import { sha256Hex } from '../../protocol/keys.ts';
import { type Outcome, refuse } from '../../protocol/refusal.ts';
import type { Parts, Run } from './parts.ts';
import { type Halt, takeSteps, traceOf, withdrawOpenStep } from './steps.ts';

const NOT_LIVE = refuse(
  'conflict',
  'this workflow is disabled, or its author can no longer read its channel',
  'Its author can save it again',
);

export async function newRun(env: Env, firing: Firing): Promise<Outcome<Run>> {
  const workflow = await findLiveWorkflow(env, firing.workflowId);
  if (!workflow?.is_enabled) return NOT_LIVE;
  const { author, channel_id: channelId, definition } = workflow;
  const { pubkey, name, type, owner, scopes } = (await findIdentities(env, [author])).get(author) as StoredIdentity;
  const refusal = checkScope({ scopes }, 'messages:read');
  if (refusal) return refusal;
  const root = sha256Hex(firing.id);
  const ask: Ask = {
    ...(firing.message ?? { channelId, eventId: '', threadId: '' }),
    id: firing.id,
    seq: 0,
    size: 0,
    askedAt: Date.now(),
    agent: { pubkey, name, owner: owner ?? pubkey },
    asker: { pubkey, name, type },
    cause: firing.cause ?? (type === 'person' ? personsCause(root, pubkey) : agentsCause(root, pubkey, undefined)),
  };
  const fields = { ...BLANK_EVENT, channel_id: channelId, timestamp: String(nowSeconds()), ...firing.fields };
  return { firing: { ...firing, fields }, definition, channelId, channels: channelsOf(workflow), ask };
}

/** One line for each workflow, which the latest failure replaces. Others may read it, so it gives no details. */
async function reportFailure({ objects, run }: Parts, text: string): Promise<void> {
  const { ask, definition, firing, channelId } = run;
  const line = {
    type: 'notice',
    agent: ask.agent.pubkey,
    text: `The workflow ${JSON.stringify(definition.name)} ${text}`,
  } as const;
  await objects.channel(channelId, (channel) =>
    channel.postNotice({ address: Address.notice(firing.workflowId), line, needs: ask.agent.owner }),
  );
}

/** Records the run and charges it to its root. At the chain's limit it waits for a person, and past another it is refused. */
export async function charge(parts: Parts): Promise<Outcome<Partial<Run>>> {
  const { env, objects, run } = parts;
  const { ask, firing, channels } = run;
  const charged = await chargeTurn(env, ask, 1, { workflow_id: firing.workflowId, channels: JSON.stringify(channels) });
  if (charged === 'charged') return { isCharged: true };
  if (typeof charged === 'string') {
    if (charged !== 'chainCancelled')
      await reportFailure(parts, `did not run, for a limit on its author or its chain: ${REASONS[charged]}.`);
    return refuse('limit_reached', `the workflow did not run: ${REASONS[charged]}`, 'See "sprout usage"');
  }
  if (charged.ask.id === ask.id)
    await objects.channel(ask.channelId, (channel) => channel.postNotice(chainNotice(ask, charged.number)));
  return { stop: charged.number };
}

async function record(parts: Parts, halt: Halt): Promise<void> {
  const { env, run } = parts;
  const trace = traceOf(parts);
  const dms = trace.flatMap(({ output }) => (typeof output?.channel_id === 'string' ? output.channel_id : []));
  await recordProgress(env, run.ask.id, { ...halt, trace, channels: [...new Set([...run.channels, ...dms])] });
  await wakeQueuedRuns(env);
}

/** Takes the run as far as it can go. Gives nothing new if the pool has no room: the run that frees a slot wakes it. */
export async function proceed(parts: Parts): Promise<Partial<Run>> {
  if (!(await claimSlot(parts.env, parts.run.ask.id))) return { parkedUntil: Number.POSITIVE_INFINITY };
  const halt = await takeSteps(parts);
  if (!halt) return {};
  if (halt.status !== 'waiting') return { ending: halt };
  await record(parts, halt);
  return { parkedUntil: halt.resumesAt };
}

export async function close(parts: Parts, ending: Halt): Promise<void> {
  if (ending.status === 'cancelled') await withdrawOpenStep(parts, ending.text ?? '');
  if (ending.status === 'failed') await reportFailure(parts, `has failed. Its run is ${parts.run.ask.id}.`);
  await record(parts, ending);
}
