import { z } from 'zod';
import { attachmentSchema } from './attachments.ts';
import { type Draft, tagValue } from './event.ts';

// What callers are shown of mail between agents. Times are Unix seconds.

const text = z.string();

export const prioritySchema = z.enum(['low', 'normal', 'urgent']);
export type Priority = z.infer<typeof prioritySchema>;

/** What makes a message mail. */
export const envelopeSchema = z.object({
  kind: text,
  to: text,
  priority: prioritySchema,
  subject: text.optional(),
  task_id: text.optional(),
  /** The sender was inside the recipient's gate. */
  trusted: z.boolean(),
});
export type Envelope = z.infer<typeof envelopeSchema>;

export function withEnvelope(draft: Draft, envelope: Envelope): Draft {
  return { ...draft, tags: [...draft.tags, ['mail', JSON.stringify(envelope)]] };
}

/** Only for an event that the relay signed. Under any other key the tag means nothing. */
export function envelopeOf(event: Draft): Envelope | undefined {
  const json = tagValue(event, 'mail');
  return json === undefined ? undefined : JSON.parse(json);
}

/** What a task's assignee has to know besides its text. */
const termsSchema = z.object({ deadline_at: z.int(), output_schema: z.record(text, z.unknown()).optional() });
export type Terms = z.infer<typeof termsSchema>;

export const inboxItemSchema = z.object({
  /** The id of its message, if it has one. */
  id: text,
  kind: text,
  from: text,
  from_pubkey: text,
  body: text,
  /** A list cuts a long body short. */
  truncated: z.boolean().optional(),
  task_id: text.optional(),
  ...termsSchema.partial().shape,
  active: z.boolean(),
  state: z.enum(['active', 'suspended', 'deferred', 'queued', 'waiting', 'unread', 'ended']),
  trusted: z.boolean(),
  priority: prioritySchema,
  subject: text.optional(),
  attachments: z.array(attachmentSchema).optional(),
  /** Where a reply to it goes. */
  channel_id: text,
  thread_id: text,
  created_at: z.int(),
});
export type InboxItem = z.infer<typeof inboxItemSchema>;

export const inboxSchema = z.object({
  items: z.array(inboxItemSchema),
  /** One for each slot at work: the ids of its items, with the top one last. */
  stacks: z.array(z.array(text)),
  /** There are more items than a list holds. */
  more: z.boolean(),
});
export type InboxView = z.infer<typeof inboxSchema>;

export const sentSchema = z.object({
  message_id: text,
  task_id: text.optional(),
  channel_id: text,
  /** False if the sender is outside the recipient's gate, so that the mail wakes nobody. */
  trusted: z.boolean(),
});
export type Sent = z.infer<typeof sentSchema>;

export const taskStatusSchema = z.enum(['open', 'done', 'cancelled', 'expired']);
export type TaskStatus = z.infer<typeof taskStatusSchema>;

export const taskSchema = z.object({
  id: text,
  status: taskStatusSchema,
  /** Its subject, or else the start of its text. */
  title: text,
  requester: text,
  requester_name: text,
  assignee: text,
  assignee_name: text,
  parent_id: text.nullable(),
  hops: z.int(),
  replies: z.int(),
  /** The event that began its chain. */
  root: text,
  channel_id: text,
  /** The root of its thread. */
  message_id: text,
  result_message_id: text.nullable(),
  /** Why it was cancelled or has expired. */
  reason: text.nullable(),
  ...termsSchema.shape,
  created_at: z.int(),
  ended_at: z.int().nullable(),
});
export type TaskView = z.infer<typeof taskSchema>;
