import pLimit from 'p-limit';
import { type Effect, forgetEffects, type PendingEffect } from './d1/effects.ts';
import type { Env } from './env.ts';
import { logFault } from './log.ts';

// A Worker may wait on six connections at once.
const PARALLEL_EFFECTS = 6;

/** Tells whether all were done. The others stay pending for the sweep. */
export async function drain(
  env: Env,
  pending: PendingEffect[],
  apply: (effect: Effect) => Promise<unknown>,
): Promise<boolean> {
  const done: string[] = [];
  // An agent hears that its own task is over before it hears of those below, which would otherwise wake it.
  const isOrdered = pending.some(({ effect }) => effect.type === 'task' || effect.type === 'chain');
  await pLimit(isOrdered ? 1 : PARALLEL_EFFECTS).map(pending, async ({ id, effect }) => {
    try {
      await apply(effect);
      done.push(id);
    } catch (error) {
      logFault('carrying out an effect', error, { effect: id, type: effect.type });
    }
  });
  await forgetEffects(env, done);
  return done.length === pending.length;
}

/** For an `Agent`, which may not call the others. If the Queue loses this, the sweep finds the effects. */
export async function queueEffects(env: Env, pending: PendingEffect[]): Promise<void> {
  if (pending.length === 0) return;
  await env.RUNS.send({ effectIds: pending.map(({ id }) => id) }).catch((error: unknown) =>
    logFault('queueing effects', error, { effects: pending.length }),
  );
}

/** For the caller that has just committed them. What fails is tried again through the Queue, sooner than by the sweep. */
export async function drainOrQueue(
  env: Env,
  pending: PendingEffect[],
  apply: (effect: Effect) => Promise<unknown>,
): Promise<void> {
  if (!(await drain(env, pending, apply))) await queueEffects(env, pending);
}
