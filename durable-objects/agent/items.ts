import { type Ask, answered, end } from '../../core/asks.ts';
import { isTask } from '../../core/mail.ts';
import { ruleOf } from '../../core/mail-kinds.ts';
import { answerersOf, causeOf, firstAsk, type Run } from '../../core/runs.ts';
import { REPLIES_SPENT } from '../../core/tasks.ts';
import { countReply } from '../../platform/d1/tasks.ts';
import type { AgentWrite, Published, Settled, TaskEnded } from '../../platform/object-apis.ts';
import { LEASE_LOST, type RunBinding } from '../../protocol/harness.ts';
import { isRefusal, type Outcome, quoted, type Refusal, refuse } from '../../protocol/refusal.ts';
import { conclude, finish, finishSettled } from './endings.ts';
import type { Parts } from './parts.ts';

// How single items end by their id, apart from any turn's end.

const READ_ONLY = refuse(
  'forbidden',
  "a harness is working this agent's inbox, so other callers can only read it",
  'Stop the harness first, or leave the item to it',
);

const ANSWER_BY_TEXT = refuse(
  'conflict',
  'this item comes of what you sent, and takes no reply',
  'End your turn with the answer for whoever asked you. Thanks can go as a note',
);

export const unknownItem = (id: string): Refusal =>
  refuse('not_found', `inbox item ${quoted(id)} not found`, 'Use an id from check_inbox');

export function checkConsumer({ inbox, harnesses }: Parts, binding: RunBinding | undefined): Refusal | undefined {
  if (binding) return inbox.heldUnder(binding.lease) ? undefined : LEASE_LOST;
  return harnesses.ready().length + inbox.inPhase('held', 1).length > 0 ? READ_ONLY : undefined;
}

/** The run in which an ask is still open. */
export function openRunOf({ inbox, ledger }: Parts, askId: string): Run | undefined {
  const run = inbox.find(ledger.find(askId)?.runId ?? '');
  return run?.items.some(({ ask, isEnded }) => ask.id === askId && !isEnded) ? run : undefined;
}

/** An item without a run is a note. */
export function itemToEnd(parts: Parts, id: string, binding: RunBinding | undefined): Outcome<{ ask: Ask; run?: Run }> {
  const { ask, isUnread } = parts.ledger.item(id) ?? {};
  if (!ask) return unknownItem(id);
  const run = openRunOf(parts, ask.id);
  const refusal = checkConsumer(parts, binding);
  if (refusal) return refusal;
  if (!run && !isUnread)
    return refuse('conflict', 'this item has ended already', 'check_inbox lists those that are open');
  if (run?.stop !== undefined) return refuse('conflict', "this item's chain has stopped", 'A person can let it go on');
  if (run?.hold && run.id !== binding?.lease.run_id)
    return refuse('conflict', 'another of your turns has this item', 'Leave it');
  return { ask, run };
}

/** Follows the channel, which holds an ending for the ask. A turn that is running goes on to its end. */
export async function settleItem(parts: Parts, ask: Ask, known?: Settled): Promise<void> {
  const run = openRunOf(parts, ask.id);
  if (run?.hold) {
    parts.inbox.touch({
      ...run,
      items: run.items.map((item) => (item.ask.id === ask.id ? { ...item, isEnded: true } : item)),
    });
  } else if (run) {
    finishSettled(
      parts,
      run,
      known ?? (await parts.objects.channel(ask.channelId, (channel) => channel.closeLease(run.id, [ask]))),
    );
  }
}

export async function resolveItem(
  parts: Parts,
  id: string,
  binding: RunBinding | undefined,
): Promise<Refusal | undefined> {
  const found = itemToEnd(parts, id, binding);
  if (isRefusal(found)) return found;
  const { ask, run } = found;
  if (!run) return void parts.ledger.markRead([ask.id]);
  const resolved = end(ask, run.id, 'resolved');
  if (isTask(ask)) {
    if (binding) return refuse('conflict', 'this item is a task, and owes a result', 'End it with complete_task');
    // The task stays open, and its end is what its thread will show.
    return void finish(parts, run, [resolved], { isPosted: true });
  }
  const [ended = resolved] = run.postId && run.id === ask.id ? answered([ask], run.id, run.postId) : [];
  const settled = await parts.objects.channel(ask.channelId, (channel) =>
    channel.endAsks([{ ...ended, keepsLease: true }]),
  );
  return void (await settleItem(parts, ask, settled));
}

async function checkReplyLimit({ env }: Parts, { id, mail, returned }: Ask): Promise<Refusal | undefined> {
  const goesBack = mail?.taskId && !returned && ruleOf(mail.kind)?.response;
  return goesBack && (await countReply(env, mail.taskId as string, id)) === 'spent' ? REPLIES_SPENT : undefined;
}

/** The reply to the last thing that a request has waited for is the answer to that request. */
function asksAnsweredWith(run: Run, ask: Ask): Ask[] {
  const request = firstAsk(run);
  const isLast = run.awaits.length === 0 && run.items.every((item) => item.ask.id === ask.id || !item.ask.returned);
  return ask.returned && isLast && !isTask(request) && !request.returned ? [ask, request] : [ask];
}

/** Posts a reply to an item, and so ends it. */
export async function answerItem(
  parts: Parts,
  { event, log, vouched, binding, endsItem = '' }: AgentWrite,
): Promise<Published> {
  const { pubkey, objects } = parts;
  const found = itemToEnd(parts, endsItem, binding);
  const refusal = isRefusal(found) ? found : await checkReplyLimit(parts, found.ask);
  if (refusal || isRefusal(found)) return { receipts: [refusal as Refusal], wakes: [] };
  const { ask, run } = found as Required<typeof found>;
  if (ask.returned && binding) return { receipts: [ANSWER_BY_TEXT], wakes: [] };
  const asks = asksAnsweredWith(run, ask);
  const submission = {
    ...{ event, log, vouched, writer: { pubkey, type: 'agent' as const } },
    workingOn: run.hold ? causeOf(run) : ask.cause,
    answers: { asks, runId: run.id, keepsLease: true },
    spares: answerersOf(run),
  };
  const published = await objects.channel(log, (channel) => channel.publish([submission]));
  const [receipt] = published.receipts;
  // A conflict means that an earlier reply was stored, and this object died before it heard.
  if (!receipt || (isRefusal(receipt) && receipt.refused !== 'conflict')) return published;
  for (const each of asks) await settleItem(parts, each);
  return published;
}

/** For the assignee. A task that is called off stops all work in its conversation that was for it. */
export async function endTaskItem(parts: Parts, { ask, resultId, news }: TaskEnded): Promise<void> {
  const { inbox, ledger, sentMail } = parts;
  // The task's own wake may still be on its way.
  ledger.note(ask.id);
  if (news) ledger.note(news.id, { ask: news, isUnread: true });
  if (resultId) {
    const mail = { id: resultId, kind: 'done', priority: 'normal', taskId: ask.cause.task } as const;
    sentMail.add({ mail, to: ask.asker, sent: { message_id: resultId, channel_id: ask.channelId, trusted: true } });
    return settleItem(parts, ask);
  }
  const nextRun = (): Run | undefined =>
    inbox.inConversation(ask.threadId).find((run) => firstAsk(run).mail && firstAsk(run).cause.task === ask.cause.task);
  for (let run = nextRun(); run; run = nextRun())
    await conclude(parts, run, { result: 'cancelled', reason: 'its task was called off' });
}
