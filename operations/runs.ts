import { z } from 'zod';
import { decisionSchema, turnReportSchema } from '../protocol/harness.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isRefusal, type Outcome, refuse } from '../protocol/refusal.ts';
import { closed, stepSchema, usageSchema, withoutDetails } from '../protocol/steps.ts';
import { type RunView, runSchema, runStatusSchema, transcriptStepSchema } from '../protocol/views.ts';
import {
  channelField,
  identityField,
  idField,
  nextCursorField,
  okOutput,
  pageFields,
  pairCursor,
  sequenceCursor,
} from './fields.ts';
import { unknownIdentity } from './names.ts';
import { operation } from './operation.ts';
import type { Ports } from './ports.ts';
import { findRun, findRunToControl } from './run-access.ts';

export const runInput = z.strictObject({ run_id: idField });

async function currentRun(ports: Ports, runId: string): Promise<Outcome<RunView>> {
  const found = await findRun(ports, runId);
  return isRefusal(found) ? found : found.run;
}

export const listRuns = operation({
  name: 'list_runs',
  description: 'List the runs of agents, workflows and scripts in the channels that you can read, newest first.',
  input: z.strictObject({
    agent: identityField.optional().describe('Pubkey or handle'),
    channel_id: channelField.optional(),
    status: runStatusSchema.optional(),
    parent_id: idField.optional().describe("Only this run's children"),
    ...pageFields(50, sequenceCursor),
  }),
  output: z.object({ runs: z.array(runSchema), next_cursor: nextCursorField }),
  scope: 'jobs:read',
  route: { method: 'GET', path: '/runs' },
  list: 'runs',
  columns: ['created_at', 'agent_name', 'status', 'attempts', 'id', 'title'],
  async handler({ agent, channel_id, ...request }, ports) {
    const named = await ports.resolve({ channel: channel_id, identities: agent === undefined ? [] : [agent] });
    if (isRefusal(named)) return named;
    const [identity] = Object.values(named.identities);
    if (agent !== undefined && !identity) return unknownIdentity(agent);
    const page = await ports.runs.list({ ...request, agent: identity?.pubkey, channelId: named.channel_id });
    return { runs: page.items, next_cursor: page.next_cursor };
  },
});

export const getRun = operation({
  name: 'get_run',
  description: 'Get one run: its status, cause, token usage, transcript and final text, or why it failed.',
  input: runInput.extend(pageFields(200, pairCursor)),
  output: runSchema.extend({ transcript: z.array(transcriptStepSchema), next_cursor: nextCursorField }),
  scope: 'jobs:read',
  route: { method: 'GET', path: '/runs/:run_id' },
  positional: ['run_id'],
  async handler({ run_id, ...page }, ports) {
    const found = await findRun(ports, run_id);
    if (isRefusal(found)) return found;
    const { run, hasDetails } = found;
    const { items, next_cursor } = await ports.runs.transcript(run_id, page);
    const isLive = (attempt: number): boolean =>
      run.completed_at === null && run.status !== 'queued' && attempt >= run.attempts;
    const steps = items.map((step) => (isLive(step.attempt) ? step : closed(step)));
    // A script's texts are its log.
    const shown = steps.filter(({ type }) => type !== 'text' || run.kind !== 'script').map(withoutDetails);
    return { ...run, transcript: hasDetails ? steps : shown, next_cursor };
  },
});

export const cancelRun = operation({
  name: 'cancel_run',
  description: "Stop a run that you asked for or one of your agent's, and all the runs below it.",
  input: runInput,
  output: runSchema,
  scope: 'jobs:write',
  route: { method: 'POST', path: '/runs/:run_id/cancel' },
  positional: ['run_id'],
  async handler({ run_id }, ports) {
    const run = await findRunToControl(ports, run_id);
    if (isRefusal(run)) return run;
    await ports.runs.cancel(run, `@${ports.caller.name} stopped it`);
    const after = await currentRun(ports, run_id);
    if (isRefusal(after) || after.completed_at === null || after.status === 'cancelled' || after.continued_as)
      return after;
    return refuse('conflict', `this run has ${after.status} already`, 'Nothing needs doing');
  },
});

export const retryRun = operation({
  name: 'retry_run',
  description: 'Ask again what a failed or cancelled run was asked. Gives the new run.',
  input: runInput,
  output: runSchema,
  scope: 'jobs:write',
  peopleOnly: true,
  route: { method: 'POST', path: '/runs/:run_id/retry' },
  positional: ['run_id'],
  async handler({ run_id }, ports) {
    const found = await findRunToControl(ports, run_id);
    if (isRefusal(found)) return found;
    const { run } = found;
    if (run.status !== 'failed' && run.status !== 'cancelled') {
      return refuse('conflict', `this run's status is ${run.status}`, 'Only a failed or cancelled one can be retried');
    }
    const runId = await ports.runs.retry(run_id);
    return isRefusal(runId) ? runId : currentRun(ports, runId);
  },
});

export const decidePermission = operation({
  name: 'decide_permission',
  description: "Decide your agent's request to use a tool. get_feed_actions lists those that are open.",
  input: z.strictObject({ approval_token: z.string().trim().min(1).max(100), decision: decisionSchema }),
  output: okOutput,
  scope: 'jobs:write',
  peopleOnly: true,
  route: { method: 'POST', path: '/permissions/:approval_token' },
  positional: ['approval_token', 'decision'],
  handler: async ({ approval_token, decision }, ports) =>
    (await ports.runs.decide(approval_token, decision))
      ? { ok: true }
      : refuse('not_found', 'request not found among those that wait for you', 'get_feed_actions lists them'),
});

export const recordTurn = operation({
  name: 'record_turn',
  description:
    'For harnesses: store steps of the turn that this call is bound to, the tokens that it used, and its title.',
  input: z.strictObject({
    steps: z.array(stepSchema).max(LIMITS.stepsPerAttempt),
    usage: usageSchema.optional(),
    title: z.string().trim().max(LIMITS.subjectLength).optional(),
  }),
  output: okOutput,
  scope: 'messages:write',
  offeredAs: [],
  route: { method: 'POST', path: '/agent/steps' },
  handler: (recording, ports) => ports.runs.record(recording),
});

export const reportTurn = operation({
  name: 'report_turn',
  description: 'For harnesses: report how the turn that this call is bound to has ended.',
  input: turnReportSchema,
  output: z.object({ status: runStatusSchema }),
  scope: 'messages:write',
  unmetered: true,
  offeredAs: [],
  route: { method: 'POST', path: '/agent/turn' },
  handler: (report, ports) => ports.runs.report(report),
});
