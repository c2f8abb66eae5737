import { isEventTrigger } from '../../core/workflows/definition.ts';
import type { Watch, Workflow } from '../../core/workflows/firings.ts';
import type { Effect } from '../d1/effects.ts';
import { openRunsOf } from '../d1/workflow-runs.ts';
import { findAnyWorkflow } from '../d1/workflows.ts';
import type { Env } from '../env.ts';
import type { Objects } from '../objects.ts';
import { clockOf } from '../runners.ts';

function watchOf({ id, form, author, is_enabled, definition }: Workflow): Watch | undefined {
  const { trigger, steps } = definition;
  if (!is_enabled || !isEventTrigger(trigger)) return undefined;
  const [step] = steps;
  return { id, author, trigger, agent: form === 'trigger' && step?.action === 'ask_agent' ? step.agent : undefined };
}

/** Brings a workflow's watch, its record and its clock in line with D1. One that is gone takes its open runs with it. */
export async function announceWorkflow(
  env: Env,
  objects: Objects,
  effect: Extract<Effect, { type: 'workflow' }>,
): Promise<void> {
  const { workflowId, channelIds } = effect;
  const workflow = await findAnyWorkflow(env, workflowId);
  const watch = workflow && watchOf(workflow);
  const revision = workflow?.revision ?? effect.revision;
  await Promise.all([
    ...channelIds.map((id) =>
      objects.channel(id, (channel) =>
        channel.setWorkflow({
          workflowId,
          revision,
          watch: id === workflow?.watched_id ? watch : undefined,
          record:
            id === workflow?.channel_id && workflow.form === 'workflow'
              ? { author: workflow.author, source: workflow.source }
              : undefined,
        }),
      ),
    ),
    objects.runner(clockOf(workflowId), (clock) => clock.keepTime(workflowId)),
  ]);
  if (workflow) return;
  for (const runId of await openRunsOf(env, workflowId))
    await objects.runner(runId, (runner) => runner.cancel('its workflow or trigger was deleted'));
}
