import { agentsCause } from '../../core/causes.ts';
import { ruleOf } from '../../core/mail-kinds.ts';
import {
  answerersOf,
  asksTaken,
  causeOf,
  conversationOfAsk,
  firstAsk,
  lastAsk,
  leaseOf,
  type Run,
} from '../../core/runs.ts';
import { isAnswerDue } from '../../core/waiting.ts';
import type { AgentWrite, Published, Submission } from '../../platform/object-apis.ts';
import { isInConversation, LEASE_LOST, type RunBinding, sameLease } from '../../protocol/harness.ts';
import { isMessageKind, Kind } from '../../protocol/kinds.ts';
import { claimedThread, targetOf } from '../../protocol/message-events.ts';
import { isRefusal, type Outcome, refuse } from '../../protocol/refusal.ts';
import type { Cause, Receipt } from '../../protocol/views.ts';
import { conclude } from './endings.ts';
import { openRunOf } from './items.ts';
import type { Parts } from './parts.ts';
import { activeRun, furthestCause, longestChainOf } from './stacks.ts';

const NOT_AN_ANSWER = refuse('invalid_input', "a run's answer must be a message in the asking thread", 'Reply there');

const MAIL_IS_FINAL = refuse('forbidden', 'mail and results cannot be edited', 'Send a correction');

export function isPostIn(run: Run, { event, log }: AgentWrite): boolean {
  const { parent, root = parent } = claimedThread(event);
  const ask = lastAsk(run);
  return (
    log === ask.channelId &&
    isMessageKind(event.kind) &&
    isInConversation(conversationOfAsk(ask), log, root ?? event.id)
  );
}

/** A write that names no lease could be for any turn, so it counts against the longest chain unless its place tells. */
export function runBehind(write: AgentWrite, held: Run[]): Run | undefined {
  if (write.binding) return held.find((run) => sameLease(write.binding?.lease, leaseOf(run)));
  return held.find((run) => isPostIn(run, write)) ?? longestChainOf(held);
}

/** An agent without a harness writes for the open item that it replies to, or else for its active one. */
function causeWithoutLease(parts: Parts, { event }: AgentWrite): Cause | undefined {
  const active = isMessageKind(event.kind) || event.kind === Kind.edit ? activeRun(parts) : undefined;
  if (!active) return undefined;
  const repliedTo = parts.ledger.item(claimedThread(event).parent ?? '')?.ask;
  return furthestCause(parts, (repliedTo && openRunOf(parts, repliedTo.id) ? repliedTo : firstAsk(active)).cause);
}

/** Those whose mail a post in the run's conversation may turn out to answer. They hear of it by that mail's ending. */
const sendersIn = (run: Run): string[] =>
  asksTaken(run).flatMap(({ mail, returned, asker }) =>
    !returned && ruleOf(mail?.kind)?.response ? asker.pubkey : [],
  );

/** The agent has no say in its cause: whatever it writes while it works on a run belongs to that run's chain. */
function stamp(parts: Parts, write: AgentWrite, held: Run[]): Outcome<Submission> {
  const { event, log, vouched, binding } = write;
  if (event.kind === Kind.edit && parts.sentMail.withMessage(targetOf(event) ?? '')) return MAIL_IS_FINAL;
  const run = runBehind(write, held);
  const submission: Submission = {
    event,
    log,
    vouched,
    writer: { pubkey: parts.pubkey, type: 'agent' },
    workingOn: run ? causeOf(run) : causeWithoutLease(parts, write),
    spares: run && isPostIn(run, write) ? sendersIn(run) : undefined,
  };
  if (!binding) return submission;
  if (!run) return LEASE_LOST;
  if (binding.answers && !isPostIn(run, write)) return NOT_AN_ANSWER;
  if (log !== lastAsk(run).channelId) return submission;
  const answers = binding.answers ? { asks: asksTaken(run, binding.steered ?? 0), runId: run.id } : undefined;
  return { ...submission, lease: binding.lease, answers, spares: answers ? answerersOf(run) : submission.spares };
}

/** Stamps an agent's writes and passes them to their logs. */
export async function forwardWrites(parts: Parts, writes: AgentWrite[], held: Run[]): Promise<Published> {
  const stamped = writes.map((write) => stamp(parts, write, held));
  const submissions = stamped.filter((each): each is Submission => !isRefusal(each));
  const receipts = new Map<Submission | undefined, Outcome<Receipt>>();
  const wakes = await Promise.all(
    [...Map.groupBy(submissions, ({ log }) => log)].map(async ([log, batch]) => {
      const published = await parts.objects.log(log, (stub) => stub.publish(batch));
      for (const [position, receipt] of published.receipts.entries()) receipts.set(batch[position], receipt);
      return published.wakes;
    }),
  );
  return {
    receipts: stamped.map((each) => (isRefusal(each) ? each : (receipts.get(each) as Outcome<Receipt>))),
    wakes: wakes.flat(),
  };
}

export const NOT_POSTED = refuse(
  'not_posted',
  'the turn is over, but its final text is no answer: the run waits for others, owes a result, or has answered by a tool',
  'Nothing needs doing. The run keeps the text',
);

/** The run whose final text this is, if that must not be posted. */
export function runWithholding({ inbox }: Parts, { binding }: AgentWrite): Run | undefined {
  const run = binding?.answers ? inbox.heldUnder(binding.lease) : undefined;
  return run && !isAnswerDue(run, binding?.steered ?? 0) ? run : undefined;
}

/** Ends the turn without posting its text. False if the answer has become due meanwhile. */
export async function withhold(parts: Parts, write: AgentWrite): Promise<boolean> {
  const run = runWithholding(parts, write);
  if (run) await conclude(parts, run, { result: 'finished', text: write.event.content }, write.binding?.steered ?? 0);
  return run !== undefined;
}

/** For an agent without a harness, which may reply to an item and leave it open. */
export function noteReply(parts: Parts, { event }: AgentWrite, postId: string): void {
  const { parent } = claimedThread(event);
  const ask = parent !== undefined && isMessageKind(event.kind) ? parts.ledger.item(parent)?.ask : undefined;
  const run = ask && openRunOf(parts, ask.id);
  if (run && !run.hold && run.id === ask.id && !ask.returned) parts.inbox.touch({ ...run, postId });
}

/** The run of the turn that a call is bound to or could be for, or else of the active item. */
export function workInHand(parts: Parts, binding: RunBinding | undefined): Run | undefined {
  const { inbox } = parts;
  return binding ? inbox.heldUnder(binding.lease) : (longestChainOf(inbox.inPhase('held')) ?? activeRun(parts));
}

export function causeOfCall(parts: Parts, root: string, binding: RunBinding | undefined): Outcome<Cause> {
  const run = workInHand(parts, binding);
  if (binding && !run) return LEASE_LOST;
  return agentsCause(root, parts.pubkey, run && (run.hold ? causeOf(run) : furthestCause(parts, causeOf(run))));
}
