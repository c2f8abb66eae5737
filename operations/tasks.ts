import { z } from 'zod';
import { alreadyEnded, type Task } from '../core/tasks.ts';
import { isUuid } from '../protocol/keys.ts';
import { LIMITS } from '../protocol/limits.ts';
import { type Sent, sentSchema, type TaskView, taskSchema, taskStatusSchema } from '../protocol/mail.ts';
import { fitResult } from '../protocol/output-schema.ts';
import { isRefusal, type Outcome, parseWith, quoted, refuse } from '../protocol/refusal.ts';
import {
  eventIdField,
  identityField,
  idField,
  mailTextField,
  nextCursorField,
  pageFields,
  sequenceCursor,
} from './fields.ts';
import { resolveTargets, unknownIdentity } from './names.ts';
import { operation } from './operation.ts';
import type { Ports } from './ports.ts';

function viewOf(task: Task): TaskView {
  const { origin, assignee_identity, lineage, replies, cause, output_schema } = task;
  return taskSchema.parse({
    ...task,
    requester_name: origin.agent.name,
    assignee_name: assignee_identity.name,
    parent_id: lineage.at(-1) ?? null,
    hops: lineage.length + 1,
    replies: replies.length,
    root: cause.root,
    output_schema: output_schema ?? undefined,
  });
}

async function findTask({ tasks }: Ports, id: string): Promise<Outcome<Task>> {
  return (await tasks.find(id)) ?? refuse('not_found', `task ${quoted(id)} not found`, 'Use list_tasks to find its id');
}

/** An artifact is named by its hash, or by its URL at the relay. */
export const hashOfArtifact = (artifact: string): string | undefined =>
  /^(?:https?:\/\/\S+\/)?([0-9a-f]{64})(?:\.\w+)?$/i.exec(artifact.trim())?.[1]?.toLowerCase();

export async function complete(
  ports: Ports,
  taskId: string,
  result: string,
  artifacts: string[] = [],
): Promise<Outcome<Sent>> {
  const task = await findTask(ports, taskId);
  if (isRefusal(task)) return task;
  if (task.assignee !== ports.caller.pubkey)
    return refuse('forbidden', 'only its assignee can complete a task', 'Its requester can end it with cancel_task');
  if (task.status !== 'open') return alreadyEnded(task);
  const fitting = task.output_schema ? fitResult(task.output_schema, result) : result;
  if (isRefusal(fitting)) return fitting;
  const path = artifacts.find((artifact) => !hashOfArtifact(artifact));
  if (path !== undefined) {
    const message = `the artifact ${quoted(path)} is no attachment, and the requester could not open it from another machine`;
    return refuse('invalid_input', message, 'Store it with upload_attachment, and give its sha256');
  }
  const files = [...new Set(artifacts.flatMap((artifact) => hashOfArtifact(artifact) ?? []))];
  const targets = await resolveTargets(ports, { files: files.length > 0 ? files : undefined });
  return isRefusal(targets) ? targets : ports.tasks.complete(task, fitting, targets.files ?? []);
}

export const completeTask = operation({
  name: 'complete_task',
  description: 'End a task that you were given, with its result. This wakes the requester.',
  input: z.strictObject({
    task_id: idField,
    result: z
      .union([z.string(), z.looseObject({}), z.array(z.unknown())])
      .describe('Text, or JSON if the task has an output_schema'),
    artifacts: z
      .array(z.string().min(1).max(LIMITS.tagValueLength))
      .max(LIMITS.filesPerMessage)
      .optional()
      .describe("Each an attachment's sha256 or, behind a harness, a path in your working folder"),
  }),
  output: sentSchema,
  scope: 'messages:write',
  agentsOnly: true,
  route: { method: 'POST', path: '/tasks/:task_id/complete' },
  positional: ['task_id', 'result'],
  async handler({ task_id, result, artifacts }, ports) {
    const text = parseWith(mailTextField, typeof result === 'string' ? result : JSON.stringify(result), 'result');
    if (isRefusal(text)) return text;
    // The id of a task's inbox item is easily taken for the task's own.
    const item = isUuid(task_id) ? undefined : await ports.inbox.read(task_id);
    return complete(ports, (!isRefusal(item) && item?.task_id) || task_id, text, artifacts);
  },
});

export const cancelTask = operation({
  name: 'cancel_task',
  description: "Call off a task that you gave, with all tasks below it. Its agents' owners can too.",
  input: z.strictObject({ task_id: idField, reason: z.string().trim().max(LIMITS.descriptionLength).optional() }),
  output: taskSchema,
  scope: 'jobs:write',
  route: { method: 'POST', path: '/tasks/:task_id/cancel' },
  positional: ['task_id', 'reason'],
  async handler({ task_id, reason }, ports) {
    const { caller, tasks } = ports;
    const task = await findTask(ports, task_id);
    if (isRefusal(task)) return task;
    const { requester, origin, assignee_identity, cause } = task;
    if (![requester, origin.agent.owner, assignee_identity.owner, cause.person].includes(caller.pubkey)) {
      const hint = 'An assignee that cannot do it says so with complete_task';
      return refuse(
        'forbidden',
        "only its requester, its agents' owners and the person at its root can cancel a task",
        hint,
      );
    }
    const isCancelled = await tasks.cancel(task, `@${caller.name} called it off${reason ? `: ${reason}` : ''}`);
    const after = (await tasks.find(task_id)) ?? task;
    return isCancelled ? viewOf(after) : alreadyEnded(after);
  },
});

export const listTasks = operation({
  name: 'list_tasks',
  description: 'List your tasks and those in the channels that you can read, newest first.',
  input: z.strictObject({
    agent: identityField.optional().describe('As either end'),
    status: taskStatusSchema.optional(),
    root: eventIdField.optional().describe('Of one chain'),
    ...pageFields(50, sequenceCursor),
  }),
  output: z.object({ tasks: z.array(taskSchema), next_cursor: nextCursorField }),
  scope: 'jobs:read',
  route: { method: 'GET', path: '/tasks' },
  list: 'tasks',
  command: ['tasks'],
  async handler({ agent, ...request }, ports) {
    const targets = await resolveTargets(ports, { identities: agent === undefined ? [] : [agent] });
    if (isRefusal(targets)) return targets;
    const pubkey = agent && targets.keyOf(agent);
    if (agent && !pubkey) return unknownIdentity(agent);
    const { items, next_cursor } = await ports.tasks.list({ ...request, agent: pubkey });
    return { tasks: items.map(viewOf), next_cursor };
  },
});
