import type { AgentWrite, Published, Submission } from '../../platform/object-apis.ts';
import type { Objects } from '../../platform/objects.ts';
import type { NostrEvent } from '../../protocol/event.ts';
import { LEASE_LOST, sameLease } from '../../protocol/harness.ts';
import { isMessageKind } from '../../protocol/kinds.ts';
import { claimedThread } from '../../protocol/message-events.ts';
import { isRefusal, type Outcome, refuse } from '../../protocol/refusal.ts';
import type { Receipt } from '../../protocol/views.ts';
import type { Active } from './inbox.ts';

const NOT_AN_ANSWER = refuse('invalid_input', "a run's answer must be a message in the asking thread", 'Reply there');

function isAnswerTo(event: NostrEvent, log: string, active: Active | undefined): boolean {
  const { parent, root = parent } = claimedThread(event);
  return log === active?.ask.channelId && isMessageKind(event.kind) && root === active.ask.threadId;
}

/** The agent has no say in its cause: whatever it writes while it works on an item belongs to that item's chain. */
function stamp(
  agent: string,
  { event, log, vouched, binding }: AgentWrite,
  active: Active | undefined,
): Outcome<Submission> {
  if (binding && !sameLease(binding.lease, active?.lease)) return LEASE_LOST;
  const submission: Submission = {
    event,
    log,
    vouched,
    writer: { pubkey: agent, type: 'agent' },
    workingOn: active?.ask.cause,
  };
  if (binding?.answers && !isAnswerTo(event, log, active)) return NOT_AN_ANSWER;
  if (!binding || log !== active?.ask.channelId) return submission;
  return { ...submission, lease: binding.lease, answers: binding.answers ? active.ask : undefined };
}

/** Stamps an agent's writes and passes them to their logs. */
export async function forwardWrites(
  objects: Objects,
  agent: string,
  writes: AgentWrite[],
  active: Active | undefined,
): Promise<Published> {
  const stamped = writes.map((write) => stamp(agent, write, active));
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
