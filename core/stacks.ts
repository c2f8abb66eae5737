import { LIMITS } from '../protocol/limits.ts';
import { firstItem, type Item, type Run } from './runs.ts';
import { isParked, stackedIn } from './waiting.ts';

/** The runs of one slot. Each has interrupted the one before it. */
export type Stack = Run[];

export interface Workload {
  /** As last arranged, less the runs that have ended since. */
  stacks: Stack[];
  held: Run[];
  /** The run that an agent without a harness is working on, if it has no stack. */
  active: Run | undefined;
  /** Those that are due and may interrupt, oldest first. */
  urgent: Run[];
  slots: number;
  now: number;
}

const isResting = (run: Run, now: number): boolean =>
  !run.hold && (isParked(run) || run.stop !== undefined || run.notBefore > now);

const depthOf = (stack: Stack): number => stack.reduce((sum, run) => sum + 1 + stackedIn(run).length, 0);

export const isBusy = (stack: Stack): boolean => stack.some(({ hold }) => hold);

/** A turn is never cut short, so what waits above one moves as soon as another slot is free. */
function spread(stacks: Stack[], slots: number): void {
  for (const stack of stacks) {
    while (stacks.length < slots && isBusy(stack) && !stack.at(-1)?.hold) stacks.push([stack.pop() as Run]);
  }
}

/**
 * Stacks are worked out from the runs, so a run that ends leaves from wherever it is, and takes no other with it.
 * An urgent run for which no stack has room stays out, and gets in with a later call.
 */
export function arrange({ stacks: before, held, active, urgent, slots, now }: Workload): Stack[] {
  const stacks = before.map((stack) => stack.filter((run) => !isResting(run, now))).filter(({ length }) => length > 0);
  const isLoose = ({ id }: Run): boolean => !stacks.some((stack) => stack.some((run) => run.id === id));
  stacks.push(...held.filter(isLoose).map((run) => [run]));
  if (active && stacks.length === 0) stacks.push([active]);
  spread(stacks, slots);
  for (const run of urgent.filter(isLoose)) {
    const [shallowest] = stacks.toSorted((one, other) => depthOf(one) - depthOf(other));
    if (!shallowest || stacks.length < slots) stacks.push([run]);
    else if (depthOf(shallowest) < LIMITS.stackDepth) shallowest.push(run);
  }
  return stacks;
}

/** A stack's items, with the top one last. Answers for which it has no room are left out, the latest first. */
export function framesOf(stack: Stack): Item[] {
  const answers = stack.flatMap(stackedIn).sort((one, other) => one.ask.askedAt - other.ask.askedAt);
  const fitting = answers.slice(0, Math.max(0, LIMITS.stackDepth - stack.length));
  return stack.flatMap((run) => [firstItem(run), ...fitting.filter((item) => run.items.includes(item))]);
}

/** The run whose turn is under way, or else the top one. */
export const activeRunOf = (stack: Stack): Run => stack.find(({ hold }) => hold) ?? (stack.at(-1) as Run);

export function activeItemOf(stack: Stack): Item {
  const { items } = activeRunOf(stack);
  return framesOf(stack).findLast((item) => items.includes(item)) as Item;
}
