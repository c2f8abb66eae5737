import type { NostrEvent } from '../protocol/event.ts';
import { LIMITS } from '../protocol/limits.ts';
import type { TaskStatus } from '../protocol/mail.ts';
import { quoted, type Refusal, refuse } from '../protocol/refusal.ts';
import type { Cause } from '../protocol/views.ts';
import { type Ask, askId, type Place, withReason } from './asks.ts';
import { derivedItemId, type Origin, partyOf, returnTo, UNREADABLE } from './mail.ts';

/** A task as D1 keeps it. Times are Unix seconds. */
export interface Task {
  id: string;
  status: TaskStatus;
  title: string;
  requester: string;
  assignee: string;
  assignee_identity: Ask['agent'];
  origin: Origin;
  /** What the assignee's work is stamped with. */
  cause: Cause;
  /** The ids of the tasks above it, from the top down. */
  lineage: string[];
  /** Both of its ends, and those of the tasks above it. */
  chain: string[];
  /** What it counts against: the requester's own assigned task, or else the requester. */
  slot: string;
  /** Their ids, so that counting one again changes nothing. */
  replies: string[];
  output_schema: Record<string, unknown> | null;
  channel_id: string;
  message_id: string;
  result_message_id: string | null;
  reason: string | null;
  /** Whoever ended it needs no telling. */
  ended_by: string | null;
  deadline_at: number;
  created_at: number;
  ended_at: number | null;
}

/** The message that carries a task's result. */
export interface Result {
  channelId: string;
  event: NostrEvent;
  /** Opens the DM that it goes to, if the task's own channel is closed to one of its ends. */
  opening?: NostrEvent;
}

const TITLE_LENGTH = 80;

export function titleOf(subject: string | undefined, body: string): string {
  const line = (subject ?? body.trim().split('\n', 1)[0] ?? '').trim();
  return line.length > TITLE_LENGTH ? `${line.slice(0, TITLE_LENGTH - 1).toWellFormed()}…` : line;
}

/** A task is a conversation of its own, even in a DM. */
const placeOfTask = ({ channel_id, message_id }: Task): Place => ({
  channelId: channel_id,
  threadId: message_id,
  conversation: message_id,
});

export function askOfTask(task: Task): Ask {
  const { message_id: eventId, assignee_identity: agent, origin, cause, created_at } = task;
  const asker = partyOf(origin.agent);
  const unplaced = { seq: 0, size: 0, askedAt: created_at * 1000 };
  return { ...placeOfTask(task), ...unplaced, id: askId(eventId, agent.pubkey), eventId, agent, asker, cause };
}

export function noOpenTask(which: string, hint = 'list_tasks shows how each task stands'): Refusal {
  return refuse('conflict', `there is no open task ${which}`, hint);
}

export const alreadyEnded = ({ id, status, reason }: Task): Refusal =>
  noOpenTask(`${id}: it is ${status}${reason ? ` (${reason})` : ''}`, 'Stop working on it');

export const REPLIES_SPENT = refuse(
  'limit_reached',
  `reply limit reached: a task takes ${LIMITS.repliesPerTask} replies, both ways together`,
  'The assignee ends it with complete_task. The requester waits for that, or calls cancel_task',
);

export interface Delegation {
  requester: string;
  assignee: Ask['agent'];
  /** The task in whose service the requester is working. */
  parent: Task | undefined;
  /** The requester's open tasks, as either end. */
  open: Task[];
}

export function ancestryOf({ requester, assignee, parent }: Delegation): Pick<Task, 'lineage' | 'chain' | 'slot'> {
  return {
    lineage: parent ? [...parent.lineage, parent.id] : [],
    chain: [...new Set([...(parent?.chain ?? []), requester, assignee.pubkey])],
    slot: parent?.status === 'open' && parent.assignee === requester ? parent.id : requester,
  };
}

export function checkDelegation(delegation: Delegation): Refusal | undefined {
  const { assignee, parent, open } = delegation;
  const { lineage, slot } = ancestryOf(delegation);
  if (parent?.status === 'cancelled' || parent?.status === 'expired') return alreadyEnded(parent);
  if (parent?.chain.includes(assignee.pubkey)) {
    const message = `@${assignee.name} is already in this chain of tasks, so that would be a loop`;
    return refuse('limit_reached', message, 'Ask a question instead, or report with complete_task');
  }
  if (lineage.length >= LIMITS.taskHops) {
    const message = `hop limit reached: a chain of tasks is at most ${LIMITS.taskHops} hops deep`;
    return refuse('limit_reached', message, 'Do this part yourself, and report with complete_task');
  }
  const siblings = open.filter((task) => task.slot === slot);
  if (siblings.length < LIMITS.openTasks) return undefined;
  const listed = siblings.map(
    ({ id, assignee_identity, title }) => `${id} to @${assignee_identity.name} ${quoted(title)}`,
  );
  return refuse(
    'limit_reached',
    `fan-out limit reached: you have ${siblings.length} open tasks here (${listed.join('; ')})`,
    "Wait for an assignee's complete_task, or call cancel_task on one",
  );
}

export const REASON_ABOVE = 'a task above it was called off';

const ENDED: Record<TaskStatus, string> = {
  open: '',
  done: 'is done',
  cancelled: 'was cancelled',
  expired: 'has expired',
};

const endingText = ({ id, status, reason, assignee_identity }: Task): string =>
  withReason(`Task ${id} for @${assignee_identity.name} ${ENDED[status]}`, reason ?? undefined);

/** A result that was posted is read from its channel, so that deleting it there erases it. */
export function newsForRequester(task: Task, result: Result | undefined, isPosted: boolean): Ask {
  const { id, status } = task;
  const advice = 'Do it yourself, delegate it again, or say that it is not done.';
  const text = isPosted ? UNREADABLE : (result?.event.content ?? `${endingText(task)} ${advice}`);
  return returnTo(
    task.origin,
    { id, kind: status, taskId: id, subject: task.title },
    {
      from: partyOf(task.assignee_identity),
      itemId: result?.event.id ?? derivedItemId(id),
      source: result && { channelId: result.channelId },
      text,
    },
  );
}

export function newsForAssignee(task: Task): Ask {
  const { id, status } = task;
  const { id: _id, askedAt: _askedAt, size: _size, ...standing } = askOfTask(task);
  return returnTo(
    { ...standing, clearance: 'owner' },
    { id, kind: status, taskId: id, subject: task.title },
    { from: standing.asker, itemId: derivedItemId(id), text: `${endingText(task)} Stop working on it.` },
  );
}
