import { tidyExports } from '../platform/archive/export.ts';
import { checkImported } from '../platform/archive/import.ts';
import { takeEffects } from '../platform/d1/effects.ts';
import { admittedTurns } from '../platform/d1/hosted-turns.ts';
import { forgetStaleSignatures } from '../platform/d1/spent-signatures.ts';
import type { Env } from '../platform/env.ts';
import { wakeAgents } from '../platform/hosting.ts';
import { Objects } from '../platform/objects.ts';
import { wakeQueuedRuns } from '../platform/workflows/pool.ts';
import { LIMITS } from '../protocol/limits.ts';
import { carryOut } from './effects.ts';

const EFFECTS_PER_SWEEP = 100;

/** Finishes what a failed call or a dead caller left pending in D1. */
export async function sweep(env: Env): Promise<void> {
  if (await checkImported(env)) return;
  const objects = new Objects(env);
  await carryOut(env, objects, await takeEffects(env, EFFECTS_PER_SWEEP));
  await wakeQueuedRuns(env, LIMITS.runningWorkflows);
  await wakeAgents(env, await admittedTurns(env));
  await forgetStaleSignatures(env);
  await tidyExports(env, objects);
}
