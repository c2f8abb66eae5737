import { z } from 'zod';
import { runStatusSchema } from './views.ts';

// What callers are shown of workflows. Times are Unix seconds.

const text = z.string();

export const workflowSchema = z.object({
  id: text,
  name: text,
  owner_pubkey: text,
  channel_id: text,
  status: z.enum(['active', 'disabled']),
  trigger: z.looseObject({ on: text }),
  /** With the names of its channels turned into ids. */
  definition: z.looseObject({}),
  yaml_definition: text,
  created_at: z.int(),
  updated_at: z.int(),
  /** Shown once, when the workflow gets a webhook trigger. */
  webhook_secret: text.optional(),
});
export type WorkflowView = z.infer<typeof workflowSchema>;

export const stepOutputSchema = z.record(text, z.union([text, z.number(), z.boolean()]));
export type StepOutput = z.infer<typeof stepOutputSchema>;

const traceEntrySchema = z.object({
  step_id: text,
  status: z.enum(['completed', 'skipped', 'waiting', 'failed', 'denied', 'expired', 'cancelled']),
  output: stepOutputSchema.optional(),
  error: text.optional(),
});
export type TraceEntry = z.infer<typeof traceEntrySchema>;

export const workflowRunSchema = z.object({
  id: text,
  workflow_id: text,
  status: runStatusSchema,
  /** How many of its steps lie behind it. */
  current_step: z.int(),
  execution_trace: z.array(traceEntrySchema),
  error_message: text.nullable(),
  created_at: z.int(),
  started_at: z.int().nullable(),
  completed_at: z.int().nullable(),
});
export type WorkflowRunView = z.infer<typeof workflowRunSchema>;

export const startedSchema = z.object({ run_id: text, workflow_id: text, status: runStatusSchema });
export type Started = z.infer<typeof startedSchema>;

export const decidedSchema = z.object({
  token: text,
  status: z.enum(['granted', 'denied']),
  run_id: text,
  /** Null if a script has asked. */
  workflow_id: text.nullable(),
});
export type Decided = z.infer<typeof decidedSchema>;

export const secretSchema = z.object({ name: text, hosts: z.array(text), updated_at: z.int() });
export type SecretView = z.infer<typeof secretSchema>;

export const triggerSchema = z.object({
  id: text,
  name: text,
  owner_pubkey: text,
  /** Where its prompts and their answers go. */
  channel_id: text,
  /** A schedule that is never due again has finished. */
  status: z.enum(['active', 'paused', 'finished']),
  when: z.looseObject({ on: text }),
  /** It has either these two or the next. */
  agent: text.optional(),
  prompt: text.optional(),
  run_id: text.optional(),
  signal: text.optional(),
  next_due_at: z.int().nullable(),
  created_at: z.int(),
  updated_at: z.int(),
  /** Shown once, when it gets a webhook. */
  webhook_secret: text.optional(),
});
export type TriggerView = z.infer<typeof triggerSchema>;

export const firingSchema = z.object({
  run_id: text,
  status: runStatusSchema,
  answer_event_id: text.nullable(),
  error_message: text.nullable(),
  created_at: z.int(),
  completed_at: z.int().nullable(),
});
export type FiringView = z.infer<typeof firingSchema>;
