import { z } from 'zod';
import { checkScope, gateSchema, type Identity } from './identity.ts';
import { isDmId } from './keys.ts';
import { LIMITS } from './limits.ts';
import type { Envelope, Terms } from './mail.ts';
import { type Refusal, type RefusalBody, refuse } from './refusal.ts';
import { stepSchema, toolUseSchema } from './steps.ts';
import type { ChannelView, MessageView } from './views.ts';

export const HARNESS_PATH = '/api/agent/socket';

export function checkHarnessIdentity(identity: Identity): Refusal | undefined {
  if (identity.type === 'agent') return checkScope(identity, 'messages:read') ?? checkScope(identity, 'messages:write');
  const hint = 'Make one with "sprout mint-token --name NAME"';
  return refuse('forbidden', "a harness needs an agent's identity, and this is a person's", hint);
}

/** A DM is one conversation. In any other channel each thread is one. */
export function conversationOf(channelId: string, threadId: string): string {
  return isDmId(channelId) ? channelId : threadId;
}

/** Mail has a conversation for each thread, even in a DM. */
export function isInConversation(conversation: string, channelId: string, threadId: string): boolean {
  return conversation === threadId || conversation === conversationOf(channelId, threadId);
}

const leaseSchema = z.object({ run_id: z.uuid(), number: z.int().positive() });

/** The right to work on a run. Each new lease on a run has a higher number, which fences the older ones. */
export type Lease = z.infer<typeof leaseSchema>;

export function sameLease(one: Lease | undefined | null, other: Lease | undefined | null): boolean {
  return Boolean(one && other && one.run_id === other.run_id && one.number === other.number);
}

const holding = z.array(leaseSchema).max(4 * LIMITS.parallelTurns);

const readySchema = z.object({
  type: z.literal('ready'),
  /** Names this harness process, so that its leases outlive a reconnection. */
  instance: z.uuid(),
  holding,
  slots: z.int().min(1).max(LIMITS.parallelTurns).default(1),
  /** Its agent can take a message in the middle of a turn. */
  steers: z.boolean().default(false),
  /** Its agent is Sprout's own, which is told the terms of each turn. */
  builtIn: z.boolean().default(false),
  /** Narrows the owner's gate. */
  gate: gateSchema.default('members'),
});
export type Ready = z.infer<typeof readySchema>;

export const harnessFrameSchema = z.discriminatedUnion('type', [
  readySchema,
  /** Confirms an offer, and keeps leases alive. */
  z.object({ type: z.literal('renew'), holding }),
  z.object({ type: z.literal('activity'), lease: leaseSchema, steps: z.array(stepSchema).max(LIMITS.pageItems) }),
  /** Sent again until it is answered. A higher number withdraws the earlier request. */
  z.object({
    type: z.literal('permission'),
    lease: leaseSchema,
    number: z.int().positive(),
    tool: toolUseSchema,
    seconds: z.number().positive().max(LIMITS.permissionSeconds),
  }),
]);
export type HarnessFrame = z.infer<typeof harnessFrameSchema>;
export type PermissionFrame = Extract<HarnessFrame, { type: 'permission' }>;

export interface Request {
  message: MessageView;
  /** The one who gets the answer. */
  asker: Pick<Identity, 'pubkey' | 'name' | 'type'>;
  /** The message that the answer replies to. That is another than `message` for what comes back from other agents. */
  replyTo: { eventId: string; isTopLevel: boolean };
  mail?: Omit<Envelope, 'to' | 'trusted'> & Partial<Terms> & { from: string; isReturned: boolean };
  /** An earlier turn of this run was given it. */
  isHeard?: boolean;
}

/** What a parent can ask of a child run besides its brief. */
export const childTermsSchema = z.object({
  title: z.string().optional(),
  /** The only tools that it may use. */
  tools: z.array(z.string()).optional(),
  /** The JSON Schema of its result. */
  output: z.looseObject({}).optional(),
});
export type ChildTerms = z.infer<typeof childTermsSchema>;

