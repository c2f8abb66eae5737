import { z } from 'zod';
import { LIMITS } from '../protocol/limits.ts';
import { isRefusal } from '../protocol/refusal.ts';
import { decidedSchema, startedSchema, workflowRunSchema, workflowSchema } from '../protocol/workflows.ts';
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

const workflowInput = z.strictObject({ workflow_id: idField });
const yamlField = z.string().min(1);
const verdictInput = z.strictObject({
  approval_token: z.string().trim().min(1).max(200),
  note: z.string().trim().max(LIMITS.descriptionLength).optional(),
});

export const createWorkflow = operation({
  name: 'create_workflow',
  description:
    'Save a workflow that acts as you. Its own messages fire nothing. YAML: name; trigger {on: message_posted (filter: str_contains(trigger_text, "x")) | reaction_added (emoji) | diff_posted | schedule (cron or interval) | webhook | manual}; steps [{id, if, action, its fields}]. Actions: send_message (text, in_thread: true for the trigger\'s thread), send_dm (to, text), add_reaction (emoji), set_channel_topic (topic), call_webhook (url, body), delay (duration), request_approval (from: a handle or any, message; a denial ends the run), ask_agent (agent, prompt, in_thread). Values: {{trigger.text}}, {{steps.ID.output.text}}.',
  input: z.strictObject({ channel_id: channelField, yaml_definition: yamlField, idempotency_key: idempotencyKeyField }),
  output: workflowSchema,
  scope: 'jobs:write',
  route: { method: 'POST', path: '/channels/:channel_id/workflows' },
  command: ['workflows', 'create'],
  positional: ['channel_id', 'yaml_definition'],
  handler: ({ channel_id, yaml_definition, idempotency_key: key }, ports) =>
    inChannel(ports, channel_id, (id) => ports.workflows.create(id, yaml_definition, { key })),
});

export const checkWorkflow = operation({
  name: 'check_workflow',
  description: 'Check a definition as saving it would, and store nothing.',
  input: z.strictObject({ yaml_definition: yamlField }),
  output: z.object({ name: z.string(), channel_id: z.string().nullable() }),
  scope: 'jobs:read',
  readOnly: true,
  offeredAs: [],
  route: { method: 'POST', path: '/workflow-checks' },
  handler: ({ yaml_definition }, { workflows }) => workflows.check(yaml_definition),
});

const listing = {
  output: z.object({ workflows: z.array(workflowSchema), next_cursor: nextCursorField }),
  scope: 'jobs:read',
  list: 'workflows',
} as const;

export const listWorkflows = operation({
  ...listing,
  name: 'list_workflows',
  description: 'List the workflows of a channel, or of all that you can read.',
  input: z.strictObject({ channel_id: channelField.optional(), ...pageFields(50, sequenceCursor) }),
  route: { method: 'GET', path: '/workflows' },
  command: ['workflows', 'list'],
  columns: ['name', 'status', 'trigger', 'id'],
  async handler({ channel_id, ...page }, ports) {
    const targets = await resolveTargets(ports, { channel: channel_id, head: channel_id !== undefined });
    if (isRefusal(targets)) return targets;
    const { items, next_cursor } = await ports.workflows.list({ ...page, channelId: targets.channel_id || undefined });
    return { workflows: items, next_cursor };
  },
});

export const listChannelWorkflows = operation({
  ...listing,
  name: 'list_channel_workflows',
  description: "List a channel's workflows.",
  input: listWorkflows.input.extend({ channel_id: channelField }),
  offeredAs: [],
  route: { method: 'GET', path: '/channels/:channel_id/workflows' },
  handler: listWorkflows.handler,
});

export const getWorkflow = operation({
  name: 'get_workflow',
  description: 'Get one workflow, with its YAML.',
  input: workflowInput,
  output: workflowSchema,
  scope: 'jobs:read',
  offeredAs: ['command'],
  route: { method: 'GET', path: '/workflows/:workflow_id' },
  command: ['workflows', 'get'],
  positional: ['workflow_id'],
  handler: ({ workflow_id }, { workflows }) => workflows.get(workflow_id),
});

