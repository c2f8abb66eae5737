import { agentsCause } from '../../core/causes.ts';
import { type Origin, partyOf } from '../../core/mail.ts';
import { causeOf, firstAsk, lastAsk, type Run, sessionOf, voiceOf } from '../../core/runs.ts';
import { type MailRequest, type Referred, tiesOf } from '../../core/sending.ts';
import { askOfTask, type Task } from '../../core/tasks.ts';
import { findTasks } from '../../platform/d1/tasks.ts';
import { LEASE_LOST, type RunBinding } from '../../protocol/harness.ts';
import { isRefusal, type Outcome, quoted, refuse } from '../../protocol/refusal.ts';
import type { Cause } from '../../protocol/views.ts';
import type { Parts } from './parts.ts';
import { activeRun, longestChainOf } from './stacks.ts';

/** Where an agent stands as it sends mail. It has no say in any of it, apart from naming one of its own tasks. */
export interface Sender {
  /** Its open tasks, as either end. */
  open: Task[];
  shared?: Task;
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
  return channelId === undefined
    ? refuse(
        'not_found',
        `ref ${quoted(ref)} not found among your mail`,
        'Use the id of an inbox item, or a message_id',
      )
    : { eventId: ref, channelId, kind, taskId };
}

/** Without a harness, an agent takes a batch's asks one by one. */
function originIn(run: Run): Origin {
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
  request: MailRequest,
  { shared, parent }: Sender,
  active: Run | undefined,
): Origin | undefined {
  const { pubkey, inbox } = parts;
  if (shared?.requester === pubkey) return shared.origin;
  const assigned = shared ?? (parent?.assignee === pubkey ? parent : undefined);
  if (!assigned || (active && !shared && request.kind !== 'task' && !request.taskId)) return active && originIn(active);
  const { id, askedAt: _askedAt, size: _size, ...standing } = askOfTask(assigned);
  const run = inbox.find(id);
  return run ? originIn(run) : { ...standing, clearance: 'owner' };
}

export async function senderOf(
  parts: Parts,
  request: MailRequest,
  binding: RunBinding | undefined,
): Promise<Outcome<Sender>> {
  const { pubkey, env, inbox } = parts;
  const leased = binding ? inbox.heldUnder(binding.lease) : longestChainOf(inbox.inPhase('held'));
  if (binding && !leased) return LEASE_LOST;
  const active = leased ? undefined : activeRun(parts);
  const causes = { lease: leased && causeOf(leased), active: active && causeOf(active) };
  const inherited = (causes.lease ?? causes.active)?.task;
  const tasks = await findTasks(env, pubkey, inherited ? [inherited] : []);
  const open = tasks.filter(
    ({ status, requester, assignee }) => status === 'open' && [requester, assignee].includes(pubkey),
  );
  const referred = request.ref === undefined ? undefined : referredBy(parts, request.ref);
  if (isRefusal(referred)) return referred;
  const ties = tiesOf(request, { open, ...causes, referred });
  if (isRefusal(ties)) return ties;
  // A turn stays in its task to the end, so that completing it first is no way out of the chain.
  const parent = tasks.find(({ id, status }) => id === ties.servedId && (leased || status === 'open'));
  const sender = { open, shared: ties.shared, parent, referred };
  const origin = leased ? originIn(leased) : originWithoutLease(parts, request, sender, active);
  if (!origin) return sender;
  // Only the inbox's consumer can make one of its items wait.
  const runId = binding || !parts.harnesses.worker ? origin.runId : undefined;
  const task = ties.shared ? origin.cause.task : parent?.id;
  return { ...sender, origin: { ...origin, runId, cause: { ...origin.cause, task } } };
}

/** What comes of mail that an agent sent of its own accord goes back to that mail's thread. */
export function ownOrigin({ from }: MailRequest, channelId: string, eventId: string, threadId: string): Origin {
  const cause: Cause = agentsCause(eventId, from.pubkey, undefined);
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