/** What the built-in agent is told of a turn besides its prompt. */
export const turnTermsSchema = childTermsSchema.extend({
  /** The index of its memory. */
  memory: z.string().optional(),
  /** What a title can be made from. */
  topic: z.string().optional(),
  /** The run goes on from an earlier turn. */
  isContinued: z.boolean().optional(),
  /** It has sent work that has not come back. */
  isWaiting: z.boolean().optional(),
  /** All of its children have come back, and none has failed. */
  childrenSucceeded: z.boolean().optional(),
});
export type TurnTerms = z.infer<typeof turnTermsSchema>;

export interface Offer {
  lease: Lease;
  channel: Pick<ChannelView, 'id' | 'name'>;
  conversation: string;
  /** The conversation whose session takes the turn. Mail from an assignee goes to the one that gave the task. */
  session: string;
  /** How many turns of this run have finished. */
  turns: number;
  /** An attempt at this turn was interrupted. */
  isRetry: boolean;
  /** Its number, if the turn is only to remind the agent of the result that it owes. */
  reminder?: number;
  /** Mail that woke nobody. */
  notes: Request[];
  /** Changes when the owner wants the conversation to have a new session. */
  epoch: number;
  /** In the relay's order. The answer goes to the last. */
  requests: Request[];
  /** The conversation's other latest messages, oldest first. */
  context: MessageView[];
  terms?: TurnTerms;
}

/** A message for a turn that is running. With a number it is a request, and joins the run if the harness takes it. */
export interface Steer extends Request {
  lease: Lease;
  number?: number;
  /** It is the last of what the run was waiting for. */
  endsWait?: boolean;
}

export const decisionSchema = z.enum(['allow_once', 'allow_always', 'deny']);
export type Decision = z.infer<typeof decisionSchema>;

export type AgentFrame =
  | ({ type: 'offer' } & Offer)
  | ({ type: 'steer' } & Steer)
  | { type: 'decision'; lease: Lease; number: number; decision: Decision }
  /** The lease is void: stop working on it. */
  | { type: 'lost'; lease: Lease }
  | { type: 'standing'; standby: boolean }
  | { type: 'shutdown' }
  /** The owner has changed the persona that the relay keeps, or how the agent is hosted. */
  | { type: 'persona' }
  | ({ type: 'refused' } & RefusalBody);

/** Binds an HTTP call to a lease. */
export interface RunBinding {
  lease: Lease;
  /** The numbered steers that the turn has taken. The others get a run of their own when this one ends. */
  steered?: number;
  /** The message that the call posts also ends the run. */
  answers?: boolean;
}

export const RUN_HEADER = 'Sprout-Run';

export function formatRunBinding({ lease, steered = 0, answers }: RunBinding): string {
  return `${lease.run_id} ${lease.number} ${steered}${answers ? ' answer' : ''}`;
}

export const runBindingSchema = z
  .string()
  .transform((header): unknown => {
    const [run_id, number, steered = 0, marker] = header.split(' ');
    return { lease: { run_id, number: Number(number) }, steered: Number(steered), answers: marker === 'answer' };
  })
  .pipe(z.object({ lease: leaseSchema, steered: z.int().nonnegative(), answers: z.boolean() }));

/** How a turn ended, when it did not end by posting its final text. */
export const turnReportSchema = z.strictObject({
  result: z.enum([
    'finished',
    'refused',
    'cancelled',
    'failed',
    // The run is tried again after these two, at the cost of an attempt: its process went away, or its provider failed.
    'interrupted',
    'faulted',
    // And after these two at no cost: the harness is stopping, or the provider's quota is spent.
    'released',
    'paused',
  ]),
  /** The turn's final text, which the run keeps. */
  text: z.string().max(LIMITS.contentBytes).optional(),
  /** Shown to the asker. */
  reason: z.string().max(LIMITS.descriptionLength).optional(),
  /** How long a pause lasts. */
  seconds: z.number().positive().max(LIMITS.pauseSeconds).optional(),
});
export type TurnReport = z.infer<typeof turnReportSchema>;

export const LEASE_LOST: Refusal = refuse(
  'lease_lost',
  'the run that this call belongs to has ended, or has gone to another harness',
  'Stop working on it',
);

export const NO_LEASE = refuse(
  'forbidden',
  'only an agent that holds a lease can do this',
  `Send its ${RUN_HEADER} header`,
);
