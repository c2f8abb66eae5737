import type { ChannelSettings, Role } from '../protocol/channel-events.ts';
import type { NostrEvent } from '../protocol/event.ts';
import type { Scope } from '../protocol/identity.ts';
import { isRefusal, type Outcome, type Refusal, unknownChannel } from '../protocol/refusal.ts';

export interface ChannelState extends Omit<ChannelSettings, 'description'> {
  id: string;
  description: string | null;
  created_by: string;
  created_at: number;
  updated_at: number;
  member_count: number;
}

/** Where a message sits in its thread. A top-level message has no parent or root. */
export interface ThreadPlace {
  parent: string | null;
  root: string | null;
  depth: number;
}

/** What the rules may know about a channel. Every answer is immediate, so nothing can change while a rule runs. */
export interface ChannelFacts {
  readonly id: string;
  /** Undefined until the channel is created. */
  readonly state: ChannelState | undefined;
  roleOf(pubkey: string): Role | undefined;
  ownerCount(): number;
  placeOf(messageId: string): ThreadPlace | undefined;
}

export interface Proposal {
  event: NostrEvent;
  /** Who is writing: the event's author, or the one for whom the relay signed it. */
  actor: string;
  now: number;
}

/** What storing an event does to its channel. */
export interface Change {
  state?: ChannelState;
  roles?: [pubkey: string, role: Role][];
  message?: ThreadPlace & { topLevel: boolean; mentions: string[] };
  /** The event asks for what already holds, so it is acknowledged without being stored. */
  redundant?: true;
}

export interface ChannelRule {
  home: 'channel';
  scope: Scope;
  admit(proposal: Proposal, channel: ChannelFacts): Outcome<Change>;
}

export interface WorkspaceRule {
  home: 'workspace';
  scope: Scope;
  check(proposal: Proposal): Refusal | undefined;
}

export function canRead(channel: ChannelFacts, pubkey: string): boolean {
  if (!channel.state) return false;
  return channel.state.visibility === 'open' || channel.roleOf(pubkey) !== undefined;
}

export function visibleState(channel: ChannelFacts, pubkey: string): Outcome<ChannelState> {
  return channel.state && canRead(channel, pubkey) ? channel.state : unknownChannel(channel.id);
}

/** A rule for a channel that exists. To those who cannot read it, it does not. */
export function inVisibleChannel(
  scope: Scope,
  admit: (proposal: Proposal, channel: ChannelFacts, state: ChannelState) => Outcome<Change>,
): ChannelRule {
  return {
    home: 'channel',
    scope,
    admit(proposal, channel) {
      const state = visibleState(channel, proposal.actor);
      return isRefusal(state) ? state : admit(proposal, channel, state);
    },
  };
}

export type Check<Subject> = (subject: Subject) => Refusal | undefined;

export function firstRefusal<Subject>(checks: Check<Subject>[], subject: Subject): Refusal | undefined {
  for (const check of checks) {
    const refusal = check(subject);
    if (refusal) return refusal;
  }
  return undefined;
}
