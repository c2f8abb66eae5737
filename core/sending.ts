import type { Priority } from '../protocol/mail.ts';
import { isRefusal, type Outcome, quoted, type Refusal, refuse } from '../protocol/refusal.ts';
import type { Cause } from '../protocol/views.ts';
import type { Ask } from './asks.ts';
import { countedAfresh } from './causes.ts';
import { isAwaited, isTask, type Mail } from './mail.ts';
import { MAIL_KINDS, type MailKind, ruleOf } from './mail-kinds.ts';
import { causeOf, conversationOfAsk, lastAsk, type Run } from './runs.ts';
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
  cause?: Cause;
}

export interface SenderFacts {
  /** The sender's open tasks, as either end. */
  open: Task[];
  /** The run of the sender's turn or, without a harness, of its active item. */
  work: Run | undefined;
  referred: Referred | undefined;
}

export interface Ties {
  /** The open task whose two ends are the sender and the recipient. The mail counts among its replies. */
  shared?: Task;
  /** The same task, if the mail is about it and not about other work of the sender's. */
  subject?: Task;
  /** It comes from an assignee at work on the recipient's task, and so passes the recipient's gate. */
  isSolicited?: boolean;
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

function isWorkOn({ id, origin }: Task, work: Run | undefined): boolean {
  if (!work) return false;
  const isWhereItWasGiven = conversationOfAsk(lastAsk(work)) === conversationOfAsk(origin);
  return (
    causeOf(work).task === id ||
    isWhereItWasGiven ||
    work.items.some(({ ask }) => ask.mail?.taskId === id && ask.mail.isSolicited)
  );
}

function sharedTask({ to, kind, taskId }: MailRequest, { open, work, referred }: SenderFacts): Outcome<Ties> {
  const between = open.filter(({ requester, assignee }) => [requester, assignee].includes(to.pubkey));
  const withId = (id: string | undefined): Task | undefined => between.find((task) => task.id === id);
  if (kind === 'reply' && (between.length === 0 || (taskId && !withId(taskId)))) {
    const hint = 'Send a note if nothing is needed, or else a question or a new task';
    return noOpenTask(`${taskId ? `${quoted(taskId)} ` : ''}between you and @${to.name}`, hint);
  }
  const wakes = MAIL_KINDS[kind].bound !== null;
  const named = withId(taskId) ?? withId(referred?.taskId);
  const inHand = work?.hold ? between.filter((task) => isWorkOn(task, work)) : [];
  const [shared, other] = named ? [named] : inHand.length > 0 ? inHand : between;
  if (other) return wakes ? whichOf(between, `open tasks with @${to.name}`) : {};
  if (!shared || !(named || kind === 'reply' || !work || isWorkOn(shared, work))) return { shared };
  // Someone else's request must not reach the requester under the task's name.
  const isSolicited = wakes && shared.requester === to.pubkey && (!work?.hold || causeOf(work).task === shared.id);
  return { shared, subject: shared, isSolicited };
}

function servedTaskId({ from, taskId }: MailRequest, { open, work }: SenderFacts): Outcome<string | undefined> {
  const inherited = work && causeOf(work).task;
  if (work?.hold) return inherited;
  const assigned = open.filter(({ assignee }) => assignee === from.pubkey);
  if (taskId)
    return assigned.some(({ id }) => id === taskId) ? taskId : noOpenTask(`${quoted(taskId)} assigned to you`);
  return assigned.length > 1 ? whichOf(assigned, 'open assigned tasks') : (assigned[0]?.id ?? inherited);
}

/** Which tasks some mail belongs to. */
export function tiesOf(request: MailRequest, facts: SenderFacts): Outcome<Ties> {
  const { kind } = request;
  if (facts.referred?.kind === 'done' && (kind === 'reply' || ruleOf(kind)?.isAnswer)) return IS_A_RESULT;
  const ties = kind === 'task' ? {} : sharedTask(request, facts);
  if (isRefusal(ties)) return ties;
  if (ties.shared || !MAIL_KINDS[kind].bound) return { ...ties, servedId: facts.work && causeOf(facts.work).task };
  const servedId = servedTaskId(request, facts);
  return isRefusal(servedId) ? servedId : { servedId };
}

/** The cause under which the recipient works. Mail that a task bounds does not count among the mentions in a row. */
export function causeOfMail({ id, to, kind }: MailRequest, { subject, isSolicited }: Ties, sent: Cause): Cause {
  if (subject && isSolicited) return countedAfresh(subject.origin.cause);
  const task = kind === 'task' ? id : subject?.assignee === to.pubkey && subject.id;
  return task ? { ...countedAfresh(sent), task } : sent;
}

export function mailOf(request: MailRequest, { shared, subject: task, isSolicited }: Ties, dueAt: number): Mail {
  const { id, kind, priority, subject, outputSchema } = request;
  const mail = { id, kind, priority, subject };
  if (kind === 'task')
    return { ...mail, taskId: id, terms: { deadline_at: Math.ceil(dueAt / 1000), output_schema: outputSchema } };
  if (!task || !isSolicited) return { ...mail, taskId: shared?.id };
  const { channelId, threadId, conversation } = task.origin.session ?? task.origin;
  return { ...mail, taskId: task.id, isSolicited, session: { channelId, threadId, conversation } };
}

/** Which of the recipient's open questions some mail answers. `runs` are the sender's, with the one that it is working on first. */
export function questionAnswered(
  { to, kind, ref }: MailRequest,
  { shared }: Ties,
  runs: Run[],
): Outcome<Ask | undefined> {
  if (kind !== 'reply' && kind !== 'decision' && !ruleOf(kind)?.isAnswer) return undefined;
  const isMeant = ({ eventId, mail }: Ask, isInHand: boolean): boolean =>
    ref === undefined
      ? isInHand || (mail?.taskId === shared?.id && [ruleOf(mail?.kind)?.response, 'reply'].includes(kind))
      : eventId === ref;
  const [inHand = [], ...others] = runs.map(({ items }, position) =>
    items.flatMap(({ ask, isEnded }) =>
      !isEnded && isAwaited(ask) && !isTask(ask) && ask.asker.pubkey === to.pubkey && isMeant(ask, position === 0)
        ? ask
        : [],
    ),
  );
  const [question, other] = inHand.length > 0 ? inHand : others.flat();
  return other
    ? refuse('invalid_input', `@${to.name} has asked you several questions`, 'Put the id of one in ref')
    : question;
}
