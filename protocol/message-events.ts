import type { Draft } from './event.ts';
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
    ...[...new Set(parts.mentions)].map((pubkey) => ['p', pubkey]),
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
