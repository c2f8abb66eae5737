import type { Role } from '../protocol/channel-events.ts';
import type { NostrEvent } from '../protocol/event.ts';
import type { Scope } from '../protocol/identity.ts';
import { isRefusal, type Outcome, type Refusal, refuse, unknownChannel } from '../protocol/refusal.ts';
import type { SystemLine } from '../protocol/relay-events.ts';
import type { ChannelState } from './channel-state.ts';

/** Where a message sits in its thread. A top-level message has no parent or root. */
export interface ThreadPlace {
  parent: string | null;
  root: string | null;
  depth: number;
}

/** An event that a log holds. */
export interface Held {
  id: string;
  seq: number;
  kind: number;
  actor: string;
  address: string | null;
  audience: string | null;
  created_at: number;
}

// What the rules may know. Every answer is immediate, so nothing can change while a rule runs.

export interface Holdings {
  find(eventId: string): Held | undefined;
  at(address: string): Held | undefined;
  countUnder(addressPrefix: string): number;
  countOfKind(kind: number): number;
  /** Of a message that can be replied to. A deleted one can, if its thread goes on. */
  placeOf(messageId: string): ThreadPlace | undefined;
}

export interface Membership {
  readonly id: string;
  /** Undefined until the channel is created. */
  readonly state: ChannelState | undefined;
  roleOf(pubkey: string): Role | undefined;
  members(role?: Role): [pubkey: string, role: Role][];
}

export interface ChannelFacts extends Membership {
  readonly holdings: Holdings;
}

export interface WorkspaceFacts {
  readonly holdings: Holdings;
  holderOfName(nip05Name: string): string | undefined;
}

/** What the relay looked up elsewhere, because the log cannot know it. */
export interface Vouched {
  /** Those of the event's `p` tags that are the actor's own agents. */
  ownAgents?: string[];
  /** The participants of the DM that is being extended. */
  participants?: string[];
  /** The name that a profile claims at this relay's host. */
  nip05Name?: string;
}

export interface Proposal {
  event: NostrEvent;
  /** Who is writing: the event's author, or the one for whom the relay signed it. */
  actor: string;
  now: number;
  vouched?: Vouched;
}

/** What storing an event does to its log. */
export interface Change {
  state?: ChannelState;
  /** Null takes a member out. */
  roles?: [pubkey: string, role: Role | null][];
  lines?: SystemLine[];
  message?: ThreadPlace & { topLevel: boolean };
  /** Those whom the event mentions, and in which message. */
  mentions?: { pubkeys: string[]; messageId: string };
  /** The event takes the place of the one at this address. */
  address?: string;
  /** The event deletes this one. */
  erases?: Held;
  /** Only this key may read the event. */
  audience?: string;
  /** The actor's NIP-05 name from now on. */
  nip05Name?: string | null;
  /** The event asks for what already holds, so it is acknowledged without being stored. */
  redundant?: true;
}

export interface Rule {
  scope: Scope;
  /** A rule that has both is for events that go to the log of their target. */
  inChannel?(proposal: Proposal, channel: ChannelFacts): Outcome<Change>;
  inWorkspace?(proposal: Proposal, workspace: WorkspaceFacts): Outcome<Change>;
  /** What has to be looked up before the event can go to its log. */
  needs?: 'target' | keyof Vouched;
  relayOnly?: true;
}

export function canRead(channel: Membership, pubkey: string): boolean {
  if (!channel.state) return false;
  return channel.state.visibility === 'open' || channel.roleOf(pubkey) !== undefined;
}

export function visibleState(channel: Membership, pubkey: string): Outcome<ChannelState> {
  return channel.state && canRead(channel, pubkey) ? channel.state : unknownChannel(channel.id);
}

export type Admit = (proposal: Proposal, channel: ChannelFacts, state: ChannelState) => Outcome<Change>;

export const ARCHIVED = refuse('archived', 'this channel is archived', 'Ask one of its owners to unarchive it');

/** A rule for a channel that exists. To those who cannot read it, it does not. */
export function inVisibleChannel(scope: Scope, admit: Admit): Rule {
  return {
    scope,
    inChannel(proposal, channel) {
      const state = visibleState(channel, proposal.actor);
      return isRefusal(state) ? state : admit(proposal, channel, state);
    },
  };
}

/** The same, for all that an archived channel refuses. */
export function inActiveChannel(scope: Scope, admit: Admit): Rule {
  return inVisibleChannel(scope, (proposal, channel, state) =>
    state.archived_at === null ? admit(proposal, channel, state) : ARCHIVED,
  );
}

export type Check<Subject> = (subject: Subject) => Refusal | undefined;

export function firstRefusal<Subject>(checks: Check<Subject>[], subject: Subject): Refusal | undefined {
  for (const check of checks) {
    const refusal = check(subject);
    if (refusal) return refusal;
  }
  return undefined;
}
