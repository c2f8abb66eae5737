import { z } from 'zod';
import type { Draft } from './event.ts';
import { tagValue } from './event.ts';
import { Kind } from './kinds.ts';
import { LIMITS } from './limits.ts';

// What an agent does during a turn, as it is streamed and as a run's transcript keeps it.

const detail = z.string().max(LIMITS.toolDetailLength).optional();

export const toolUseSchema = z.object({
  name: z.string().max(LIMITS.toolNameLength),
  /** This and what follows can quote anything on the agent's machine, so only its owner sees them. */
  title: detail,
  input: detail,
});
export type ToolUse = z.infer<typeof toolUseSchema>;

const number = z.int().min(0).max(LIMITS.stepsPerAttempt);
export const planEntrySchema = z.object({
  content: z.string().max(LIMITS.descriptionLength),
  status: z.enum(['pending', 'in_progress', 'completed', 'failed', 'skipped']),
});

/** A later step with the same number replaces it. Streamed text adds to its step, at `offset`. */
export const stepSchema = z.discriminatedUnion('type', [
  z.object({
    number,
    type: z.literal('text'),
    text: z.string().max(LIMITS.stepTextLength),
    offset: z.int().optional(),
  }),
  toolUseSchema.extend({
    number,
    type: z.literal('tool'),
    status: z.enum(['pending', 'in_progress', 'completed', 'failed', 'cancelled']),
    output: detail,
  }),
  z.object({ number, type: z.literal('plan'), entries: z.array(planEntrySchema).max(LIMITS.planEntries) }),
]);
export type Step = z.infer<typeof stepSchema>;

const tokens = z.int().min(0).max(1e12);
export const usageSchema = z.object({ input_tokens: tokens, output_tokens: tokens });
export type Usage = z.infer<typeof usageSchema>;

export function withoutDetails<Shown extends Step>(step: Shown): Shown {
  return step.type === 'tool' ? { ...step, title: undefined, input: undefined, output: undefined } : step;
}

/** For a turn that is over: a call that had not finished never will. */
export function closed<Shown extends Step>(step: Shown): Shown {
  const isOpen = step.type === 'tool' && (step.status === 'pending' || step.status === 'in_progress');
  return isOpen ? { ...step, status: 'cancelled' } : step;
}

export interface Activity {
  run_id: string;
  agent: string;
  attempt: number;
  steps: Step[];
}

/** One event for all who can read the channel and, if there are tool calls, one with their details for the owner. */
export function draftActivity(channelId: string, threadId: string, owner: string, activity: Activity): Draft[] {
  const draft = (kind: number, steps: Step[], ...tags: string[][]): Draft => ({
    kind,
    tags: [['h', channelId], ['e', threadId, '', 'root'], ...tags],
    content: JSON.stringify({ ...activity, steps }),
  });
  const tools = activity.steps.filter(({ type }) => type === 'tool');
  return [
    draft(Kind.activity, activity.steps.map(withoutDetails)),
    ...(tools.length > 0 ? [draft(Kind.activityDetails, tools, ['p', owner])] : []),
  ];
}

/** Whether a reader of its channel may have an event that is not stored. */
export function passesTo(reader: string, event: Draft): boolean {
  return event.kind !== Kind.activityDetails || tagValue(event, 'p') === reader;
}
