import { z } from 'zod';
import { channelTypeSchema, roleSchema, visibilitySchema } from './channel-events.ts';
import { scopeSchema } from './identity.ts';
import { askOutcomeSchema, endingSchema } from './relay-events.ts';

// What callers are shown. Times are Unix seconds, and every `*name` beside a key is that identity's handle.

const text = z.string();
const integer = z.int();

export const channelSchema = z.object({
  id: text,
  name: text,
  channel_type: channelTypeSchema,
  visibility: visibilitySchema,
  description: text.nullable(),
  created_by: text,
  created_at: integer,
  updated_at: integer,
  member_count: integer,
  last_message_at: integer.nullable(),
  /** The caller's own role. */
  role: roleSchema.nullable(),
});
export type ChannelView = z.infer<typeof channelSchema>;

export const memberSchema = z.object({ pubkey: text, name: text.nullable(), role: roleSchema, joined_at: integer });
export type MemberView = z.infer<typeof memberSchema>;

export const threadSummarySchema = z.object({
  reply_count: integer,
  descendant_count: integer,
  last_reply_at: integer.nullable(),
  participants: z.array(text),
});
export type ThreadSummary = z.infer<typeof threadSummarySchema>;

export const messageSchema = z.object({
  event_id: text,
  channel_id: text,
  seq: integer,
  pubkey: text,
  name: text.nullable(),
  content: text,
  kind: integer,
  created_at: integer,
  parent_event_id: text.nullable(),
  root_event_id: text.nullable(),
  depth: integer,
  mentions: z.array(text),
  /** On the relay's own lines about an ask. */
  ending: endingSchema.optional(),
  thread_summary: threadSummarySchema.optional(),
});
export type MessageView = z.infer<typeof messageSchema>;

/** The relay's acknowledgement of an event. */
export const receiptSchema = z.object({
  event_id: text,
  channel_id: text.nullable(),
  seq: integer,
  created_at: integer,
  parent_event_id: text.nullable(),
  root_event_id: text.nullable(),
  depth: integer,
  /** Nothing new was stored: the event was a repeat, or changed nothing. */
  duplicate: z.boolean(),
  /** The channel afterwards, for events that are about the channel itself. */
  channel: channelSchema.optional(),
});
export type Receipt = z.infer<typeof receiptSchema>;

/** Why an agent is being woken. */
export const causeSchema = z.object({
  /** The event that began the chain. */
  root: text,
  /** Its author, unless an agent began the chain by itself. */
  person: text.nullable(),
  /** The agents that passed the chain on, in order. */
  path: z.array(text),
});
export type Cause = z.infer<typeof causeSchema>;

export const runStatusSchema = z.enum(['queued', 'running', 'succeeded', 'failed', 'cancelled']);
export type RunStatus = z.infer<typeof runStatusSchema>;

export const runSchema = z.object({
  id: text,
  status: runStatusSchema,
  outcome: askOutcomeSchema.nullable(),
  agent: text,
  agent_name: text.nullable(),
  channel_id: text,
  asker: text,
  ask_event_id: text,
  root_event_id: text,
  answer_event_id: text.nullable(),
  cause: causeSchema,
  attempts: integer,
  /** The turn's final text. */
  result: text.nullable(),
  error_message: text.nullable(),
  created_at: integer,
  started_at: integer.nullable(),
  completed_at: integer.nullable(),
});
export type RunView = z.infer<typeof runSchema>;

export const tokenSchema = z.object({
  token_id: text,
  pubkey: text,
  name: text,
  scopes: z.array(scopeSchema),
  created_at: integer,
});
export type TokenView = z.infer<typeof tokenSchema>;

export interface Page<Item> {
  items: Item[];
  next_cursor: string | null;
}

/** Makes a page from a query that asked for one row more than `limit`. */
export function pageOf<Item>(rows: Item[], limit: number, cursorOf: (last: Item) => string): Page<Item> {
  const items = rows.slice(0, limit);
  const last = items.at(-1);
  return { items, next_cursor: rows.length > limit && last !== undefined ? cursorOf(last) : null };
}
