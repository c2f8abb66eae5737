import type { Objects } from '../../platform/objects.ts';
import { backoffMs } from '../../protocol/backoff.ts';
import type { NostrEvent } from '../../protocol/event.ts';
import { type Active, type LinkEntry, WORKSPACE_LOG } from '../../protocol/link.ts';
import { revokedBy } from '../../protocol/relay-events.ts';
import { type LinkListener, LogLink, type Source, sourceOf } from './log-link.ts';

export interface PoolListener {
  wants(channelId: string): boolean;
  onEntries(link: LogLink, entries: LinkEntry[]): void;
  onPassing(source: Source, events: NostrEvent[]): void;
  onReaders(link: LogLink): void;
  onRevoked(pubkey: string): void;
  onWorkspaceLost(): void;
}

/** The link to the workspace, and one to each active channel that some subscription has wanted. */
export class LinkPool {
  readonly workspace: LogLink;
  readonly #objects: Objects;
  readonly #listener: PoolListener;
  readonly #channels = new Map<string, LogLink>();
  /** Until when each is. */
  readonly #active = new Map<string, number>();
  readonly #channelListener: LinkListener;
  #nextExpiry = Number.POSITIVE_INFINITY;

  constructor(objects: Objects, listener: PoolListener) {
    this.#objects = objects;
    this.#listener = listener;
    this.#channelListener = {
      onEntries: (link, entries) => listener.onEntries(link, entries),
      onOther: (link, frame) => {
        if (frame.type === 'passing') listener.onPassing(link, frame.events);
        else if (frame.type === 'readers') listener.onReaders(link);
      },
      onClose: (link) => this.#channelClosed(link),
    };
    this.workspace = new LogLink(objects, WORKSPACE_LOG, undefined, {
      onEntries: (link, entries) => {
        for (const pubkey of entries.flatMap(({ event }) => revokedBy(event))) listener.onRevoked(pubkey);
        listener.onEntries(link, entries);
      },
      onOther: (link, frame) => {
        if (frame.type === 'passing') listener.onPassing(link, frame.events);
        else if (frame.type === 'relayed') listener.onPassing(sourceOf(frame), frame.events);
        else if (frame.type === 'active') this.#activated(frame.channels, frame.after);
      },
      onClose: () => listener.onWorkspaceLost(),
    });
    void this.workspace.dial();
  }

  /**
   * Links to those of the channels that are active, or with none named to all, and waits until the links are live.
   * An idle channel needs no link, because its next event is announced.
   */
  async follow(channelIds: Set<string> | undefined): Promise<LogLink[]> {
    for (const channelId of channelIds ?? this.#active.keys())
      if (this.#active.has(channelId)) this.#link(channelId, undefined);
    const links = channelIds
      ? [...channelIds].flatMap((channelId) => this.#channels.get(channelId) ?? [])
      : [this.workspace, ...this.#channels.values()];
    const live = await Promise.all(links.map((link) => link.live));
    if (live.includes(false)) throw new Error('a link could not be opened');
    return links;
  }

  /** Fan-out runs ahead of the index. This waits until the index holds all that these links have delivered. */
  async awaitIndexed(links: LogLink[] = [this.workspace, ...this.#channels.values()]): Promise<void> {
    const ahead = links.filter(({ seq = 0, indexedSeq }) => seq > indexedSeq);
    await Promise.all(ahead.map(({ log }) => this.#objects.log(log, (stub) => stub.awaitIndexed())));
  }

  close(): void {
    for (const link of [this.workspace, ...this.#channels.values()]) link.abandon();
  }

  #activated(channels: Active[], after: number | undefined): void {
    for (const { id, active_until } of channels) {
      this.#active.set(id, active_until);
      this.#nextExpiry = Math.min(this.#nextExpiry, active_until);
      if (this.#listener.wants(id)) this.#link(id, after);
    }
    if (this.#nextExpiry <= Date.now()) this.#dropIdle();
  }

  #dropIdle(): void {
    this.#nextExpiry = Number.POSITIVE_INFINITY;
    for (const [channelId, until] of this.#active) {
      const link = this.#channels.get(channelId);
      // A link that is being dialled again may have events to catch up on.
      if (until > Date.now() || link?.failures) {
        this.#nextExpiry = Math.min(this.#nextExpiry, until);
      } else {
        this.#active.delete(channelId);
        if (link) this.#drop(link);
      }
    }
  }

  #link(channelId: string, after: number | undefined): void {
    if (this.#channels.has(channelId)) return;
    const link = new LogLink(this.#objects, channelId, after, this.#channelListener);
    this.#channels.set(channelId, link);
    void link.dial();
  }

  #drop(link: LogLink): void {
    this.#channels.delete(link.log);
    link.abandon();
  }

  #channelClosed(link: LogLink): void {
    if (!this.#listener.wants(link.log)) this.#drop(link);
    else setTimeout(() => void link.dial(), link.failures === 0 ? 0 : backoffMs(link.failures, 50, 10_000));
  }
}
