import { signal } from '@preact/signals';
import type { Signer } from '../../client/relay.ts';
import { Kind } from '../../protocol/kinds.ts';
import { untilDecided } from '../../protocol/patience.ts';
import { isRefusal } from '../../protocol/refusal.ts';
import { mine } from '../relay/account.ts';
import { attempt, Refused, session } from '../relay/calls.ts';
import { load, namesUnder, save } from '../relay/stored.ts';
import { channelOf } from '../relay/workspace.ts';
import type { Draft } from './drafts.ts';
import type { Timeline } from './timeline.ts';

/** A message that the relay has not acknowledged. Each is stored by itself, so that two tabs lose none. */
export interface Pending extends Draft {
  /** Its idempotency key, so that it is stored once however often it is sent. */
  key: string;
  at: number;
  channelId: string;
  threadId?: string;
  isBroadcast?: boolean;
  /** Besides those in its text. */
  mentions: string[];
  kind?: typeof Kind.forumPost | typeof Kind.forumComment;
  /** Of each event that it has been signed as. Any of them may be the one that is stored. */
  eventIds: string[];
  /** Why it was refused. */
  problem?: string;
}

const PREFIX = mine('outbox:');
const NEVER = new AbortController().signal;

const loadAll = (): Pending[] =>
  namesUnder(PREFIX)
    .map((name) => load(name) as Pending)
    .sort((one, other) => one.at - other.at);

export const pending = signal(loadAll());
export const openTimelines = new Set<Timeline>();

addEventListener('storage', ({ key }) => {
  // The tab that wrote it may close before it is sent.
  if (key?.startsWith(PREFIX)) void sendPending();
});

function store(key: string, message: Pending | undefined): void {
  save(PREFIX + key, message);
  pending.value = loadAll();
}

function update(key: string, change: (message: Pending) => Partial<Pending>): void {
  const message = load<Pending>(PREFIX + key);
  if (message) store(key, { ...message, ...change(message) });
}

export const discard = ({ key }: Pending): void => store(key, undefined);

async function deliver(message: Pending): Promise<void> {
  const { key, channelId, threadId, isBroadcast, text, files, kind, mentions } = message;
  const signer: Signer = {
    pubkey: session.signer.pubkey,
    async sign(draft) {
      const event = await session.signer.sign(draft);
      if (!isRefusal(event)) update(key, ({ eventIds }) => ({ eventIds: [...new Set([...eventIds, event.id])] }));
      return event;
    },
  };
  const input = {
    channel_id: channelId,
    content: text,
    mentions,
    kind,
    parent_event_id: threadId,
    broadcast_to_channel: isBroadcast,
    attachments: files.map(({ sha256 }) => sha256),
    idempotency_key: key,
  };
  const receipt = await untilDecided(() => attempt('send_message', input, { signer }), NEVER);
  // Its key is taken: an earlier try was stored, before a handle in it came to name someone.
  if (isRefusal(receipt) && receipt.refused === 'conflict') return discard(message);
  if (isRefusal(receipt)) return update(key, () => ({ problem: new Refused(receipt).message }));
  // So that it does not vanish for a moment, if the receipt has overtaken the link.
  const lacking = [...openTimelines].filter(
    (each) => each.channelId === channelId && each.threadId === threadId && !each.has(receipt.event_id),
  );
  await Promise.all(lacking.map((timeline) => timeline.refresh()));
  discard(message);
}

/** One at a time across all tabs, to keep their order. */
export async function sendPending(): Promise<void> {
  pending.value = loadAll();
  const next = (): Pending | undefined => loadAll().find(({ problem }) => !problem);
  await navigator.locks.request(PREFIX, async () => {
    for (let message = next(); message; message = next()) await deliver(message);
  });
}

export function send(message: Omit<Pending, 'key' | 'at' | 'eventIds'>): void {
  const [key, at] = [crypto.randomUUID(), Math.max(Date.now(), (pending.value.at(-1)?.at ?? 0) + 1)];
  const forumKind = message.threadId ? Kind.forumComment : Kind.forumPost;
  const kind = channelOf(message.channelId)?.channel_type === 'forum' ? forumKind : undefined;
  store(key, { ...message, kind, key, at, eventIds: [] });
  void sendPending();
}

export function sendAgain({ key }: Pending): void {
  update(key, () => ({ problem: undefined }));
  void sendPending();
}
