import { dueTimes, nextDue } from '../../core/workflows/schedule.ts';
import { addEffect } from '../../platform/d1/effects.ts';
import { findAnyWorkflow, findLiveWorkflow } from '../../platform/d1/workflows.ts';
import { queueEffects } from '../../platform/effects.ts';
import type { Env } from '../../platform/env.ts';
import { derivedUuid } from '../../protocol/keys.ts';

export const CLOCK_KEY = 'clock';

export interface Clock {
  workflowId: string;
  /** The schedule that `dueAt` was worked out for, so that other changes to the workflow do not move it. */
  schedule?: string;
  dueAt?: number;
}

/** Fires what is due of a workflow's schedule. Gives the clock as it then stands, or nothing if it has run out. */
export async function tick(env: Env, { workflowId, schedule: before, dueAt }: Clock): Promise<Clock | undefined> {
  const workflow = await findAnyWorkflow(env, workflowId);
  const trigger = workflow?.is_enabled ? workflow.definition.trigger : undefined;
  if (trigger?.on !== 'schedule') return undefined;
  const [schedule, now] = [JSON.stringify(trigger), Date.now()];
  const first = schedule === before ? dueAt : nextDue(trigger, now);
  if (first === undefined) return undefined;
  const { due, next } = dueTimes(trigger, first, now);
  // Its author may get their access back, so the clock goes on.
  for (const time of due.length > 0 && (await findLiveWorkflow(env, workflowId)) ? due : []) {
    const firing = {
      id: derivedUuid('schedule', workflowId, `${time}`),
      workflowId,
      fields: { timestamp: `${Math.floor(time / 1000)}` },
    };
    const pending = { id: `firing:${firing.id}`, effect: { type: 'firing', firing } } as const;
    await addEffect(env, pending);
    await queueEffects(env, [pending]);
  }
  return next === undefined ? undefined : { workflowId, schedule, dueAt: next };
}
