import type { Ask, Place } from '../../core/asks.ts';
import { agentsCause } from '../../core/causes.ts';
import { type Origin, partyOf } from '../../core/mail.ts';
import { causeOf, firstAsk, lastAsk, type Run, sessionOf, voiceOf } from '../../core/runs.ts';
import { type MailRequest, questionAnswered, type Referred, type Ties, tiesOf } from '../../core/sending.ts';
import { askOfTask, type Task } from '../../core/tasks.ts';
import { findTasks } from '../../platform/d1/tasks.ts';
import { LEASE_LOST, type RunBinding } from '../../protocol/harness.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { isRefusal, type Outcome, quoted, refuse } from '../../protocol/refusal.ts';
import { openRunOf } from './items.ts';
import type { Parts } from './parts.ts';
import { activeRun, furthestCause, longestChainOf } from './stacks.ts';

/** Where an agent stands as it sends mail. It has no say in any of it, apart from naming one of its own tasks. */
export interface Sender extends Ties {
  /** Its open tasks, as either end. */
  open: Task[];
  /** The open question of the recipient's that the mail answers. */
  question?: Ask;
  /** The task in whose service it is working. */
  parent?: Task;
  referred?: Referred;
  /** Undefined if it acts of its own accord. */
  origin?: Origin;
}

function referredBy({ ledger, sentMail }: Parts, ref: string): Outcome<Referred> {
  const { ask } = ledger.item(ref) ?? {};
  const { mail, sent } = sentMail.withMessage(ref) ?? {};
  const channelId = (ask?.returned?.source ?? ask)?.channelId ?? sent?.channel_id;
  const { kind = 'mention', taskId } = ask?.mail ?? mail ?? {};
  const cause = (ask ?? mail?.origin)?.cause;
  return channelId === undefined
    ? refuse(
        'not_found',
        `ref ${quoted(ref)} not found among your mail`,
        'Use the id of an inbox item, or a message_id',
      )
    : { eventId: ref, channelId, kind, taskId, cause: cause && { ...cause, task: undefined } };
}

/** Without a harness, an agent takes a batch's asks one by one. */
export function originIn(run: Run): Origin {
  const { channelId, threadId, conversation, eventId, seq, agent, asker } = run.hold ? lastAsk(run) : firstAsk(run);
  const session = firstAsk(run).mail?.session && sessionOf(run);
  const { clearance } = voiceOf(run);
  return {
    channelId,
    threadId,
    conversation,
    eventId,
    seq,
    agent,
    asker,
    session,
    clearance,
    cause: causeOf(run),
    runId: run.id,
  };
}

/** An agent without a harness works from the task that its mail is about, or else from its active item. */
function originWithoutLease(
  parts: Parts,
  { taskId }: MailRequest,
  { subject, parent }: Sender,
  active: Run | undefined,
): Origin | undefined {
  const { pubkey, inbox } = parts;
  if (subject?.requester === pubkey) return subject.origin;
  const assigned = subject ?? (parent?.assignee === pubkey && (taskId || !active) ? parent : undefined);
  if (!assigned) return active && { ...originIn(active), cause: furthestCause(parts, causeOf(active)) };
  const { id, askedAt: _askedAt, size: _size, ...standing } = askOfTask(assigned);
  const run = inbox.find(id);
  return run ? originIn(run) : { ...standing, clearance: 'owner' };
}

/** The open item that `ref` names, or else the active one. A wrong guess could put private work into an open channel. */
function workWithoutLease(parts: Parts, { ref, taskId, channelId, kind }: MailRequest): Outcome<Run | undefined> {
  const referred = ref === undefined ? undefined : parts.ledger.item(ref)?.ask;
  const active = activeRun(parts);
  const isInDoubt =
    active?.postId && !(ref ?? taskId ?? channelId) && kind !== 'reply' && parts.inbox.open(2).length > 1;
  if (!isInDoubt) return (referred && openRunOf(parts, referred.id)) ?? active;
  const message = 'you have replied to your active item without ending it, so it is not clear which item this is for';
  return refuse('conflict', message, "Put that item's id in ref, or end the active one with resolve_inbox_item");
}

function runsToAnswerIn({ inbox, ledger }: Parts, { ref }: MailRequest, work: Run | undefined): Run[] {
  if (ref !== undefined) return [inbox.find(ledger.item(ref)?.runId ?? '') ?? []].flat();
  return work ? [work, ...inbox.open(LIMITS.inboxItems)] : [];
}

export async function locateSender(
  parts: Parts,
  request: MailRequest,
  binding: RunBinding | undefined,
): Promise<Outcome<Sender>> {
  const { pubkey, env, inbox } = parts;
  const leased = binding ? inbox.heldUnder(binding.lease) : longestChainOf(inbox.inPhase('held'));
  if (binding && !leased) return LEASE_LOST;
  const work = leased ?? workWithoutLease(parts, request);
  if (isRefusal(work)) return work;
  const inherited = work && causeOf(work).task;
  const tasks = await findTasks(env, pubkey, inherited ? [inherited] : []);
  const open = tasks.filter(
    ({ status, requester, assignee }) => status === 'open' && [requester, assignee].includes(pubkey),
  );
  const referred = request.ref === undefined ? undefined : referredBy(parts, request.ref);
  if (isRefusal(referred)) return referred;
  const ties = tiesOf(request, { open, work, referred });
  if (isRefusal(ties)) return ties;
  const question = questionAnswered(request, ties, runsToAnswerIn(parts, request, work));
  if (isRefusal(question)) return question;
  // A turn stays in its task to the end, so that completing it first is no way out of the chain.
  const parent = tasks.find(({ id, status }) => id === ties.servedId && (leased || status === 'open'));
  const sender = { ...ties, open, parent, referred, question };
  const origin = leased ? originIn(leased) : originWithoutLease(parts, request, sender, work);
  if (!origin) return sender;
  // Only the inbox's consumer can make one of its items wait.
  const runId = binding || !parts.harnesses.worker ? origin.runId : undefined;
  const task = ties.subject ? origin.cause.task : parent?.id;
  return { ...sender, origin: { ...origin, runId, cause: { ...origin.cause, task } } };
}

/** What comes of mail that an agent sent of its own accord goes back to that mail's thread. */
export function ownOrigin(
  { from }: MailRequest,
  { referred }: Sender,
  { channelId, threadId }: Place,
  eventId: string,
): Origin {
  const cause = referred?.cause ?? agentsCause(eventId, from.pubkey, undefined);
  return {
    channelId,
    threadId,
    conversation: threadId,
    eventId,
    seq: 0,
    agent: from,
    asker: partyOf(from),
    cause,
    clearance: 'owner',
  };
}
