import { z } from 'zod';
import { turnResultSchema } from '../protocol/harness.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isRefusal, quoted, refuse } from '../protocol/refusal.ts';
import { runSchema, runStatusSchema } from '../protocol/views.ts';
import { channelField, identityField, nextCursorField, pageFields, sequenceCursor } from './fields.ts';
import { unknownIdentity } from './names.ts';
import { operation } from './operation.ts';

export const listRuns = operation({
  name: 'list_runs',
  description: "List agents' runs in the channels that you can read, newest first.",
  input: z.strictObject({
    agent: identityField.optional().describe('Pubkey or handle'),
    channel_id: channelField.optional(),
    status: runStatusSchema.optional(),
    ...pageFields(50, sequenceCursor),
  }),
  output: z.object({ runs: z.array(runSchema), next_cursor: nextCursorField }),
  scope: 'jobs:read',
  route: { method: 'GET', path: '/runs' },
  list: 'runs',
  columns: ['created_at', 'agent_name', 'status', 'attempts', 'id'],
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
  description: 'Get one run: its status, cause and final text, or why it failed.',
  input: z.strictObject({ run_id: z.string().trim().toLowerCase().min(1).max(100) }),
  output: runSchema,
  scope: 'jobs:read',
  route: { method: 'GET', path: '/runs/:run_id' },
  positional: ['run_id'],
  handler: async ({ run_id }, ports) =>
    (await ports.runs.get(run_id)) ??
    refuse('not_found', `run ${quoted(run_id)} not found`, 'Use list_runs to find its id'),
});

export const reportTurn = operation({
  name: 'report_turn',
  description: 'For harnesses: report how the turn that this call is bound to has ended.',
  input: z.strictObject({
    result: turnResultSchema,
    text: z.string().max(LIMITS.contentBytes).optional(),
    reason: z.string().max(LIMITS.descriptionLength).optional(),
  }),
  output: z.object({ status: runStatusSchema }),
  scope: 'messages:write',
  unmetered: true,
  offeredAs: [],
  route: { method: 'POST', path: '/agent/turn' },
  handler: (report, ports) => ports.runs.report(report),
});
