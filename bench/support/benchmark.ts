/**
 * What each file in `bench/` exports as `run`. It prints its figures, and tells whether they met its targets.
 * `folder` is its own, and may hold what an earlier run left there.
 */
export type Benchmark = (folder: string) => Promise<boolean>;

export function median(values: number[]): number {
  return values.toSorted((one, other) => one - other)[values.length >> 1] ?? Number.NaN;
}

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
  return timed.map(({ times }) => median(times));
}
