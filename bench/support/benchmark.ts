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

/** Each task's median time in milliseconds. They take turns, so that a busy moment slows them all alike. */
export async function timeInTurns(tasks: (() => Promise<unknown>)[], rounds: number): Promise<number[]> {
  const timed = tasks.map((task) => ({ task, times: [] as number[] }));
  for (let round = -WARM_UP_ROUNDS; round < rounds; round++) {
    for (const { task, times } of round % 2 ? timed.toReversed() : timed) {
      const start = performance.now();
      await task();
      if (round >= 0) times.push(performance.now() - start);
    }
  }
  return timed.map(({ times }) => quantile(times, 0.5));
}
