import { checkClock, type NostrEvent, parseEvent, tagValues } from '../protocol/event.ts';
import { checkScope, type Identity } from '../protocol/identity.ts';
import { derivedUuid, isUuid } from '../protocol/keys.ts';
import { Kind } from '../protocol/kinds.ts';
import { LIMITS } from '../protocol/limits.ts';
import { WORKSPACE_LOG } from '../protocol/link.ts';
import { isRefusal, type Outcome, type Refusal, refuse, unknownChannel } from '../protocol/refusal.ts';
import { checkSignature } from '../protocol/signature.ts';
import type { Change, ChannelFacts, ChannelRule, Proposal, WorkspaceRule } from './admission.ts';
import { createChannel } from './rules/create-channel.ts';
import { addMembers, joinChannel } from './rules/membership.ts';
import { postMessage } from './rules/message.ts';
import { setProfile } from './rules/profile.ts';

/** Every kind that a client may publish. All others are the relay's own, or unknown. */
export const RULES: ReadonlyMap<number, ChannelRule | WorkspaceRule> = new Map<number, ChannelRule | WorkspaceRule>([
  [Kind.profile, setProfile],
  [Kind.message, postMessage],
  [Kind.richMessage, postMessage],
  [Kind.addMember, addMembers],
  [Kind.createChannel, createChannel],
  [Kind.joinChannel, joinChannel],
]);

function unsupportedKind(kind: number): Refusal {
  const hint = `Use one of the kinds ${[...RULES.keys()].join(', ')}`;
  return refuse('unsupported_kind', `this relay does not accept events of kind ${kind}`, hint);
}

function channelOf(event: NostrEvent): Outcome<string> {
  const [id, ...others] = tagValues(event, 'h');
  const creates = event.kind === Kind.createChannel;
  if (id === undefined && creates) return derivedUuid('channel', event.id);
  if (id === undefined || others.length > 0) {
    return refuse('invalid_input', 'the event needs exactly one h tag', "Put the channel's id in it");
  }
  if (isUuid(id)) return id;
  if (!creates) return unknownChannel(id);
  return refuse('invalid_input', "a channel's id must be a lower-case UUID", 'Put one in the h tag, or leave it out');
}

export interface RoutedEvent {
  event: NostrEvent;
  /** The log that decides on the event: a channel's id, or the workspace's name. */
  log: string;
}

export function route(event: NostrEvent, caller: Identity): Outcome<RoutedEvent> {
  const rule = RULES.get(event.kind);
  if (!rule) return unsupportedKind(event.kind);
  const log = checkScope(caller, rule.scope) ?? (rule.home === 'workspace' ? WORKSPACE_LOG : channelOf(event));
  return isRefusal(log) ? log : { event, log };
}

function checkAuthor(event: NostrEvent, caller: Identity): Refusal | undefined {
  if (event.pubkey === caller.pubkey) return undefined;
  return refuse('forbidden', "the event's pubkey is not the key that you authenticated with", 'Sign it with that key');
}

/** Everything that can be checked about an event from outside without its log. The signature is dearest, so last. */
export function verifyAndRoute(value: unknown, caller: Identity, now: number): Outcome<RoutedEvent> {
  const event = parseEvent(value);
  if (isRefusal(event)) return event;
  const routed = checkAuthor(event, caller) ?? checkClock(event, now, LIMITS.eventClockSeconds) ?? route(event, caller);
  return isRefusal(routed) ? routed : (checkSignature(event) ?? routed);
}

export function admitToChannel(proposal: Proposal, channel: ChannelFacts): Outcome<Change> {
  const rule = RULES.get(proposal.event.kind);
  return rule?.home === 'channel' ? rule.admit(proposal, channel) : unsupportedKind(proposal.event.kind);
}

export function checkForWorkspace(proposal: Proposal): Refusal | undefined {
  const rule = RULES.get(proposal.event.kind);
  return rule?.home === 'workspace' ? rule.check(proposal) : unsupportedKind(proposal.event.kind);
}
