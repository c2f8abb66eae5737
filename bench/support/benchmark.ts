/**
 * What each file in `bench/` exports as `run`. It prints its figures, and tells whether they met its targets.
 * `folder` is its own, and may hold what an earlier run left there.
 */
export type Benchmark = (folder: string) => Promise<boolean>;

export function quantile(values: number[], share: number): number {
  return values.toSorted((one, other) => one - other)[Math.floor(values.length * share)] ?? Number.NaN;
}

/** In milliseconds, by a clock that all of this machine's processes share. */
export const machineTime = (): number => Number(process.hrtime.bigint()) / 1e6;

const WARM_UP_ROUNDS = 20;

export async function timed(task: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await task();
  return performance.now() - start;
}

/** The median of what each trial gives. They take turns, so that a busy moment slows them all alike. */
export async function mediansInTurns(
  trials: (() => Promise<number>)[],
  rounds: number,
  warmUp: number,
): Promise<number[]> {
  const all = trials.map((trial) => ({ trial, times: [] as number[] }));
  for (let round = -warmUp; round < rounds; round++)
    for (const { trial, times } of round % 2 ? all.toReversed() : all) times.push(await trial());
  return all.map(({ times }) => quantile(times.slice(warmUp), 0.5));
}

/** Each task's median time in milliseconds. */
export function timeInTurns(tasks: (() => Promise<unknown>)[], rounds: number): Promise<number[]> {
  return mediansInTurns(
    tasks.map((task) => () => timed(task)),
    rounds,
    WARM_UP_ROUNDS,
  );
}

/** A size that the environment can set, to try a benchmark out. */
export const sizeFrom = (variable: string, usual: number): number => Number(process.env[variable] || usual);

const PATIENCE_MS = 120_000;

/** So that what never happens is a failure, and not a wait without end. */
export function inTime<Result>(work: Promise<Result>): Promise<Result> {
  const late = Promise.withResolvers<never>();
  const timer = setTimeout(() => late.reject(new Error('it did not end in time')), 2 * PATIENCE_MS);
  return Promise.race([work, late.promise]).finally(() => clearTimeout(timer));
}

/** Asks again at once until `look` finds something, for what happens after a call has returned. */
export async function until<Found>(look: () => Promise<Found | false | undefined | null>): Promise<Found> {
  for (const end = Date.now() + PATIENCE_MS; Date.now() < end;) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`waited in vain for ${look}`);
}
