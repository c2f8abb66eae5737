import type { Priority } from '../protocol/mail.ts';
import { isRefusal, type Outcome, quoted, type Refusal, refuse } from '../protocol/refusal.ts';
import type { Cause } from '../protocol/views.ts';
import type { Ask } from './asks.ts';
import { countedAfresh } from './causes.ts';
import { MAIL_KINDS, type MailKind, ruleOf } from './mail-kinds.ts';
import { noOpenTask, type Task } from './tasks.ts';

/** What an agent asks to send. */
export interface MailRequest {
  /** Derived from its idempotency key, if it has one. */
  id: string;
  from: Ask['agent'];
  to: Ask['agent'];
  kind: MailKind;
  body: string;
  priority: Priority;
  subject?: string;
  ref?: string;
  taskId?: string;
  channelId?: string;
  deadlineHours: number;
  outputSchema?: Record<string, unknown>;
}

/** What the message that a `ref` names was. */
export interface Referred {
  eventId: string;
  channelId: string;
  kind: string;
  taskId?: string;
}

export interface SenderFacts {
  /** The sender's open tasks, as either end. */
  open: Task[];
  /** Of the turn that the sender is in. Undefined for an agent without a harness. */
  lease: Cause | undefined;
  /** Of the sender's active item. */
  active: Cause | undefined;
  referred: Referred | undefined;
}

export interface Ties {
  /** The open task whose two ends are the sender and the recipient. */
  shared?: Task;
  /** The id of the task in whose service the sender is working. */
  servedId?: string;
}

const IS_A_RESULT = refuse(
  'conflict',
  'the message that ref names is a task result, which takes no reply',
  'Say nothing, send a note, or send a new task',
);

function whichOf(tasks: Task[], what: string): Refusal {
  const listed = tasks.map(({ id, title }) => `${id} ${quoted(title)}`).join('; ');
  return refuse('invalid_input', `you have several ${what} (${listed})`, 'Say which one this is for, in task_id');
}

function sharedTask({ to, kind, taskId }: MailRequest, facts: SenderFacts): Outcome<Task | undefined> {
  const between = facts.open.filter(({ requester, assignee }) => [requester, assignee].includes(to.pubkey));
  const withId = (id: string | undefined): Task | undefined => between.find((task) => task.id === id);
  const named = withId(taskId) ?? withId(facts.referred?.taskId);
  // A task_id that names no task between the two must not be a way around their reply limit.
  if (kind === 'reply' && (between.length === 0 || (taskId && !withId(taskId)))) {
    const hint = 'Send a note if nothing is needed, or else a question or a new task';
    return noOpenTask(`${taskId ? `${quoted(taskId)} ` : ''}between you and @${to.name}`, hint);
  }
  if (named || between.length < 2) return named ?? between[0];
  return (
    withId(facts.lease?.task) ?? (MAIL_KINDS[kind].bound ? whichOf(between, `open tasks with @${to.name}`) : undefined)
  );
}

function servedTaskId(
  { from, taskId }: MailRequest,
  { open, lease, active }: SenderFacts,
): Outcome<string | undefined> {
  if (lease) return lease.task;
  const assigned = open.filter(({ assignee }) => assignee === from.pubkey);
  if (taskId)
    return assigned.some(({ id }) => id === taskId) ? taskId : noOpenTask(`${quoted(taskId)} assigned to you`);
  return assigned.length > 1 ? whichOf(assigned, 'open assigned tasks') : (assigned[0]?.id ?? active?.task);
}

/** Which tasks some mail belongs to. */
export function tiesOf(request: MailRequest, facts: SenderFacts): Outcome<Ties> {
  const { kind } = request;
  if (facts.referred?.kind === 'done' && (kind === 'reply' || ruleOf(kind)?.isAnswer)) return IS_A_RESULT;
  const shared = kind === 'task' ? undefined : sharedTask(request, facts);
  if (isRefusal(shared)) return shared;
  if (shared || !MAIL_KINDS[kind].bound) return { shared, servedId: (facts.lease ?? facts.active)?.task };
  const servedId = servedTaskId(request, facts);
  return isRefusal(servedId) ? servedId : { servedId };
}

/** The cause under which the recipient works. Mail that a task bounds does not count among the mentions in a row. */
export function causeOfMail({ id, to, kind }: MailRequest, shared: Task | undefined, sent: Cause): Cause {
  if (shared?.requester === to.pubkey) return countedAfresh(shared.origin.cause);
  const task = kind === 'task' ? id : shared?.id;
  return task ? { ...countedAfresh(sent), task } : sent;
}
