import { dueTimes, nextDue } from '../../../core/workflows/schedule.ts';
import { findAnyWorkflow, findLiveWorkflow } from '../../../platform/d1/workflows.ts';
import type { Env } from '../../../platform/env.ts';
import { queuedRunners } from '../../../platform/runners.ts';
import { derivedUuid } from '../../../protocol/keys.ts';

export const CLOCK_KEY = 'clock';

export interface Clock {
  workflowId: string;
  /** When the schedule was set that `dueAt` was worked out for. */
  setAt?: number;
  dueAt?: number;
}

/** Fires what is due of a workflow's schedule. Gives the clock as it then stands, or nothing if it has run out. */
export async function tick(env: Env, { workflowId, setAt: before, dueAt }: Clock): Promise<Clock | undefined> {
  const workflow = await findAnyWorkflow(env, workflowId);
  const trigger = workflow?.is_enabled ? workflow.definition.trigger : undefined;
  if (!workflow || trigger?.on !== 'schedule') return undefined;
  const [setAt, now] = [workflow.scheduled_at, Date.now()];
  const first = setAt === before ? dueAt : nextDue(trigger, setAt, setAt);
  if (first === undefined) return undefined;
  const { due, next } = dueTimes(trigger, first, now);
  // Its author may get their access back, so the clock goes on.
  for (const time of due.length > 0 && (await findLiveWorkflow(env, workflowId)) ? due : []) {
    const firing = {
      id: derivedUuid('schedule', workflowId, `${time}`),
      workflowId,
      fields: { timestamp: `${Math.floor(time / 1000)}` },
    };
    await queuedRunners(env).call(firing.id, 'start', firing);
  }
  return next === undefined ? undefined : { workflowId, setAt, dueAt: next };
}
