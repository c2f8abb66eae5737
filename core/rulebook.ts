import { isEphemeralKind } from 'nostr-tools/kinds';
import { checkClock, type NostrEvent, parseEvent, tagValue, tagValues } from '../protocol/event.ts';
import { checkScope, type Identity } from '../protocol/identity.ts';
import { derivedUuid, dmId, isDmId, isUuid } from '../protocol/keys.ts';
import { Kind, MESSAGE_KINDS } from '../protocol/kinds.ts';
import { type Allowance, LIMITS } from '../protocol/limits.ts';
import { WORKSPACE_LOG } from '../protocol/link.ts';
import { isRefusal, type Outcome, type Refusal, refuse, unknownChannel } from '../protocol/refusal.ts';
import { checkSignature } from '../protocol/signature.ts';
import type { Change, ChannelFacts, Holdings, Proposal, Rule, Vouched, WorkspaceFacts } from './admission.ts';
import { changeChannel, createChannel, deleteChannel } from './rules/channel.ts';
import { deleteEvent, deleteFromChannel } from './rules/deletion.ts';
import { extendDm, openDm, participantsOf } from './rules/dm.ts';
import { addReaction, castVote, pinMessage } from './rules/marks.ts';
import { addMembers, joinChannel, leaveChannel, recoverChannel, removeMembers } from './rules/membership.ts';
import { editMessage, postMessage, setCanvas, signalTyping } from './rules/message.ts';
import {
  keepForAll,
  keepForAuthor,
  markRead,
  mute,
  passGiftWrap,
  setProfile,
  signalPresence,
  subscribeToPush,
} from './rules/personal.ts';

/** Every kind that is written on someone's request. All others are the relay's own records, or unknown. */
export const RULES: ReadonlyMap<number, Rule> = new Map<number, Rule>([
  ...MESSAGE_KINDS.map((kind) => [kind, postMessage] as const),
  [Kind.edit, editMessage],
  [Kind.deletion, deleteEvent],
  [Kind.moderatorDeletion, deleteFromChannel],
  [Kind.reaction, addReaction],
  [Kind.pin, pinMessage],
  [Kind.vote, castVote],
  [Kind.canvas, setCanvas],
  [Kind.typing, signalTyping],
  [Kind.createChannel, createChannel],
  [Kind.changeChannel, changeChannel],
  [Kind.deleteChannel, deleteChannel],
  [Kind.addMember, addMembers],
  [Kind.removeMember, removeMembers],
  [Kind.joinChannel, joinChannel],
  [Kind.leaveChannel, leaveChannel],
  [Kind.recovery, recoverChannel],
  [Kind.openDm, openDm],
  [Kind.extendDm, extendDm],
  // No log decides on these: they are carried out as commands.
  ...[Kind.workflow, Kind.runWorkflow, Kind.grantApproval, Kind.denyApproval].map(
    (kind) => [kind, { scope: 'jobs:write' }] as const,
  ),
  [Kind.profile, setProfile],
  [Kind.presence, signalPresence],
  [Kind.readMarker, markRead],
  [Kind.mute, mute],
  [Kind.pushSubscription, subscribeToPush],
  [Kind.giftWrap, passGiftWrap],
  [Kind.appData, keepForAuthor],
  [Kind.userStatus, keepForAll],
  [Kind.emojiSet, keepForAll],
  [Kind.relayList, keepForAll],
  [Kind.giftWrapRelays, keepForAll],
]);

function unsupportedKind(kind: number): Refusal {
  return refuse('unsupported_kind', `this relay does not accept events of kind ${kind}`, 'See docs/nostr.md');
}

/** An event that has passed every check which needs neither its log nor a lookup. */
export interface CheckedEvent {
  event: NostrEvent;
  vouched?: Vouched;
}

export interface RoutedEvent extends CheckedEvent {
  /** The log that decides on the event: a channel's id, or the workspace's name. */
  log: string;
}

