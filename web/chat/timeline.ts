import { signal } from '@preact/signals';
import { replaceEqualDeep } from '@tanstack/preact-query';
import pLimit from 'p-limit';
import { tagValue } from '../../protocol/event.ts';
import { isMessageKind, Kind } from '../../protocol/kinds.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { LinkEntry } from '../../protocol/link.ts';
import { claimedThread } from '../../protocol/message-events.ts';
import { messageView } from '../../protocol/message-view.ts';
import { untilDecided } from '../../protocol/patience.ts';
import type { MessageView } from '../../protocol/views.ts';
import { myKey } from '../relay/account.ts';
import { attempt, orThrow } from '../relay/calls.ts';
import { nameOf } from '../relay/workspace.ts';
import { announcement } from '../ui/notices.tsx';
import type { LinkListener } from './channel-link.ts';

const PAGE = 40;
/** The most that are held, however far the person scrolls. */
const WINDOW = 3 * PAGE;

interface Held {
  /** Oldest first, with no gap. */
  messages: MessageView[];
  /** Of a thread. */
  root?: MessageView;
  hasOlder: boolean;
  hasNewer: boolean;
}

type Found = Pick<Held, 'messages' | 'root'> & { hasMore: boolean };

/** A window on a channel's top level, or on one thread. Its changes happen one at a time, in order. */
export class Timeline implements LinkListener {
  readonly channelId: string;
  readonly threadId: string | undefined;
  readonly held = signal<Held | undefined>();
  readonly error = signal<Error | null>(null);
  /** Whether the person is at its end, where new messages push old ones out. */
  readonly isFollowing = signal(true);
  readonly #inOrder = pLimit(1);
  readonly #closed = new AbortController();
  #waitingRefresh: Promise<void> | undefined;

  constructor(channelId: string, threadId?: string) {
    this.channelId = channelId;
    this.threadId = threadId;
  }

  close(): void {
    this.#closed.abort();
  }

  has(eventId: string): boolean {
    return this.held.value?.messages.some(({ event_id }) => event_id === eventId) ?? false;
  }

  /** At its end, or around a sequence number. */
  open(at?: number): Promise<void> {
    return this.#change(() => this.#around(at));
  }

  extend(towards: 'older' | 'newer'): Promise<void> | undefined {
    if (this.#inOrder.activeCount > 0) return undefined;
    return this.#change(async (held) => {
      if (!held) return undefined;
      const { messages } = held;
      if (towards === 'newer') {
        const found = await this.#read('oldest', messages.at(-1)?.seq, PAGE);
        return trimmed({ ...held, messages: [...messages, ...found.messages], hasNewer: found.hasMore }, 'newest');
      }
      const found = await this.#read('newest', messages[0]?.seq, PAGE);
      return trimmed({ ...held, messages: [...found.messages, ...messages], hasOlder: found.hasMore }, 'oldest');
    });
  }

  /** Reads the window again. Only the relay knows what an edit, a reaction or one of its own lines comes to. */
  refresh(): Promise<void> {
    this.#waitingRefresh ??= this.#change(async (held) => {
      this.#waitingRefresh = undefined;
      const [first] = held?.messages ?? [];
      if (!held || !first) return this.#around();
      const limit = held.hasNewer ? held.messages.length : LIMITS.pageItems;
      const { hasMore, ...found } = await this.#read('oldest', held.hasOlder ? first.seq - 1 : undefined, limit);
      if (found.messages.length === 0 || (hasMore && this.isFollowing.value)) return this.#around();
      return this.#grown({ ...held, ...found, hasNewer: hasMore });
    });
    return this.#waitingRefresh;
  }

  onLive(seq: number): void {
    void this.#inOrder(() => (this.held.value?.messages.at(-1)?.seq === seq ? undefined : void this.refresh()));
  }

  onEntry({ event, seq }: LinkEntry): void {
    const isMessage = isMessageKind(event.kind);
    const { parent = null, root = parent } = isMessage ? claimedThread(event) : {};
    if (this.threadId && isMessage && root === null) return;
    // The relay alone can say whom it has signed for, and which thread a deep reply is in.
    if (!isMessage || tagValue(event, 'actor') || root !== (this.threadId ?? null)) {
      if (event.kind !== Kind.canvas) void this.refresh();
      return;
    }
    const message = messageView(event, {
      channelId: this.channelId,
      seq,
      actor: event.pubkey,
      parent,
      root,
      depth: root ? 1 : 0,
    });
    if (event.pubkey !== myKey) announcement.value = `${nameOf(event.pubkey)}: ${message.content.slice(0, 200)}`;
    // What comes after this message needs a refresh that comes after it too.
    this.#waitingRefresh = undefined;
    void this.#change(async (held) => {
      if (!held || held.hasNewer || this.has(event.id) || seq < (held.messages[0]?.seq ?? 0)) return undefined;
      return this.#grown({ ...held, messages: [...held.messages, message].sort((one, other) => one.seq - other.seq) });
    });
  }

  #grown(held: Held): Held {
    return trimmed(held, this.isFollowing.value ? 'newest' : 'oldest');
  }

  async #around(at?: number): Promise<Held> {
    const [older, newer] = await Promise.all([
      this.#read('newest', at === undefined ? undefined : at + 1, PAGE),
      at === undefined ? undefined : this.#read('oldest', at, PAGE),
    ]);
    this.isFollowing.value = at === undefined;
    const messages = [...older.messages, ...(newer?.messages ?? [])];
    return { messages, root: older.root, hasOlder: older.hasMore, hasNewer: newer?.hasMore ?? false };
  }

  #change(next: (held: Held | undefined) => Promise<Held | undefined>): Promise<void> {
    return this.#inOrder(async () => {
      if (this.#closed.signal.aborted) return;
      try {
        const held = await next(this.held.value);
        if (!held) return;
        // Those that are unchanged stay the same objects, so that they are not drawn again.
        const old = new Map(this.held.value?.messages.map((message) => [message.event_id, message]));
        this.held.value = {
          ...held,
          messages: held.messages.map((each) => replaceEqualDeep(old.get(each.event_id), each)),
        };
        this.error.value = null;
      } catch (error) {
        this.held.value = undefined;
        this.error.value = error as Error;
      }
    });
  }

  /** With something to show, it waits out a lost connection. */
  async #read(order: 'newest' | 'oldest', seq: number | undefined, limit: number): Promise<Found> {
    const page = { channel_id: this.channelId, order, limit, cursor: seq?.toString() };
    const giveUp = this.held.value ? this.#closed.signal : AbortSignal.abort();
    const { threadId: event_id } = this;
    const found = event_id
      ? orThrow(await untilDecided(() => attempt('get_thread', { ...page, event_id }), giveUp))
      : orThrow(
          await untilDecided(
            () => attempt('get_channel_history', { ...page, top_level: true, with_threads: true }),
            giveUp,
          ),
        );
    const [messages, root] = 'root' in found ? [found.replies, found.root] : [found.messages];
    return {
      messages: order === 'newest' ? messages.toReversed() : messages,
      root,
      hasMore: found.next_cursor !== null,
    };
  }
}

function trimmed(held: Held, keep: 'oldest' | 'newest'): Held {
  if (held.messages.length <= WINDOW) return held;
  return keep === 'oldest'
    ? { ...held, messages: held.messages.slice(0, WINDOW), hasNewer: true }
    : { ...held, messages: held.messages.slice(-WINDOW), hasOlder: true };
}
