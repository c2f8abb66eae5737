import { end } from '../core/asks.ts';
import { askOfTask, newsForAssignee, newsForRequester, type Result, type Task } from '../core/tasks.ts';
import { isRefusal } from '../protocol/refusal.ts';
import type { Effect } from './d1/effects.ts';
import { endTasks, findTask, type TaskChoice, type TaskEnding } from './d1/tasks.ts';
import { drainOrQueue } from './effects.ts';
import type { Env } from './env.ts';
import type { Objects } from './objects.ts';

type TaskEffect = Extract<Effect, { type: 'task' }>;

/** Tells whether the channel took it. */
async function postResult(objects: Objects, task: Task, { channelId, event, opening }: Result): Promise<boolean> {
  const ask = askOfTask(task);
  const written = { log: channelId, writer: { pubkey: task.assignee, type: 'agent' }, workingOn: task.cause } as const;
  const answers = channelId === task.channel_id ? { asks: [ask], runId: ask.id, keepsLease: true } : undefined;
  const { receipts } = await objects.channel(channelId, (channel) =>
    channel.publish([
      ...(opening ? [{ ...written, event: opening }] : []),
      { ...written, event, answers, spares: [task.requester] },
    ]),
  );
  return !receipts.some(isRefusal);
}

/** Shows a task's end in its thread, and then tells each of its ends. */
export async function announceTaskEnd(
  env: Env,
  objects: Objects,
  { taskId, result, isQuiet }: TaskEffect,
): Promise<void> {
  const task = await findTask(env, taskId);
  if (!task) return;
  const { reason, requester, assignee, ended_by: by, origin } = task;
  const ask = askOfTask(task);
  const isPosted = result !== undefined && (await postResult(objects, task, result));
  if (!isPosted || result.channelId !== task.channel_id) {
    const ended = result
      ? {
          ...end(ask, ask.id, 'resolved', 'its result could not be posted here, and went to the requester'),
          keepsLease: true,
        }
      : end(ask, ask.id, 'cancelled', reason ?? undefined);
    await objects.channel(ask.channelId, (channel) => channel.endAsks([ended]));
  }
  const verdict = { clearance: origin.clearance };
  const news = newsForRequester(task, result, isPosted);
  await Promise.all([
    objects.agent<unknown>(requester, (agent) =>
      by === requester
        ? agent.stopAwaiting(taskId)
        : agent.deliver([{ ask: news, verdict, wakes: isQuiet ? 'ifAwaited' : undefined }]),
    ),
    objects.agent(assignee, (agent) =>
      agent.taskEnded({ ask, resultId: result?.event.id, news: by === assignee ? undefined : newsForAssignee(task) }),
    ),
  ]);
}

/** Ends tasks and tells their ends. Gives the number that it ended. */
export async function closeTasks(env: Env, objects: Objects, choice: TaskChoice, ending: TaskEnding): Promise<number> {
  const pending = await endTasks(env, choice, ending);
  await drainOrQueue(env, pending, (effect) => announceTaskEnd(env, objects, effect as TaskEffect));
  return pending.length;
}
