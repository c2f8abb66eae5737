import type { StoredEvents } from '../../platform/object-apis.ts';
import { type Filter, matches, namedChannels } from '../../protocol/filter.ts';
import type { LinkEntry } from '../../protocol/link.ts';
import { send } from '../shared/sockets.ts';
import type { LogLink } from './log-link.ts';

interface Delivery {
  log: string;
  seq: number;
  json: string;
}

/** One `REQ`. It holds live events back until its stored ones are sent, and never sends one twice. */
export class Subscription {
  readonly filters: Filter[];
  readonly reader: string;
  /** Undefined if it ranges over the whole workspace. */
  readonly channels: Set<string> | undefined;
  readonly #socket: WebSocket;
  readonly #id: string;
  readonly #prefix: string;
  #held: Delivery[] | undefined = [];
  #reached = new Map<string, number>();

  constructor(socket: WebSocket, id: string, filters: Filter[], reader: string) {
    this.filters = filters;
    this.reader = reader;
    this.channels = namedChannels(filters);
    this.#socket = socket;
    this.#id = id;
    this.#prefix = `["EVENT",${JSON.stringify(id)},`;
  }

  /** For when all that has arrived so far from these logs is sure to be seen by the stored query. */
  dropHeld(logs: Set<string>): void {
    this.#held = this.#held?.filter(({ log }) => !logs.has(log));
  }

  deliver(delivery: Delivery): void {
    if (this.#held) return void this.#held.push(delivery);
    // A store that gave an event of some log had all the earlier ones too, and a new link may replay what an old one sent.
    if (delivery.seq <= (this.#reached.get(delivery.log) ?? 0)) return;
    this.#reached.set(delivery.log, delivery.seq);
    send(this.#socket, `${this.#prefix}${delivery.json}]`);
  }

  goLive({ lines, reached }: StoredEvents): void {
    for (const json of lines ? lines.split('\n') : []) send(this.#socket, `${this.#prefix}${json}]`);
    send(this.#socket, JSON.stringify(['EOSE', this.#id]));
    const held = this.#held ?? [];
    this.#held = undefined;
    this.#reached = reached;
    for (const delivery of held) this.deliver(delivery);
  }
}

/** All the subscriptions of one gateway, by the logs that they listen to. */
export class Subscriptions {
  readonly #byChannel = new Map<string, Set<Subscription>>();
  readonly #everywhere = new Set<Subscription>();

  add(subscription: Subscription): void {
    if (!subscription.channels) this.#everywhere.add(subscription);
    for (const channelId of subscription.channels ?? []) {
      this.#byChannel.set(channelId, (this.#byChannel.get(channelId) ?? new Set()).add(subscription));
    }
  }

  remove(subscription: Subscription): void {
    this.#everywhere.delete(subscription);
    for (const channelId of subscription.channels ?? []) {
      const listening = this.#byChannel.get(channelId);
      listening?.delete(subscription);
      if (listening?.size === 0) this.#byChannel.delete(channelId);
    }
  }

  wants(channelId: string): boolean {
    return this.#everywhere.size > 0 || this.#byChannel.has(channelId);
  }

  fanOut(link: LogLink, entries: LinkEntry[]): void {
    const { log } = link;
    if (!this.wants(log)) return;
    const deliveries = entries.map(({ seq, event, audience }) => ({
      log,
      seq,
      event,
      audience,
      json: JSON.stringify(event),
    }));
    for (const subscription of [...(this.#byChannel.get(log) ?? []), ...this.#everywhere]) {
      const { reader, filters } = subscription;
      if (!link.canRead(reader)) continue;
      for (const delivery of deliveries) {
        const isForReader = delivery.audience === undefined || delivery.audience === reader;
        if (isForReader && filters.some((filter) => matches(filter, delivery.event, log)))
          subscription.deliver(delivery);
      }
    }
  }
}
