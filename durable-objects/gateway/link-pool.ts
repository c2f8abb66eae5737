import type { Objects } from '../../platform/objects.ts';
import { backoffMs } from '../../protocol/backoff.ts';
import type { NostrEvent } from '../../protocol/event.ts';
import { CloseCode, type LinkEntry, WORKSPACE_LOG } from '../../protocol/link.ts';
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
  readonly #active = new Set<string>();
  readonly #channelListener: LinkListener;

  constructor(objects: Objects, listener: PoolListener) {
    this.#objects = objects;
    this.#listener = listener;
    this.#channelListener = {
      onEntries: (link, entries) => listener.onEntries(link, entries),
      onOther: (link, frame) => {
        if (frame.type === 'passing') listener.onPassing(link, frame.events);
        else if (frame.type === 'readers') listener.onReaders(link);
      },
      onClose: (link, code) => this.#channelClosed(link, code),
    };
    this.workspace = new LogLink(objects, WORKSPACE_LOG, undefined, {
      onEntries: (link, entries) => {
        for (const pubkey of entries.flatMap(({ event }) => revokedBy(event))) listener.onRevoked(pubkey);
        listener.onEntries(link, entries);
      },
      onOther: (link, frame) => {
        if (frame.type === 'passing') listener.onPassing(link, frame.events);
        else if (frame.type === 'relayed') listener.onPassing(sourceOf(frame), frame.events);
        else if (frame.type === 'idle') this.#active.delete(frame.channel);
        else if (frame.type === 'active')
          for (const [channelId, after] of frame.channels) this.#activated(channelId, after);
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
    for (const channelId of channelIds ?? this.#active)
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

  #activated(channelId: string, after: number): void {
    this.#active.add(channelId);
    if (this.#listener.wants(channelId)) this.#link(channelId, after);
  }

  #link(channelId: string, after: number | undefined): void {
    if (this.#channels.has(channelId)) return;
    const link = new LogLink(this.#objects, channelId, after, this.#channelListener);
    this.#channels.set(channelId, link);
    void link.dial();
  }

  #channelClosed(link: LogLink, code: number | undefined): void {
    // The announcement of a new event can overtake the idle close, so an active channel is dialled again.
    const isOver = code === CloseCode.idle && !this.#active.has(link.log);
    if (isOver || !this.#listener.wants(link.log)) {
      this.#channels.delete(link.log);
      link.abandon();
    } else {
      setTimeout(() => void link.dial(), link.failures === 0 ? 0 : backoffMs(link.failures, 50, 10_000));
    }
  }
}
