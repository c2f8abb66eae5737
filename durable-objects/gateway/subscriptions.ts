import { entryKey } from '../../platform/index/merging.ts';
import type { StoredEvents } from '../../platform/object-apis.ts';
import type { NostrEvent } from '../../protocol/event.ts';
import { type Filter, matches, namedChannels } from '../../protocol/filter.ts';
import { type LinkEntry, WORKSPACE_LOG } from '../../protocol/link.ts';
import { passesTo } from '../../protocol/steps.ts';
import type { Source } from './log-link.ts';

interface Delivery {
  log: string;
  seq: number;
  json: string;
  /** As it was last sent. Clients of one make give their subscriptions the same id, and so share it. */
  framed?: { prefix: string; frame: string };
}

/** One `REQ`. It holds live events back until its stored ones are sent, and never sends one twice. */
export class Subscription {
  readonly filters: Filter[];
  readonly reader: string;
  /** Undefined if it ranges over the whole workspace. */
  readonly channels: Set<string> | undefined;
  readonly #send: (frame: string) => void;
  readonly #id: string;
  readonly #prefix: string;
  /** The named channels that its reader is known to be unable to read. */
  readonly shutOutOf = new Set<string>();
  readonly #onRevoked: () => void;
  #revoked = false;
  #held: Delivery[] | undefined = [];
  #reached = new Map<string, number>();

  constructor(send: (frame: string) => void, id: string, filters: Filter[], reader: string, onRevoked: () => void) {
    this.#onRevoked = onRevoked;
    this.filters = filters;
    this.reader = reader;
    this.channels = namedChannels(filters);
    this.#send = send;
    this.#id = id;
    this.#prefix = `["EVENT",${JSON.stringify(id)},`;
  }

  wants(event: NostrEvent, log: string): boolean {
    return this.filters.some((filter) => matches(filter, event, log));
  }

  /** For when all that has arrived so far from these logs is sure to be seen by the stored query. */
  dropHeld(logs: Set<string>): void {
    this.#held = this.#held?.filter(({ log }) => !logs.has(log));
  }

  deliver(delivery: Delivery): void {
    if (this.#held) return void this.#held.push(delivery);
    // A store that gave an event of some log had all the earlier ones too, and a new link may replay what an old one sent.
    if (delivery.seq <= (this.#reached.get(delivery.log) ?? 0)) return;
    if (delivery.log === WORKSPACE_LOG && this.#reached.delete(entryKey(delivery.log, delivery.seq))) return;
    this.#reached.set(delivery.log, delivery.seq);
    const prefix = this.#prefix;
    if (delivery.framed?.prefix !== prefix) delivery.framed = { prefix, frame: `${prefix}${delivery.json}]` };
    this.#send(delivery.framed.frame);
  }

  /** For an event that is not stored, and so is of no use later. */
  pass(json: string): void {
    if (!this.#held) this.#send(`${this.#prefix}${json}]`);
  }

  /** One that is not live yet may still be refused, and that refusal must not reveal that the channel exists. */
  revoke(): void {
    this.#revoked = true;
    if (!this.#held) this.#onRevoked();
  }

  goLive({ lines, reached }: StoredEvents): void {
    for (const json of lines ? lines.split('\n') : []) this.#send(`${this.#prefix}${json}]`);
    this.#send(JSON.stringify(['EOSE', this.#id]));
    const held = this.#held ?? [];
    this.#held = undefined;
    this.#reached = reached;
    for (const delivery of held) this.deliver(delivery);
    if (this.#revoked) this.#onRevoked();
  }
}

/** All the subscriptions of one gateway, by the logs that they listen to. */
export class Subscriptions {
  readonly #byChannel = new Map<string, Set<Subscription>>();
  readonly #everywhere = new Set<Subscription>();

  add(subscription: Subscription): void {
    if (!subscription.channels) this.#everywhere.add(subscription);
    for (const channelId of subscription.channels ?? []) {
      this.#byChannel.getOrInsertComputed(channelId, () => new Set()).add(subscription);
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

  newlyShutOut(source: Source): Subscription[] {
    return [...(this.#byChannel.get(source.log) ?? [])].filter(({ reader, shutOutOf }) => {
      const wasShutOut = shutOutOf.delete(source.log);
      if (source.canRead(reader)) return false;
      shutOutOf.add(source.log);
      return !wasShutOut;
    });
  }

  fanOut(source: Source, entries: LinkEntry[]): void {
    const { log } = source;
    if (!this.wants(log)) return;
    const deliveries = entries.map(({ seq, event, audience }) => ({
      log,
      seq,
      event,
      audience,
      json: JSON.stringify(event),
      framed: undefined,
    }));
    for (const subscription of this.#readersOf(source)) {
      for (const delivery of deliveries) {
        const isForReader = delivery.audience === undefined || delivery.audience === subscription.reader;
        if (isForReader && subscription.wants(delivery.event, log)) subscription.deliver(delivery);
      }
    }
  }

  pass(source: Source, events: NostrEvent[]): void {
    const readers = this.#readersOf(source);
    for (const event of events) {
      const json = JSON.stringify(event);
      for (const subscription of readers) {
        if (passesTo(subscription.reader, event) && subscription.wants(event, source.log)) subscription.pass(json);
      }
    }
  }

  #readersOf(source: Source): Subscription[] {
    return [...(this.#byChannel.get(source.log) ?? []), ...this.#everywhere].filter(({ reader }) =>
      source.canRead(reader),
    );
  }
}
