import { stringify } from 'yaml';
import type { OutputOf } from '../../operations/catalogue.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { until } from './benchmark.ts';
import type { Chatter } from './chatter.ts';
import type { Member } from './member.ts';

// Tasks, workflows and runs, as both the fill and the timed cases make them.

/** Two agents that work their inboxes by tool. */
export interface Parties {
  requester: Member;
  assignee: Member;
  chatter: Chatter;
}

export async function giveTask({ requester, assignee, chatter }: Parties, channel_id: string): Promise<string> {
  const task = { to: assignee.pubkey, kind: 'task', body: chatter.sentence(), channel_id };
  return (await requester.call('send_agent_message', task)).task_id as string;
}

/** Waits for an item in the agent's inbox, and gives its id. A notice ends no wait, so it is looked for with none. */
export function nextItem(agent: Member, wait_seconds = LIMITS.inboxWaitSeconds): Promise<string> {
  return until(async () => (await agent.call('check_inbox', { wait_seconds })).items[0]?.id);
}

export async function resolveNextItem(agent: Member, waitSeconds?: number): Promise<void> {
  await agent.call('resolve_inbox_item', { id: await nextItem(agent, waitSeconds) });
}

/** Until the requester has taken the result out of its inbox. */
export async function finishTask({ requester, assignee, chatter }: Parties, task_id: string): Promise<void> {
  await nextItem(assignee);
  await assignee.call('complete_task', { task_id, result: chatter.sentence() });
  await resolveNextItem(requester);
}

export function workflowYaml(chatter: Chatter, ...firstSteps: object[]): string {
  const steps = [...firstSteps, { id: 'say', action: 'send_message', text: chatter.sentence() }];
  return stringify({ name: chatter.word(), trigger: { on: 'manual' }, steps });
}

type Run = OutputOf<'get_run'>;

export function runReaches(reader: Member, run_id: string, status: Run['status']): Promise<Run> {
  return until(async () => {
    const run = await reader.call('get_run', { run_id });
    if (run.status !== status && run.completed_at !== null) throw new Error(`a run has ${run.status}, not ${status}`);
    return run.status === status && run;
  });
}
