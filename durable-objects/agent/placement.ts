import type { Ask } from '../../core/asks.ts';
import { isChainTooLong } from '../../core/causes.ts';
import { isAnswer, isAwaited, isOfChild, isTask } from '../../core/mail.ts';
import {
  conversationOfAsk,
  firstAsk,
  firstItem,
  hasRoomFor,
  type Item,
  inOrder,
  leaseOf,
  newRun,
  type Run,
} from '../../core/runs.ts';
import { stacksIn, UNSENT } from '../../core/waiting.ts';
import { type Harness, tell } from './harnesses.ts';
import type { Parts } from './parts.ts';
import { isMissing, messagesOf, requestOf } from './requests.ts';

/** The harness that is working on a run, if its agent can take a message in the middle of a turn. */
export function steererOf({ harnesses }: Parts, run: Run | undefined): Harness | undefined {
  const harness = harnesses.find(run?.hold?.instance);
  return harness?.steers ? harness : undefined;
}

export async function steer(parts: Parts, run: Run, ask: Ask, number?: number): Promise<void> {
  const messages = await messagesOf(parts, [ask]);
  const endsWait = ask.returned && parts.inbox.find(run.id)?.awaits.length === 0;
  // A steer that is not sent is not taken, and so waits for another turn.
  if (!isMissing(ask, messages))
    tell(steererOf(parts, run)?.socket, {
      type: 'steer',
      lease: leaseOf(run),
      ...requestOf(ask, messages),
      number,
      endsWait,
    });
}

/** Mail and a workflow's asks are never batched, and nor is an ask that a chain's limit may hold back: the others would wait with it. */
function canShare(run: Run, ask: Ask): boolean {
  const { mail, cause, awaitedBy } = firstAsk(run);
  const isUnbegun =
    run.attempt === 0 && !run.postId && !firstItem(run).isHeard && !mail && !ask.mail && !awaitedBy && !ask.awaitedBy;
  const isSafe = run.isCharged || cause.path.length === 0;
  return isUnbegun && isSafe && !isChainTooLong(ask.cause) && hasRoomFor(run, ask);
}

/** Puts an ask into a run that has not begun, or else into a new one. Gives the run's id. */
function enqueue({ inbox }: Parts, { ask, clearance }: Item): string {
  const item = { ask, clearance };
  const beside = inbox.latestBeside(ask) ?? inbox.latestOfBatch(ask);
  const run = beside && canShare(beside, ask) ? { ...beside, items: inOrder([...beside.items, item]) } : newRun(item);
  inbox.save(run);
  return run.id;
}

/** For asks that their run has left behind. Gives the runs of those that were stacked in it. */
export function requeue(parts: Parts, items: Item[]): string[] {
  return inOrder(items).flatMap((item) => {
    const runId = enqueue(parts, item);
    parts.ledger.move(item.ask.id, runId);
    return item.isStacked ? runId : [];
  });
}

/** The open run whose work some mail goes on with. */
function continuedBy({ inbox }: Parts, ask: Ask): Run | undefined {
  const { mail, returned } = ask;
  if (!mail || isAwaited(ask)) return undefined;
  return inbox.inConversation(conversationOfAsk(ask)).find((run) => {
    if (firstItem(run).isEnded) return false;
    if (returned) return run.id === mail.origin?.runId;
    const isOfTask = isTask(firstAsk(run)) && firstAsk(run).mail?.id === mail.taskId;
    return (isOfTask || isAnswer(ask)) && run.stop === undefined && !isChainTooLong(ask.cause) && hasRoomFor(run, ask);
  });
}

function runningBeside(parts: Parts, ask: Ask): Run | undefined {
  const run = ask.returned || ask.awaitedBy || isChainTooLong(ask.cause) ? undefined : parts.inbox.latestBeside(ask);
  return run && steererOf(parts, run) && hasRoomFor(run, ask) ? run : undefined;
}

/** Puts an ask into the run that it goes on with, else into the turn that is running in its conversation, else into the queue. */
export async function place(parts: Parts, item: Item): Promise<void> {
  const { inbox, ledger } = parts;
  const { ask } = item;
  const run = continuedBy(parts, ask) ?? runningBeside(parts, ask);
  if (!run) return ledger.note(ask.id, { ask, runId: enqueue(parts, item) });
  const { hold } = run;
  const number = hold && steererOf(parts, run) && !isOfChild(ask) ? hold.steers + 1 : undefined;
  inbox.save({
    ...run,
    items: [...run.items, { ...item, isStacked: ask.mail && stacksIn(run, ask), steer: hold && (number ?? UNSENT) }],
    answerers: ask.returned ? [...new Set([...run.answerers, ask.returned.from.pubkey])] : run.answerers,
    hold: hold && { ...hold, steers: number ?? hold.steers },
  });
  ledger.note(ask.id, { ask, runId: run.id });
  if (number) await steer(parts, run, ask, number);
}
