import { z } from 'zod';
import { checkScope, type Identity } from './identity.ts';
import { type Refusal, type RefusalBody, refuse } from './refusal.ts';
import type { ChannelView, MessageView } from './views.ts';

export const HARNESS_PATH = '/api/agent/socket';

export function checkHarnessIdentity(identity: Identity): Refusal | undefined {
  if (identity.type === 'agent') return checkScope(identity, 'messages:read') ?? checkScope(identity, 'messages:write');
  const hint = 'Make one with "sprout mint-token --name NAME"';
  return refuse('forbidden', "a harness needs an agent's identity, and this is a person's", hint);
}

const leaseSchema = z.object({ run_id: z.uuid(), number: z.int().positive() });

/** The right to work on a run. Each new lease on a run has a higher number, which fences the older ones. */
export type Lease = z.infer<typeof leaseSchema>;

export function sameLease(one: Lease | undefined | null, other: Lease | undefined | null): boolean {
  return Boolean(one && other && one.run_id === other.run_id && one.number === other.number);
}

/** Sent on connecting, and again as a heartbeat that renews the lease held. */
export const harnessFrameSchema = z.object({
  type: z.enum(['ready', 'renew']),
  /** Names this harness process, so that its lease outlives a reconnection. */
  instance: z.uuid(),
  holding: leaseSchema.nullable(),
});
export type HarnessFrame = z.infer<typeof harnessFrameSchema>;

export interface Offer {
  lease: Lease;
  channel: Pick<ChannelView, 'id' | 'name'>;
  /** The root of the asking thread, which is also the conversation's id. */
  thread_id: string;
  ask: MessageView;
  asker: Pick<Identity, 'pubkey' | 'name' | 'type'>;
  /** The latest messages of the thread before the ask, oldest first. */
  thread: MessageView[];
}

export type AgentFrame =
  | ({ type: 'offer' } & Offer)
  /** The lease is void: stop working on it. */
  | { type: 'lost'; lease: Lease }
  | ({ type: 'refused' } & RefusalBody);

/** Binds an HTTP call to a lease. With `answers`, the message that the call posts also ends the run. */
export interface RunBinding {
  lease: Lease;
  answers?: boolean;
}

export const RUN_HEADER = 'Sprout-Run';

export function formatRunBinding({ lease, answers }: RunBinding): string {
  return `${lease.run_id} ${lease.number}${answers ? ' answer' : ''}`;
}

export const runBindingSchema = z
  .string()
  .transform((header): unknown => {
    const [run_id, number, marker] = header.split(' ');
    return { lease: { run_id, number: Number(number) }, answers: marker === 'answer' };
  })
  .pipe(z.object({ lease: leaseSchema, answers: z.boolean() }));

/** How a turn ended, when it did not end by posting its final text. `interrupted` is tried again. */
export const turnResultSchema = z.enum(['finished', 'refused', 'cancelled', 'failed', 'interrupted']);

export interface TurnReport {
  result: z.infer<typeof turnResultSchema>;
  /** The turn's final text, which the run keeps. */
  text?: string;
  /** Shown to the asker. */
  reason?: string;
}

export const LEASE_LOST: Refusal = refuse(
  'lease_lost',
  'the run that this call belongs to has ended, or has gone to another harness',
  'Stop working on it',
);
