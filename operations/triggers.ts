import { z } from 'zod';
import type { TermsChange } from '../core/workflows/triggers.ts';
import { isRefusal } from '../protocol/refusal.ts';
import { firingSchema, startedSchema, triggerSchema } from '../protocol/workflows.ts';
import {
  channelField,
  idempotencyKeyField,
  idField,
  nextCursorField,
  okOutput,
  pageFields,
  sequenceCursor,
} from './fields.ts';
import { inChannel, resolveTargets } from './names.ts';
import { operation } from './operation.ts';

const text = z.string();

const termsSchema = z.strictObject({
  name: text,
  on: z.enum([
    'schedule',
    'message_posted',
    'reaction_added',
    'diff_posted',
    'canvas_changed',
    'webhook',
    'run_completed',
  ]),
  agent: text.optional().describe('The agent to start, with prompt. It can be you'),
  prompt: text.optional().describe('May hold {{trigger.text}}'),
  run_id: text.optional().describe('Instead of an agent: the script to send signal to'),
  signal: text.optional(),
  cron: text.optional().describe('A schedule has one of cron, interval, weekly and at'),
  interval: text.optional().describe('Such as 30m, 2h or 1d'),
  weekly: text.optional().describe('Such as "mon-fri 09:30"'),
  at: text.optional().describe('Once, such as 2030-01-31T09:30'),
  timezone: text.optional().describe('Such as Europe/Berlin. Default: UTC'),
  watch_channel_id: text
    .optional()
    .describe('The channel to listen to. Default: channel_id, and for runs all open ones'),
  filter: text.optional().describe('CEL, such as str_contains(trigger_text, "bug")'),
  emoji: text.optional(),
  run_agent: text.optional().describe('For run_completed, like the next two'),
  run_status: text.optional().describe('succeeded, failed or cancelled'),
  run_title: text.optional().describe('Part of its title'),
});

const withoutUndefined = <Fields extends object>(fields: Fields): Fields =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Fields;

function termsIn(fields: Partial<z.output<typeof termsSchema>>): TermsChange {
  const { name, agent, prompt, run_id, signal, watch_channel_id: channel_id, ...when } = fields;
  return withoutUndefined({
    name,
    agent,
    prompt,
    run_id,
    signal,
    when: withoutUndefined({ ...when, channel_id }) as TermsChange['when'],
  });
}

const triggerInput = z.strictObject({ trigger_id: idField });

export const createTrigger = operation({
  name: 'create_trigger',
  description:
    'Make a standing rule that starts an agent with a prompt, or signals a script, each time that something happens. The prompt and the answer are posted in channel_id.',
  input: termsSchema.extend({ channel_id: channelField, idempotency_key: idempotencyKeyField }),
  output: triggerSchema,
  scope: 'jobs:write',
  route: { method: 'POST', path: '/triggers', status: 201 },
  command: ['triggers', 'create'],
  positional: ['channel_id', 'name'],
  handler: ({ channel_id, idempotency_key, ...fields }, ports) =>
    inChannel(ports, channel_id, (id) =>
      ports.triggers.create(id, { ...termsIn(fields), name: fields.name }, idempotency_key),
    ),
});

export const listTriggers = operation({
  name: 'list_triggers',
  description: 'List the triggers of a channel, or of all that you can read, each with its next due time.',
  input: z.strictObject({ channel_id: channelField.optional(), ...pageFields(50, sequenceCursor) }),
  output: z.object({ triggers: z.array(triggerSchema), next_cursor: nextCursorField }),
  scope: 'jobs:read',
  route: { method: 'GET', path: '/triggers' },
  list: 'triggers',
  command: ['triggers', 'list'],
  columns: ['name', 'status', 'when', 'agent', 'next_due_at', 'id'],
  async handler({ channel_id, ...page }, ports) {
    const targets = await resolveTargets(ports, { channel: channel_id, head: channel_id !== undefined });
    if (isRefusal(targets)) return targets;
    const { items, next_cursor } = await ports.triggers.list({ ...page, channelId: targets.channel_id || undefined });
    return { triggers: items, next_cursor };
  },
});

export const getTrigger = operation({
  name: 'get_trigger',
  description: 'Get one trigger with its past firings, newest first.',
  input: triggerInput.extend(pageFields(20, sequenceCursor)),
  output: triggerSchema.extend({ firings: z.array(firingSchema), next_cursor: nextCursorField }),
  scope: 'jobs:read',
  route: { method: 'GET', path: '/triggers/:trigger_id' },
  command: ['triggers', 'get'],
  positional: ['trigger_id'],
  handler: ({ trigger_id, ...page }, { triggers }) => triggers.get(trigger_id, page),
});

export const updateTrigger = operation({
  name: 'update_trigger',
  description: 'Pause or resume a trigger, or change some fields of your own. An empty value takes a field away.',
  input: termsSchema
    .partial()
    .extend({ ...triggerInput.shape, status: z.enum(['active', 'paused']).optional() })
    .refine((given) => Object.keys(given).length > 1, 'give status or a field to change'),
  output: triggerSchema,
  scope: 'jobs:write',
  route: { method: 'PUT', path: '/triggers/:trigger_id' },
  command: ['triggers', 'update'],
  positional: ['trigger_id'],
  handler: ({ trigger_id, status, ...fields }, { triggers }) =>
    triggers.update(
      trigger_id,
      Object.keys(fields).length > 0 ? termsIn(fields) : undefined,
      status && status === 'active',
    ),
});

export const fireTrigger = operation({
  name: 'fire_trigger',
  description: 'Fire a trigger now.',
  input: triggerInput.extend({
    payload: z.looseObject({}).default({}).describe("As a webhook's body"),
    idempotency_key: idempotencyKeyField,
  }),
  output: startedSchema.omit({ workflow_id: true }),
  scope: 'jobs:write',
  route: { method: 'POST', path: '/triggers/:trigger_id/fire', status: 202 },
  command: ['triggers', 'fire'],
  positional: ['trigger_id'],
  async handler({ trigger_id, payload, idempotency_key }, { triggers }) {
    const started = await triggers.fire(trigger_id, payload, idempotency_key);
    return isRefusal(started) ? started : { run_id: started.run_id, status: started.status };
  },
});

export const deleteTrigger = operation({
  name: 'delete_trigger',
  description:
    "Delete a trigger and cancel its open firings: your own, your agent's, or any as an owner of its channel.",
  input: triggerInput,
  output: okOutput,
  scope: 'jobs:write',
  route: { method: 'DELETE', path: '/triggers/:trigger_id', status: 204 },
  command: ['triggers', 'delete'],
  positional: ['trigger_id'],
  handler: async ({ trigger_id }, { triggers }) => (await triggers.remove(trigger_id)) ?? { ok: true },
});
