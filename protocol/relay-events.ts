import { draftInChannel } from './channel-events.ts';
import { type Draft, type NostrEvent, tagValues } from './event.ts';
import type { Identity } from './identity.ts';
import { Kind } from './kinds.ts';

import { nonceTag } from './nonce.ts';

/** On what a workflow or a trigger writes. */
export const WORKFLOW_TAG = 'buzz:workflow';
export const SCRIPT_TAG = 'script';

/** Names who a relay-signed event was written for. Under any other key the tag means nothing. */
export function onBehalfOf(draft: Draft, actor: string): Draft {
  return { ...draft, tags: [...draft.tags, ['actor', actor]] };
}

/** What happened to a channel, for clients to show between its messages. */
export interface SystemLine {
  type: string;
  target?: string;
  [detail: string]: string | undefined;
}

export function draftSystemLine(channelId: string, actor: string, line: SystemLine): Draft {
  return draftInChannel(Kind.systemLine, channelId, [], JSON.stringify({ ...line, actor }));
}

export interface MembershipNotice {
  channelId: string;
  seq: number;
  pubkey: string;
  actor: string;
  isMember: boolean;
}

export function draftMembershipNotice({ channelId, seq, pubkey, actor, isMember }: MembershipNotice): Draft {
  return {
    kind: isMember ? Kind.addedNotice : Kind.removedNotice,
    tags: [['p', pubkey], ['h', channelId], nonceTag(`${channelId}:${seq}:${pubkey}`)],
    content: JSON.stringify({ type: isMember ? 'member_added' : 'member_removed', channel_id: channelId, actor }),
  };
}

/** Only the relay can write this, having seen that the `gone` owners are. */
export function draftRecovery(channelId: string, successor: string, gone: string[]): Draft {
  return draftInChannel(Kind.recovery, channelId, [['p', successor], ...gone.map((pubkey) => ['gone', pubkey])]);
}

export interface Revocation {
  id: string;
  actor: string;
  /** The identity that lost a credential. */
  pubkey: string;
  type: Identity['type'];
  /** Its key is refused from now on, too. */
  disabled: boolean;
}

export function draftRevocation({ id, actor, pubkey, disabled }: Revocation): Draft {
  const draft = {
    kind: Kind.revocation,
    tags: [['p', pubkey], nonceTag(`${id}:${pubkey}`)],
    content: JSON.stringify({ disabled }),
  };
  return onBehalfOf(draft, actor);
}

export function revokedBy(event: NostrEvent): string[] {
  return event.kind === Kind.revocation ? tagValues(event, 'p') : [];
}
