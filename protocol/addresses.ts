import { isAddressableKind, isReplaceableKind } from 'nostr-tools/kinds';
import { type Draft, tagValue } from './event.ts';
import { emojiKey } from './message-events.ts';

/**
 * A log holds one event at each address: a new one takes the old one's place.
 * What is attached to a message lives under the message's id, and goes when the message goes.
 */
export const Address = {
  under: (messageId: string): string => `${messageId}:`,
  edit: (messageId: string): string => `${messageId}:edit`,
  pin: (messageId: string): string => `${messageId}:pin`,
  vote: (messageId: string, actor: string): string => `${messageId}:vote:${actor}`,
  reactions: (messageId: string): string => `${messageId}:reaction:`,
  reaction: (messageId: string, actor: string, emoji: string): string =>
    `${Address.reactions(messageId)}${actor}:${emojiKey(emoji)}`,
  /** The relay's one line about an ask: first its status, and then its ending. */
  askLine: (messageId: string, agent: string): string => `${messageId}:ask:${agent}`,
  approval: (token: string): string => `approval:${token}`,
  /** The line about one of a chain's stops. */
  chain: (root: string, stop: number): string => `${Address.chains}${root}:${stop}`,
  chains: 'chain:',
  notice: (topic: string): string => `notice:${topic}`,
  workflow: (id: string): string => `workflow:${id}`,
  canvas: (channelId: string): string => `canvas:${channelId}`,
  /** The record of what retention last erased. */
  expiry: (channelId: string): string => `expiry:${channelId}`,
  readMarker: (actor: string, channelId: string): string => `read:${actor}:${channelId}`,
  mute: (actor: string, topic: string): string => `mute:${actor}:${topic}`,
  /** The channel that a read marker or a mute is about. */
  channelOfPersonal: (address: string): string | undefined => /^(?:read|mute):\w+:([^:]+)/.exec(address)?.[1],
  pushSubscription: (actor: string, device: string): string => `${Address.pushSubscriptions}${actor}:${device}`,
  pushSubscriptions: 'push:',
  coordinate: (kind: number, actor: string, name = ''): string => `${kind}:${actor}:${name}`,
};

/** NIP-01's coordinate of an event that later-dated ones replace. */
export function coordinateOf(event: Draft, actor: string): string | undefined {
  if (isReplaceableKind(event.kind)) return Address.coordinate(event.kind, actor);
  return isAddressableKind(event.kind) ? Address.coordinate(event.kind, actor, tagValue(event, 'd')) : undefined;
}
