import { type Signal, signal } from '@preact/signals';
import { followChannel } from '../../client/follow-channel.ts';
import { type NostrEvent, tagValues } from '../../protocol/event.ts';
import { isMessageKind, Kind } from '../../protocol/kinds.ts';
import type { LinkEntry } from '../../protocol/link.ts';
import { claimedThread } from '../../protocol/message-events.ts';
import type { Activity } from '../../protocol/steps.ts';
import type { MessageView } from '../../protocol/views.ts';
import { myKey } from '../relay/account.ts';
import { session } from '../relay/calls.ts';
import { actorOf } from '../relay/workspace.ts';
import { type LiveTurn, withActivity } from './live-turn.ts';

const TYPING_MS = 6000;
const TURNS_KEPT = 50;
const HEARD_KEPT = 200;

export interface LinkListener {
  onEntry(entry: LinkEntry): void;
  /** What was read before now may lack events up to `seq`. */
  onLive(seq: number): void;
}

export type Reply = Pick<MessageView, 'seq' | 'root_event_id' | 'pubkey'>;

/** The open channel's link, which resumes by sequence number, and what passes on it without being stored. */
export class ChannelLink {
  readonly channelId: string;
  readonly listeners = new Set<LinkListener>();
  readonly typing = signal<string[]>([]);
  /** The latest event that the person may not have read. */
  readonly newsSeq = signal(0);
  /** Others' latest messages, which lists and counts may not show yet. */
  heard: (Reply & { isForMe: boolean })[] = [];
  /** How far each thread has been seen, by its root. */
  readonly threadsSeen = signal<Record<string, number>>({});
  readonly #turns = new Map<string, Signal<LiveTurn | undefined>>();
  readonly #typingEnds = new Map<string, ReturnType<typeof setTimeout>>();

  constructor(channelId: string) {
    this.channelId = channelId;
  }

  async follow(stop: AbortSignal): Promise<void> {
    await session.ready();
    await followChannel(session.relay, {
      channelId: this.channelId,
      signal: stop,
      onEntry: (entry) => this.#take(entry),
      onPassing: (event) => this.#pass(event),
      onLive: (seq) => {
        this.newsSeq.value ||= seq;
        for (const listener of this.listeners) listener.onLive(seq);
      },
    });
  }

  turnOf(runId: string): Signal<LiveTurn | undefined> {
    const turn = this.#turns.get(runId) ?? signal<LiveTurn | undefined>();
    this.#turns.delete(runId);
    this.#turns.set(runId, turn);
    if (this.#turns.size > TURNS_KEPT) this.#turns.delete(this.#turns.keys().next().value as string);
    return turn;
  }

  #take(entry: LinkEntry): void {
    const { event, seq } = entry;
    const { parent, root = parent } = claimedThread(event);
    if (event.pubkey !== myKey && isMessageKind(event.kind)) {
      const isForMe = tagValues(event, 'p').includes(myKey);
      this.heard = [
        ...this.heard.slice(-HEARD_KEPT),
        { seq, root_event_id: root ?? null, pubkey: actorOf(event), isForMe },
      ];
    }
    if (isMessageKind(event.kind)) this.#setTyping(actorOf(event), false);
    if (event.pubkey !== myKey && (isMessageKind(event.kind) || event.kind === Kind.systemLine))
      this.newsSeq.value = seq;
    for (const listener of this.listeners) listener.onEntry(entry);
  }

  #pass(event: NostrEvent): void {
    if (event.kind === Kind.typing) this.#setTyping(actorOf(event), true);
    if (event.kind !== Kind.activity && event.kind !== Kind.activityDetails) return;
    const activity = JSON.parse(event.content) as Activity;
    const turn = this.turnOf(activity.run_id);
    turn.value = withActivity(turn.value, activity);
  }

  #setTyping(pubkey: string, isTyping: boolean): void {
    if (pubkey === myKey) return;
    clearTimeout(this.#typingEnds.get(pubkey));
    if (isTyping)
      this.#typingEnds.set(
        pubkey,
        setTimeout(() => this.#setTyping(pubkey, false), TYPING_MS),
      );
    else if (!this.#typingEnds.delete(pubkey)) return;
    this.typing.value = [...this.#typingEnds.keys()];
  }
}
