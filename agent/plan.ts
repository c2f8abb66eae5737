import type { PlanEntry, SessionUpdate } from '@agentclientprotocol/sdk';
import { z } from 'zod';
import { LIMITS } from '../protocol/limits.ts';
import { defineTool, type Tool } from './tools.ts';

const stepSchema = z.strictObject({
  content: z.string().trim().min(1).max(LIMITS.subjectLength),
  status: z.enum(['pending', 'running', 'done', 'failed', 'skipped']).default('pending'),
});
export type PlanStep = z.output<typeof stepSchema>;

const input = z.strictObject({ steps: z.array(stepSchema).max(LIMITS.planEntries) });

export const openStepsOf = (plan: PlanStep[]): PlanStep[] =>
  plan.filter(({ status }) => status === 'pending' || status === 'running');

export const planText = (plan: PlanStep[]): string =>
  plan.map(({ content, status }) => `- [${status}] ${content}`).join('\n');

/** ACP knows only one way for a step to end. */
function entryOf({ content, status }: PlanStep): PlanEntry {
  if (status === 'failed' || status === 'skipped')
    return { content: `${content} (${status})`, status: 'completed', priority: 'medium' };
  return {
    content,
    status: status === 'done' ? 'completed' : status === 'running' ? 'in_progress' : status,
    priority: 'medium',
  };
}

export const planUpdate = (plan: PlanStep[]): SessionUpdate => ({ sessionUpdate: 'plan', entries: plan.map(entryOf) });

export const planTool = (setPlan: (plan: PlanStep[]) => void): Tool =>
  defineTool({
    name: 'plan',
    description:
      'Show your plan for work of three or more steps, and keep it current. Each call replaces the whole list. Before you finish, mark every step done, failed or skipped.',
    input,
    kind: 'think',
    isRepeatable: true,
    run({ steps }) {
      setPlan(steps);
      return `Open steps: ${openStepsOf(steps).length}`;
    },
  });
