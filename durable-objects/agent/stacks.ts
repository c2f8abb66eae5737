import { causeOf, type Run } from '../../core/runs.ts';
import { activeRunOf, arrange, isBusy, type Stack } from '../../core/stacks.ts';
import { interrupts } from '../../core/waiting.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { Cause } from '../../protocol/views.ts';
import type { Parts } from './parts.ts';
import { presentUntil } from './presence.ts';

const STACKS_KEY = 'stacks';

const storedIds = ({ kv }: Parts): string[][] => kv.get(STACKS_KEY) ?? [];

/** The stacks as they stand. It changes nothing. */
export function stacksOf(parts: Parts): Stack[] {
  const { inbox, harnesses } = parts;
  const { worker } = harnesses;
  const [now, slots] = [Date.now(), worker?.slots ?? 1];
  return arrange({
    stacks: storedIds(parts).map((ids) => ids.flatMap((id) => inbox.find(id) ?? [])),
    held: inbox.inPhase('held'),
    active: worker ? undefined : inbox.next(now),
    urgent: inbox.interrupting(now, slots * LIMITS.stackDepth),
    slots,
    now,
  });
}

/** A stack of one run that is held, or that no agent is looking at, follows from the inbox. So most runs cost no write here. */
export function restack(parts: Parts): Stack[] {
  const stacks = stacksOf(parts);
  const before = storedIds(parts);
  const isKept = (run: Run): boolean =>
    interrupts(run) || before.flat().includes(run.id) || presentUntil(parts) !== undefined;
  const isWorthKeeping = (stack: Stack): boolean => stack.length > 1 || (!isBusy(stack) && stack.some(isKept));
  const after = stacks.filter(isWorthKeeping).map((stack) => stack.map(({ id }) => id));
  if (JSON.stringify(after) !== JSON.stringify(before)) parts.kv.put(STACKS_KEY, after);
  return stacks;
}

/** What stacked above the first item of a run that has ended keeps its place, in runs of its own. */
export function succeed(parts: Parts, endedId: string, runIds: string[]): void {
  const before = storedIds(parts);
  if (runIds.length === 0 || !before.flat().includes(endedId)) return;
  parts.kv.put(
    STACKS_KEY,
    before.map((ids) =>
      ids.flatMap((id) => (id === endedId ? runIds.slice(0, LIMITS.stackDepth - ids.length + 1) : id)),
    ),
  );
}

/** With nothing else to do, an agent without a harness is still at the item that it waits on. */
export function shownStacks(parts: Parts): Stack[] {
  const stacks = stacksOf(parts);
  return stacks.length > 0 || parts.harnesses.worker ? stacks : parts.inbox.inPhase('parked', 1).map((run) => [run]);
}

/** What an agent without a harness is working on. */
export function activeRun(parts: Parts): Run | undefined {
  const [stack] = parts.harnesses.worker ? [] : shownStacks(parts);
  return stack && activeRunOf(stack);
}

export const longestChainOf = (runs: Run[]): Run | undefined =>
  runs.toSorted((one, other) => causeOf(other).path.length - causeOf(one).path.length)[0];

/** An agent without a harness may leave items open as it goes, so the furthest that a chain has come is what counts. */
export function furthestCause({ inbox }: Parts, cause: Cause): Cause {
  const others = inbox.passedOnFrom(cause.root).flatMap(({ items }) => items.map(({ ask }) => ask.cause));
  const { path, counted_from } = others.reduce(
    (one, other) => (other.root === cause.root && other.path.length > one.path.length ? other : one),
    cause,
  );
  return { ...cause, path, counted_from };
}