export function checkKind(kind: number, caller: Identity): Refusal | undefined {
  const rule = RULES.get(kind);
  return rule && !rule.relayOnly ? checkScope(caller, rule.scope) : unsupportedKind(kind);
}

function checkOrigin(event: NostrEvent, caller: Identity, now: number): Refusal | undefined {
  // A gift wrap hides its sender behind a throwaway key and an earlier date.
  if (event.kind === Kind.giftWrap) return checkClock(event, now, LIMITS.eventClockSeconds, LIMITS.giftWrapAgeSeconds);
  if (event.pubkey === caller.pubkey) return checkClock(event, now, LIMITS.eventClockSeconds);
  return refuse('forbidden', "the event's pubkey is not the key that you authenticated with", 'Sign it with that key');
}

/** For an event from outside. The signature is dearest, so it comes last. */
export function verify(value: unknown, caller: Identity, now: number): Outcome<NostrEvent> {
  const event = parseEvent(value);
  if (isRefusal(event)) return event;
  return checkOrigin(event, caller, now) ?? checkKind(event.kind, caller) ?? checkSignature(event) ?? event;
}

export function allowanceFor(kind: number): Allowance {
  return isEphemeralKind(kind) || kind === Kind.readMarker ? 'signals' : 'messages';
}

export function needOf(event: NostrEvent): Rule['needs'] {
  const needs = RULES.get(event.kind)?.needs;
  const namesItsLog = tagValue(event, 'h') !== undefined || tagValue(event, 'e') === undefined;
  return needs === 'target' && namesItsLog ? undefined : needs;
}

export function namedChannel(event: NostrEvent): Outcome<string> {
  const [id, ...others] = tagValues(event, 'h');
  const creates = event.kind === Kind.createChannel;
  if (id === undefined && creates) return derivedUuid('channel', event.id);
  if (id === undefined || others.length > 0) {
    return refuse('invalid_input', 'the event needs exactly one h tag', "Put the channel's id in it");
  }
  if (!creates) return isUuid(id) ? id : unknownChannel(id);
  if (isUuid(id) && !isDmId(id)) return id;
  return refuse(
    'invalid_input',
    "a channel's id must be a random lower-case UUID",
    'Put one in the h tag, or leave it out',
  );
}

/** The log of an event that does not go by its target. */
export function logOf({ event, vouched }: CheckedEvent, actor: string): Outcome<string> {
  if (event.kind === Kind.openDm || event.kind === Kind.extendDm) {
    const participants = participantsOf({ event, actor, vouched });
    return isRefusal(participants) ? participants : dmId(participants);
  }
  const { inChannel, inWorkspace } = RULES.get(event.kind) ?? {};
  return inWorkspace && (!inChannel || tagValue(event, 'h') === undefined) ? WORKSPACE_LOG : namedChannel(event);
}

export function admitToChannel(proposal: Proposal, channel: ChannelFacts): Outcome<Change> {
  const { kind } = proposal.event;
  return RULES.get(kind)?.inChannel?.(proposal, channel) ?? unsupportedKind(kind);
}

const NOTHING_HELD: Holdings = {
  find: () => undefined,
  at: () => undefined,
  placeOf: () => undefined,
  countUnder: () => 0,
  countOfKind: () => 0,
};

/** Why a channel that does not exist would refuse an event. Undefined if the event creates it. */
export function refuseBeforeCreation({ event, vouched, log }: RoutedEvent, actor: string): Refusal | undefined {
  const blank = { id: log, state: undefined, holdings: NOTHING_HELD, roleOf: () => undefined, members: () => [] };
  const change = admitToChannel({ event, actor, vouched, now: event.created_at }, blank);
  return isRefusal(change) ? change : undefined;
}

export function admitToWorkspace(proposal: Proposal, workspace: WorkspaceFacts): Outcome<Change> {
  const { kind } = proposal.event;
  return RULES.get(kind)?.inWorkspace?.(proposal, workspace) ?? unsupportedKind(kind);
}