export const updateWorkflow = operation({
  name: 'update_workflow',
  description: "Replace your workflow's definition, or turn it on or off. An owner of its channel can turn it off.",
  input: workflowInput
    .extend({ yaml_definition: yamlField.optional(), status: workflowSchema.shape.status.optional() })
    .refine(({ yaml_definition, status }) => yaml_definition ?? status, 'give yaml_definition or status'),
  output: workflowSchema,
  scope: 'jobs:write',
  route: { method: 'PUT', path: '/workflows/:workflow_id' },
  command: ['workflows', 'update'],
  positional: ['workflow_id'],
  handler: ({ workflow_id, yaml_definition, status }, { workflows }) =>
    workflows.update(workflow_id, yaml_definition, status && status === 'active'),
});

export const deleteWorkflow = operation({
  name: 'delete_workflow',
  description: 'Delete a workflow and cancel its open runs: your own, or any as an owner of its channel.',
  input: workflowInput,
  output: okOutput,
  scope: 'jobs:write',
  route: { method: 'DELETE', path: '/workflows/:workflow_id', status: 204 },
  command: ['workflows', 'delete'],
  positional: ['workflow_id'],
  handler: async ({ workflow_id }, { workflows }) => (await workflows.remove(workflow_id)) ?? { ok: true },
});

export const triggerWorkflow = operation({
  name: 'trigger_workflow',
  description: 'Run a workflow now, whatever its trigger.',
  input: workflowInput.extend({
    inputs: z.looseObject({}).default({}).describe('Become {{trigger.NAME}}'),
    idempotency_key: idempotencyKeyField,
  }),
  output: startedSchema,
  scope: 'jobs:write',
  route: { method: 'POST', path: '/workflows/:workflow_id/trigger', status: 202 },
  command: ['workflows', 'trigger'],
  positional: ['workflow_id'],
  handler: ({ workflow_id, inputs, idempotency_key }, { workflows }) =>
    workflows.trigger(workflow_id, inputs, idempotency_key),
});

export const getWorkflowRuns = operation({
  name: 'get_workflow_runs',
  description: "List a workflow's runs with the outcome of each step, newest first.",
  input: workflowInput.extend(pageFields(20, sequenceCursor)),
  output: z.object({ runs: z.array(workflowRunSchema), next_cursor: nextCursorField }),
  scope: 'jobs:read',
  route: { method: 'GET', path: '/workflows/:workflow_id/runs' },
  list: 'runs',
  command: ['workflows', 'runs'],
  positional: ['workflow_id'],
  columns: ['created_at', 'status', 'current_step', 'id', 'error_message'],
  async handler({ workflow_id, ...request }, { workflows }) {
    const page = await workflows.runs(workflow_id, request);
    return isRefusal(page) ? page : { runs: page.items, next_cursor: page.next_cursor };
  },
});

export const approveWorkflowStep = operation({
  name: 'approve_workflow_step',
  description: "Decide a workflow's request for approval. Only the person who is asked can.",
  input: verdictInput.extend({ approved: z.boolean() }),
  output: decidedSchema,
  scope: 'jobs:write',
  offeredAs: ['tool'],
  outsideRunsOnly: true,
  route: { method: 'POST', path: '/approvals/:approval_token', status: 202 },
  handler: ({ approval_token, approved, note }, { workflows }) => workflows.decide(approval_token, approved, note),
});

const deciding = <const Verb extends 'grant' | 'deny'>(verb: Verb) =>
  operation({
    name: `${verb}_approval`,
    description: `${verb === 'grant' ? 'Grant' : 'Deny'} a workflow's request for approval. get_feed_actions lists those that wait for you.`,
    input: verdictInput,
    output: decidedSchema,
    scope: 'jobs:write',
    offeredAs: ['command'],
    route: { method: 'POST', path: `/approvals/:approval_token/${verb}`, status: 202 },
    command: ['workflows', verb],
    positional: ['approval_token', 'note'],
    handler: ({ approval_token, note }, { workflows }) => workflows.decide(approval_token, verb === 'grant', note),
  });

export const grantApproval = deciding('grant');
export const denyApproval = deciding('deny');
