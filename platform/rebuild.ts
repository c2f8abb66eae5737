import { derivedUuid } from '../protocol/keys.ts';
import { WORKSPACE_LOG } from '../protocol/link.ts';
import { addEffect, type Effect, type PendingEffect } from './d1/effects.ts';
import { queueEffects } from './effects.ts';
import type { Env } from './env.ts';

export type RebuildStep = Extract<Effect, { type: 'rebuild' }>;

/** Has the logs after `step.after` copied afresh. Each step is an effect that queues the next, so none is lost. */
export async function queueRebuild(env: Env, step: Omit<RebuildStep, 'type'>): Promise<void> {
  const id = derivedUuid('rebuild', step.rebuildId, step.after ?? WORKSPACE_LOG);
  const pending: PendingEffect = { id, effect: { type: 'rebuild', ...step } };
  await addEffect(env, pending);
  await queueEffects(env, [pending]);
}
