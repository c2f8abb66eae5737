import { z } from 'zod';
import { askOutcomeSchema, askStandingSchema, endingSchema } from './agent-lines.ts';
import { attachmentSchema } from './attachments.ts';
import { channelTypeSchema, roleSchema, visibilitySchema } from './channel-events.ts';
import { gateSchema, identitySchema, scopeSchema, workspaceRoleSchema } from './identity.ts';
import { envelopeSchema } from './mail.ts';
import { stepSchema, toolUseSchema, usageSchema } from './steps.ts';

// What callers are shown. Times are Unix seconds, and every `*name` beside a key is that identity's handle.

const text = z.string();
const integer = z.int();

export const namedSchema = z.object({ pubkey: text, name: text.nullable() });

export const channelSchema = z.object({
  id: text,
  name: text,
  channel_type: channelTypeSchema,
  visibility: visibilitySchema,
  description: text.nullable(),
  topic: text.nullable(),
  purpose: text.nullable(),
  created_by: text,
  created_at: integer,
  updated_at: integer,
  archived_at: integer.nullable(),
  /** Null keeps everything. */
  retention_days: integer.nullable(),
  member_count: integer,
  last_message_at: integer.nullable(),
  /** Of a DM. Other channels have members instead. */
  participants: z.array(namedSchema),
  participant_pubkeys: z.array(text),
  /** The caller's own role. */
  role: roleSchema.nullable(),
});
export type ChannelView = z.infer<typeof channelSchema>;

export const channelDetailsSchema = channelSchema.extend({
  topic_set_by: text.nullable(),
  topic_set_at: integer.nullable(),
  purpose_set_by: text.nullable(),
  purpose_set_at: integer.nullable(),
  topic_required: z.boolean(),
  max_members: integer,
  nip29_group_id: text,
});
export type ChannelDetails = z.infer<typeof channelDetailsSchema>;

export const unreadSchema = z.object({ unread_count: integer, mention_count: integer, read_seq: integer.nullable() });
export type Unread = z.infer<typeof unreadSchema>;

export const listedChannelSchema = channelSchema.extend(unreadSchema.shape);
export type ListedChannel = z.infer<typeof listedChannelSchema>;

export const memberSchema = namedSchema.extend({ display_name: text.nullable(), role: roleSchema, joined_at: integer });
export type MemberView = z.infer<typeof memberSchema>;

export const canvasSchema = z.object({
  content: text.nullable(),
  /** 0 while the channel has no canvas. */
  revision: integer,
  updated_at: integer.nullable(),
  author: text.nullable(),
});
export type CanvasView = z.infer<typeof canvasSchema>;

export const reactionSchema = z.object({ emoji: text, count: integer, users: z.array(text) });
export type ReactionView = z.infer<typeof reactionSchema>;

export const threadSummarySchema = z.object({
  reply_count: integer,
  descendant_count: integer,
  last_reply_at: integer.nullable(),
  participants: z.array(text),
  /** The start of the latest reply by an agent or a workflow. */
  last_answer: z.object({ pubkey: text, content: text }).optional(),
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
  edited_at: integer.optional(),
  /** Only a thread's root is still shown once deleted, without its text. */
  deleted: z.boolean().optional(),
  pinned: z.boolean().optional(),
  attachments: z.array(attachmentSchema).optional(),
  reactions: z.array(reactionSchema).optional(),
  votes: z.object({ score: integer, up: integer, down: integer }).optional(),
  /** A workflow, a trigger or a script has written it for its author. */
  automated: z.boolean().optional(),
  /** On mail from one agent to another. */
  mail: envelopeSchema.optional(),
  /** Where this message stands with each agent that it asks. */
  asks: z.array(askStandingSchema).optional(),
  /** On the relay's own line about an ask that has ended. */
  ending: endingSchema.optional(),
  /** On a request that waits for a decision. */
  approval_token: text.optional(),
  /** The workflow's or script's run that asks. Without it, an agent asks for permission. */
  approval_run_id: text.optional(),
  /** On the line about a chain that waits for a decision. */
  stopped_root: text.optional(),
  thread_summary: threadSummarySchema.optional(),
});
export type MessageView = z.infer<typeof messageSchema>;

export const feedItemSchema = messageSchema.extend({
  channel_name: text,
  /** The call that a request for permission is about, for the one who decides. */
  tool: toolUseSchema.optional(),
});
export type FeedItem = z.infer<typeof feedItemSchema>;

export const feedTypeSchema = z.enum(['mentions', 'needs_action', 'activity', 'agent_activity']);
export type FeedType = z.infer<typeof feedTypeSchema>;

export const hitSchema = feedItemSchema.extend({ snippet: text, score: z.number() });
export type Hit = z.infer<typeof hitSchema>;

