import { z } from 'zod';
import { auditEntrySchema } from '../protocol/audit.ts';
import { LIMITS } from '../protocol/limits.ts';
import { relayStatusSchema } from '../protocol/relay-status.ts';
import { nextCursorField, okOutput, pageFields, sequenceCursor } from './fields.ts';
import { operation } from './operation.ts';

export const listAudit = operation({
  name: 'list_audit',
  description: 'List who minted, revoked, invited, removed and approved, newest first.',
  input: z.strictObject(pageFields(50, sequenceCursor)),
  output: z.object({ entries: z.array(auditEntrySchema), next_cursor: nextCursorField }),
  scope: 'admin:users',
  peopleOnly: true,
  offeredAs: ['command'],
  route: { method: 'GET', path: '/audit' },
  list: 'entries',
  command: ['audit'],
  columns: ['created_at', 'actor', 'action', 'subject', 'detail'],
  async handler(input, ports) {
    const { items, next_cursor } = await ports.workspace.audit(input);
    return { entries: items, next_cursor };
  },
});

export const getStatus = operation({
  name: 'get_status',
  description: "Show the relay's backlog, failed runs, dead letters and storage used.",
  input: z.strictObject({
    days: z
      .int()
      .min(1)
      .max(LIMITS.statusDays)
      .default(1)
      .describe('How far back to count failed runs and dead letters'),
  }),
  output: relayStatusSchema,
  scope: 'admin:users',
  offeredAs: ['command'],
  route: { method: 'GET', path: '/status' },
  command: ['status'],
  handler: ({ days }, ports) => ports.workspace.status(days),
});

export const rebuildIndex = operation({
  name: 'rebuild_index',
  description:
    'Begin to copy every log afresh to the index and the list of channels. It is done when the status shows no pending effect.',
  input: z.strictObject({}),
  output: okOutput,
  scope: 'admin:channels',
  peopleOnly: true,
  offeredAs: ['command'],
  route: { method: 'POST', path: '/rebuild', status: 202 },
  handler: (_input, ports) => ports.workspace.rebuild().then(() => ({ ok: true })),
});
