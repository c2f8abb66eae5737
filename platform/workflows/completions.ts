import { agentsCause } from '../../core/causes.ts';
import { parseCondition, passes, variablesOf } from '../../core/workflows/conditions.ts';
import type { TriggerOn } from '../../core/workflows/definition.ts';
import type { Firing, Workflow } from '../../core/workflows/firings.ts';
import { BLANK_EVENT } from '../../core/workflows/scope.ts';
import { derivedUuid } from '../../protocol/keys.ts';
import { isRefusal } from '../../protocol/refusal.ts';
import type { RunView } from '../../protocol/views.ts';
import { orphansOf, PARENT_ENDED } from '../d1/run-tree.ts';
import { findRun } from '../d1/run-views.ts';
import { completionWatchers } from '../d1/workflows.ts';
import type { Env } from '../env.ts';
import type { Objects } from '../objects.ts';

function firingFor(
  { id: workflowId, channel_id: home, definition }: Workflow,
  run: RunView,
  isOpen: boolean,
): Firing | undefined {
  const {
    channel_id,
    run_agent,
    run_status,
    run_title = '',
    filter,
  } = definition.trigger as TriggerOn<'run_completed'>;
  const fields = {
    ...BLANK_EVENT,
    text: run.result ?? run.error_message ?? '',
    author: run.agent,
    channel_id: run.channel_id,
    timestamp: String(run.completed_at),
    message_id: run.answer_event_id ?? '',
    run_id: run.id,
    run_agent: run.agent_name ?? '',
    run_status: run.status,
    run_title: run.title ?? '',
  };
  const matches =
    run.kind !== 'trigger' &&
    // What a private channel holds goes elsewhere only if the author names that channel.
    ((channel_id ?? home) === run.channel_id || (isOpen && !channel_id)) &&
    (run_agent ?? run.agent) === run.agent &&
    (run_status ?? run.status) === run.status &&
    fields.run_title.toLowerCase().includes(run_title.toLowerCase()) &&
    (!filter || passes(parseCondition(filter), variablesOf({ trigger: fields, steps: {} })));
  // The run is over, and so is any task that it served.
  const cause = { ...agentsCause(run.id, run.agent, run.cause), task: undefined, depth: undefined };
  const id = derivedUuid('completion', workflowId, run.id);
  return matches ? { id, workflowId, fields, cause, heardIn: run.channel_id } : undefined;
}

/** Cancels what a run has left behind if it did not succeed, and fires what waits for its end. */
export async function followCompletion(env: Env, objects: Objects, runId: string): Promise<void> {
  const [orphans, watchers] = await Promise.all([orphansOf(env, runId), completionWatchers(env)]);
  for (const { id, agent, runner } of orphans) {
    if (runner) await objects.runner(runner, (stub) => stub.cancel(PARENT_ENDED));
    else await objects.agent(agent, (stub) => stub.cancel(id, PARENT_ENDED));
  }
  for (const [author, workflows] of Map.groupBy(watchers, (workflow) => workflow.author)) {
    const found = await findRun(env, author, runId);
    if (!found) continue;
    const { run } = found;
    const channel = await objects.channel(run.channel_id, (stub) => stub.describe(author));
    const isOpen = !isRefusal(channel) && channel.visibility === 'open';
    for (const firing of workflows.flatMap((workflow) => firingFor(workflow, run, isOpen) ?? []))
      await objects.runner(firing.id, (runner) => runner.start(firing));
  }
}
