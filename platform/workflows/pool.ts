import { runsToWake } from '../d1/workflow-runs.ts';
import type { Env } from '../env.ts';

/** A `Runner` may not call another, so the runs that wait for a slot are woken through the Queue. */
export async function wakeQueuedRuns(env: Env, most?: number): Promise<void> {
  const runners = await runsToWake(env, most);
  if (runners.length > 0) await env.RUNS.send({ runners });
}
