import type { Ask } from './asks.ts';
import { isAnswer, isAwaited, isOfChild, isTask } from './mail.ts';
import { firstAsk, type Item, isTaken, type Run } from './runs.ts';

// How a run outlasts a turn: it waits for other agents, or still owes the result of its task.

/** For an item that came during a turn and was not sent into it. */
export const UNSENT = Number.MAX_SAFE_INTEGER;

const isFirst = (run: Run, { ask }: Item): boolean => ask.id === run.id;

const isLaterReturn = (run: Run, item: Item): boolean => Boolean(item.ask.returned) && !isFirst(run, item);

/** It holds no slot, and holds up nothing. Its children's results wake it together. */
export function isParked({ hold, awaits, items }: Run): boolean {
  const hasChildrenLeft = awaits.some(({ isChild }) => isChild);
  return (
    !hold && awaits.length > 0 && items.every(({ isHeard, ask }) => isHeard || (hasChildrenLeft && isOfChild(ask)))
  );
}

const isUrgent = ({ mail }: Ask): boolean => mail?.priority === 'urgent';

/** For an ask that comes into a run. While the run's first item waits, all that comes goes above it. */
export const stacksIn = (run: Run, ask: Ask): boolean => isAnswer(ask) || isUrgent(ask) || run.awaits.length > 0;

export const stackedIn = (run: Run): Item[] => run.items.filter(({ isStacked }) => isStacked);

export const interrupts = ({ items }: Run): boolean =>
  items.some(({ ask, isStacked, isHeard }) => isStacked || (isUrgent(ask) && !isHeard));

/** Whether the run goes on after a turn that took `steered` steers. */
export function outlastsTurn(run: Run, steered: number | undefined): boolean {
  if (run.items.some((item) => isFirst(run, item) && item.isEnded)) return false;
  const hasNews = run.items.some((item) => isLaterReturn(run, item) && !isTaken(item, steered));
  return hasNews || run.awaits.length > 0 || isTask(firstAsk(run));
}

/** Whether a turn's final text is an answer to be posted. */
export const isAnswerDue = (run: Run, steered: number): boolean =>
  !outlastsTurn(run, steered) &&
  run.items.some((item) => isTaken(item, steered) && !item.isEnded && !isLaterReturn(run, item));

/** What came back to an agent needs no ending: it is enough that a turn has seen it. */
export const withoutReturnsTaken = (run: Run, steered: number): Run => ({
  ...run,
  items: run.items.filter((item) => !isLaterReturn(run, item) || !isTaken(item, steered)),
});

export interface CarriedOver {
  run: Run;
  /** Mail that the turn has seen, and that nobody waits on. */
  seen: Item[];
  /** Asks that must not wait with the run. */
  apart: Item[];
}

function fateOf(run: Run, item: Item, steered: number | undefined): 'kept' | 'seen' | 'apart' {
  if (isFirst(run, item)) return 'kept';
  if (!item.ask.mail) return item.steer === undefined || isTaken(item, steered) ? 'kept' : 'apart';
  if (isAwaited(item.ask)) return 'apart';
  return isTaken(item, steered) ? 'seen' : 'kept';
}

/** The run as it stands between two turns. Its next turn is charged to its root like a run. */
export function carryOver(run: Run, steered: number | undefined, lastWords: string | undefined): CarriedOver {
  const { kept = [], seen = [], apart = [] } = Object.groupBy(run.items, (item) => fateOf(run, item, steered));
  const items = kept.map((item) => ({ ...item, steer: undefined, isHeard: isTaken(item, steered) }));
  const isIdle = run.awaits.length === 0 && items.every(({ isHeard }) => isHeard);
  const next = { turns: run.turns + 1, reminders: run.reminders + (isIdle ? 1 : 0), isCharged: false, isRetry: false };
  return { run: { ...run, ...next, items, lastWords, hold: undefined, postId: undefined }, seen, apart };
}
