import { asksTaken, causeOf, conversationOfAsk, lastAsk, leaseOf, type Run } from '../../core/runs.ts';
import type { AgentWrite, Published, Submission } from '../../platform/object-apis.ts';
import type { Objects } from '../../platform/objects.ts';
import { conversationOf, LEASE_LOST, sameLease } from '../../protocol/harness.ts';
import { isMessageKind } from '../../protocol/kinds.ts';
import { claimedThread } from '../../protocol/message-events.ts';
import { isRefusal, type Outcome, refuse } from '../../protocol/refusal.ts';
import type { Receipt } from '../../protocol/views.ts';

const NOT_AN_ANSWER = refuse('invalid_input', "a run's answer must be a message in the asking thread", 'Reply there');

export function isPostIn(run: Run, { event, log }: AgentWrite): boolean {
  const { parent, root = parent } = claimedThread(event);
  const ask = lastAsk(run);
  return (
    log === ask.channelId &&
    isMessageKind(event.kind) &&
    conversationOf(log, root ?? event.id) === conversationOfAsk(ask)
  );
}

/** A write that names no lease could be for any turn, so it counts against the longest chain unless its place tells. */
export function runBehind(write: AgentWrite, held: Run[]): Run | undefined {
  if (write.binding) return held.find((run) => sameLease(write.binding?.lease, leaseOf(run)));
  const longestFirst = held.toSorted((one, other) => causeOf(other).path.length - causeOf(one).path.length);
  return held.find((run) => isPostIn(run, write)) ?? longestFirst[0];
}

/** The agent has no say in its cause: whatever it writes while it works on a run belongs to that run's chain. */
function stamp(agent: string, write: AgentWrite, held: Run[]): Outcome<Submission> {
  const { event, log, vouched, binding } = write;
  const run = runBehind(write, held);
  const submission: Submission = {
    event,
    log,
    vouched,
    writer: { pubkey: agent, type: 'agent' },
    workingOn: run && causeOf(run),
  };
  if (!binding) return submission;
  if (!run) return LEASE_LOST;
  if (binding.answers && !isPostIn(run, write)) return NOT_AN_ANSWER;
  if (log !== lastAsk(run).channelId) return submission;
  return {
    ...submission,
    lease: binding.lease,
    answers: binding.answers ? asksTaken(run, binding.steered ?? 0) : undefined,
  };
}

/** Stamps an agent's writes and passes them to their logs. */
export async function forwardWrites(
  objects: Objects,
  agent: string,
  writes: AgentWrite[],
  held: Run[],
): Promise<Published> {
  const stamped = writes.map((write) => stamp(agent, write, held));
  const submissions = stamped.filter((each): each is Submission => !isRefusal(each));
  const receipts = new Map<Submission | undefined, Outcome<Receipt>>();
  const wakes = await Promise.all(
    [...Map.groupBy(submissions, ({ log }) => log)].map(async ([log, batch]) => {
      const published = await objects.log(log, (stub) => stub.publish(batch));
      for (const [position, receipt] of published.receipts.entries()) receipts.set(batch[position], receipt);
      return published.wakes;
    }),
  );
  return {
    receipts: stamped.map((each) => (isRefusal(each) ? each : (receipts.get(each) as Outcome<Receipt>))),
    wakes: wakes.flat(),
  };
}
