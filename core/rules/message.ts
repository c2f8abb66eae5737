import { z } from 'zod';
import { Address } from '../../protocol/addresses.ts';
import { attachmentsOf } from '../../protocol/attachments.ts';
import { hex64Schema, type NostrEvent, tagValue, tagValues } from '../../protocol/event.ts';
import { isMessageKind, Kind } from '../../protocol/kinds.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { claimedThread, targetOf } from '../../protocol/message-events.ts';
import { isRefusal, type Outcome, parseWith, type Refusal, refuse, unknownMessage } from '../../protocol/refusal.ts';
import { type ChannelFacts, type Held, inActiveChannel, type ThreadPlace } from '../admission.ts';

const TOP_LEVEL: ThreadPlace = { parent: null, root: null, depth: 0 };
const mentionsSchema = z.array(hex64Schema).max(LIMITS.mentionsPerMessage);

export const NO_TARGET = refuse('invalid_input', 'the event needs an e tag', 'Put the id of its message in it');

/** The message that an event is about. */
export function targetMessage(event: NostrEvent, channel: ChannelFacts): Outcome<Held> {
  const target = targetOf(event);
  if (target === undefined) return NO_TARGET;
  const message = channel.holdings.find(target);
  return message && isMessageKind(message.kind) ? message : unknownMessage(target);
}

/** The place of a reply to `parent`. A thread at the depth limit takes its further replies at the root. */
export function replyTarget(parent: string, place: ThreadPlace): { parent: string; root: string } {
  const root = place.root ?? parent;
  return { parent: place.depth < LIMITS.threadDepth ? parent : root, root };
}

function placeInThread(event: NostrEvent, channel: ChannelFacts): Outcome<ThreadPlace> {
  const claimed = claimedThread(event);
  if (claimed.parent === undefined) return TOP_LEVEL;
  const parent = channel.holdings.placeOf(claimed.parent);
  if (!parent) return unknownMessage(claimed.parent);
  const root = parent.root ?? claimed.parent;
  if (claimed.root !== undefined && claimed.root !== root) {
    return refuse('invalid_input', "the root tag does not name the parent's thread", `Use ${root} as the root`);
  }
  if (parent.depth >= LIMITS.threadDepth) {
    return refuse('too_large', `a thread is at most ${LIMITS.threadDepth} replies deep`, 'Reply to its root');
  }
  return { parent: claimed.parent, root, depth: parent.depth + 1 };
}

function checkParts(event: NostrEvent): Refusal | undefined {
  if (event.kind === Kind.diff && !(tagValue(event, 'repo') && tagValue(event, 'commit'))) {
    return refuse('invalid_input', 'a diff needs a repo tag and a commit tag', 'Add them, or post it as a message');
  }
  if (attachmentsOf(event).length <= LIMITS.filesPerMessage) return undefined;
  return refuse('too_large', `a message carries at most ${LIMITS.filesPerMessage} files`, 'Send several messages');
}

const mentionsOf = (event: NostrEvent): Outcome<string[]> =>
  parseWith(mentionsSchema, tagValues(event, 'p'), 'mentions');

export const postMessage = inActiveChannel('messages:write', ({ event }, channel) => {
  const pubkeys = checkParts(event) ?? mentionsOf(event);
  if (isRefusal(pubkeys)) return pubkeys;
  const place = placeInThread(event, channel);
  if (isRefusal(place)) return place;
  return {
    message: { ...place, topLevel: place.depth === 0 || tagValue(event, 'broadcast') === '1' },
    mentions: { pubkeys, messageId: event.id },
  };
});

export const editMessage = inActiveChannel('messages:write', ({ event, actor }, channel) => {
  const message = targetMessage(event, channel);
  if (isRefusal(message)) return message;
  if (message.actor !== actor) return refuse('forbidden', 'only its author can edit a message', 'Reply to it instead');
  const pubkeys = mentionsOf(event);
  if (isRefusal(pubkeys)) return pubkeys;
  return { address: Address.edit(message.id), mentions: { pubkeys, messageId: message.id } };
});

export const signalTyping = inActiveChannel('messages:write', () => ({}));

/** With a `base` tag, it replaces only the revision that its author saw. */
export const setCanvas = inActiveChannel('channels:write', ({ event }, channel) => {
  const address = Address.canvas(channel.id);
  const base = tagValue(event, 'base');
  const revision = String(channel.holdings.at(address)?.seq ?? 0);
  if (base === undefined || base === revision) return { address };
  const hint = 'Read it again with get_canvas, and make your change to that';
  return refuse('conflict', `the canvas has changed: it is now at revision ${revision}`, hint);
});
