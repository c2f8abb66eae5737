import { type Attachment, imetaTag } from './attachments.ts';
import { draftInChannel, keyTags } from './channel-events.ts';
import { type Draft, tagValue, tagValues } from './event.ts';
import { Kind } from './kinds.ts';
import { nonceTag } from './nonce.ts';

export interface ReplyTarget {
  parent: string;
  root: string;
}

export interface MessageParts {
  channelId: string;
  content: string;
  kind?: number;
  mentions?: string[];
  attachments?: Attachment[];
  replyTo?: ReplyTarget;
  /** Lists a reply among the channel's top-level messages too. */
  broadcast?: boolean;
  idempotencyKey?: string;
}

export function replyTags({ parent, root }: ReplyTarget): string[][] {
  const parentTag = ['e', parent, '', 'reply'];
  return root === parent ? [parentTag] : [['e', root, '', 'root'], parentTag];
}

export function draftMessage(parts: MessageParts): Draft {
  const tags = [
    ['h', parts.channelId],
    ...(parts.replyTo ? replyTags(parts.replyTo) : []),
    ...keyTags(parts.mentions ?? []),
    ...(parts.attachments ?? []).map(imetaTag),
    ...(parts.replyTo && parts.broadcast ? [['broadcast', '1']] : []),
    nonceTag(parts.idempotencyKey),
  ];
  return { kind: parts.kind ?? Kind.message, tags, content: parts.content };
}

/** What an event says about its thread. NIP-10 clients mark a direct reply with `root` alone. */
export function claimedThread(event: Draft): { parent?: string; root?: string } {
  const marked = (marker: string): string | undefined =>
    event.tags.find((tag) => tag[0] === 'e' && tag[3] === marker)?.[1];
  const root = marked('root');
  return { parent: marked('reply') ?? root, root };
}

/** The event that a reaction, vote, pin, edit or deletion is about. NIP-25 puts it last. */
export function targetOf(event: Draft): string | undefined {
  return event.tags.findLast(([name]) => name === 'e')?.[1];
}

export function draftAbout(kind: number, channelId: string, eventId: string, content = ''): Draft {
  return draftInChannel(kind, channelId, [['e', eventId]], content);
}

export function draftEdit(channelId: string, eventId: string, content: string, mentions: string[]): Draft {
  return draftInChannel(Kind.edit, channelId, [['e', eventId], ...keyTags(mentions), ['mentions', 'all']], content);
}

/** Other clients' edits carry text alone, so an edit takes mentions away only if it says that it lists them all. */
export function currentMentions(message: Draft, edit: Draft | undefined): string[] {
  if (!edit) return tagValues(message, 'p');
  return tagValues(tagValue(edit, 'mentions') === 'all' ? edit : { tags: [...message.tags, ...edit.tags] }, 'p');
}

/** Keyboards differ on whether a heart carries the selector that asks for colour. */
export function emojiKey(emoji: string): string {
  return emoji.trim().normalize('NFC').replaceAll('\uFE0F', '') || '+';
}

export const VOTES = { up: '+', down: '-', none: '0' } as const;

export function draftReadMarker(channelId: string, seq: number): Draft {
  return { kind: Kind.readMarker, tags: [['d', channelId], nonceTag()], content: String(seq) };
}