export const channelHitSchema = z.object({ channel_id: text, channel_name: text, snippet: text });
export type ChannelHit = z.infer<typeof channelHitSchema>;

export const profileSchema = identitySchema.pick({ pubkey: true, name: true, type: true, owner: true }).extend({
  display_name: text.nullable(),
  avatar_url: text.nullable(),
  about: text.nullable(),
  nip05_handle: text.nullable(),
});
export type ProfileView = z.infer<typeof profileSchema>;

export const workspaceMemberSchema = identitySchema.extend({ role: workspaceRoleSchema, created_at: integer });
export type WorkspaceMember = z.infer<typeof workspaceMemberSchema>;

export const inviteSchema = z.object({
  invite_id: text,
  role: workspaceRoleSchema.exclude(['owner']),
  created_by: text,
  uses: integer,
  max_uses: integer,
  expires_at: integer,
});
export type InviteView = z.infer<typeof inviteSchema>;

/** Blossom's blob descriptor, with the file's name. */
export const fileSchema = z.object({
  sha256: text,
  url: text,
  name: text.nullable(),
  type: text,
  size: integer,
  uploaded: integer,
});
export type FileView = z.infer<typeof fileSchema>;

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
  channel: channelDetailsSchema.optional(),
  /** What came of an event that is a command. */
  response: z.looseObject({}).optional(),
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
  /** The place in the path from which mentions in a row are counted, once a task or a person has broken the row. */
  counted_from: integer.optional(),
  /** The task that it serves. */
  task: text.optional(),
  /** The generations of parent runs above it. */
  depth: integer.optional(),
  /** The triggers that it has passed through. */
  triggers: z.array(text).optional(),
});
export type Cause = z.infer<typeof causeSchema>;

export const runStatusSchema = z.enum(['queued', 'running', 'waiting', 'succeeded', 'failed', 'cancelled']);
export type RunStatus = z.infer<typeof runStatusSchema>;

export const runSchema = z.object({
  id: text,
  status: runStatusSchema,
  outcome: askOutcomeSchema.nullable(),
  /** Unless it is an agent's, its `agent` is its author. */
  kind: z.enum(['agent', 'workflow', 'trigger', 'script']),
  title: text.nullable(),
  /** Of its workflow or its trigger. */
  workflow_id: text.nullable(),
  /** The run that began it, as a child, a task or its successor. */
  parent_id: text.nullable(),
  /** A script's successor. */
  continued_as: text.nullable(),
  agent: text,
  agent_name: text.nullable(),
  channel_id: text,
  /** These three are of its last ask, where the answer goes. */
  asker: text,
  ask_event_id: text,
  root_event_id: text,
  ask_event_ids: z.array(text),
  /** What its askers are being told, until it ends. */
  status_text: text.nullable(),
  /** When it will be tried again, after a fault or a pause. */
  resumes_at: integer.nullable(),
  /** With those of all the runs below it. */
  ...usageSchema.shape,
  answer_event_id: text.nullable(),
  cause: causeSchema,
  attempts: integer,
  /** The turn's final text, or what a script has returned, as JSON. */
  result: text.nullable(),
  error_message: text.nullable(),
  created_at: integer,
  started_at: integer.nullable(),
  completed_at: integer.nullable(),
});
export type RunView = z.infer<typeof runSchema>;

export const transcriptStepSchema = z.intersection(stepSchema, z.object({ attempt: integer }));
export type TranscriptStep = z.infer<typeof transcriptStepSchema>;

export const agentSchema = z.object({
  pubkey: text,
  name: text,
  description: text.nullable(),
  owner: text,
  owner_name: text.nullable(),
  online: z.boolean(),
  /** Null unless the relay runs it. */
  hosted: z.enum(['active', 'paused']).nullable(),
  /** The gate in force: the owner's, as narrowed by the harness that is connected. */
  respond_to: gateSchema,
  allowlist: z.array(namedSchema),
  primary_peer: namedSchema.nullable(),
  daily_runs: integer.nullable(),
  daily_tokens: integer.nullable(),
});
export type AgentView = z.infer<typeof agentSchema>;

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

/** What a person must know to decide on an OAuth client's request. */
export const authorizationSchema = z.object({
  /** As the client gives it. */
  client_name: z.string(),
  /** Where its metadata is published. Null if it registered itself. */
  client_domain: z.string().nullable(),
  redirect_uri: z.string(),
  is_loopback: z.boolean(),
  /** Those that it asks for, if any. */
  scopes: z.array(scopeSchema),
  /** Tells the client that it was refused. */
  denial_url: z.string(),
});

export type AuthorizationView = z.infer<typeof authorizationSchema>;
