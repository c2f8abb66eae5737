import type { Env } from '../../platform/env.ts';
import { logFault } from '../../platform/log.ts';
import type { StoredEvents } from '../../platform/object-apis.ts';
import { Objects } from '../../platform/objects.ts';
import { settingsOf } from '../../platform/settings.ts';
import { readSearches, storeOf } from '../../platform/stored-events.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { CloseCode } from '../../protocol/link.ts';
import { isRefusal, type Outcome } from '../../protocol/refusal.ts';
import { Backlog } from './backlog.ts';
import { LinkPool } from './link-pool.ts';
import type { LogLink } from './log-link.ts';
import type { Presences } from './presences.ts';
import { type Pending, publisher } from './publisher.ts';
import { type Subscription, Subscriptions } from './subscriptions.ts';

interface Client {
  readonly pubkey: string | undefined;
  readonly isPerson: boolean;
  unread(): number;
  end(code: number, reason: string): void;
}

/** What a gateway's clients share. It lives from the first of them to the last, or until the workspace link breaks. */
export class Hub {
  readonly env: Env;
  readonly subscriptions = new Subscriptions();
  readonly backlog = Backlog.ofGateway();
  readonly publish: (pending: Pending) => void;
  readonly pool: LinkPool;
  readonly objects: Objects;
  readonly presences: Presences;
  readonly #clients = new Set<Client>();
  #closed = false;

  constructor(env: Env, presences: Presences) {
    this.presences = presences;
    this.env = env;
    this.objects = new Objects(env);
    this.publish = publisher(env, this.objects);
    this.pool = new LinkPool(this.objects, {
      wants: (channelId) => this.subscriptions.wants(channelId),
      onEntries: (link, entries) => this.subscriptions.fanOut(link, entries),
      onPassing: (source, events) => this.subscriptions.pass(source, events),
      onReaders: (link) => void this.#closeShutOut(link).catch((error) => logFault('closing subscriptions', error)),
      onRevoked: (pubkey) => {
        for (const client of this.#clients)
          if (client.pubkey === pubkey) client.end(CloseCode.revoked, 'credential revoked');
      },
      // Without that link, a revocation or an announcement could pass unseen.
      onWorkspaceLost: () => this.#close(),
    });
  }

  get closed(): boolean {
    return this.#closed;
  }

  join(client: Client): void {
    this.#clients.add(client);
  }

  /** For a page that may stay unread. Only a large one is worth asking every client. */
  hasRoomFor(bytes: number): boolean {
    if (bytes <= LIMITS.stalledBytes) return true;
    return (
      bytes + Math.sumPrecise(Array.from(this.#clients, (client) => client.unread())) <= LIMITS.gatewayBytesInFlight
    );
  }

  leave(client: Client): void {
    this.#clients.delete(client);
    this.#noteAbsence(client);
    // Outgoing links keep an object awake, and billed.
    if (this.#clients.size === 0) this.#close();
  }

  /**
   * The subscription holds live events back first, so that none falls between them and the stored ones:
   * whatever its links have delivered before the read is in the store, and whatever comes later is held.
   */
  async subscribe(subscription: Subscription): Promise<Outcome<StoredEvents>> {
    const { filters, reader, channels } = subscription;
    this.subscriptions.add(subscription);
    await readSearches(this.env, filters, reader);
    const links = await this.pool.follow(channels);
    subscription.dropHeld(new Set(links.map(({ log }) => log)));
    const store = storeOf(this.objects, filters);
    if (store.isIndex) await this.pool.awaitIndexed(links);
    return store.read((stub) => stub.query(filters, reader));
  }

  /** Another gateway may hold a person's status, and the latest note of all counts. A socket there says it again within a minute. */
  #noteAbsence({ pubkey, isPerson }: Client): void {
    const mayBeElsewhere = isPerson && settingsOf(this.env).gateways > 1;
    if (pubkey === undefined || !(mayBeElsewhere || this.presences.of([pubkey]).length > 0)) return;
    if (this.#clients.values().some((other) => other.pubkey === pubkey)) return;
    if (mayBeElsewhere) this.presences.note(pubkey, 'offline');
    else this.presences.forget(pubkey);
  }

  /** The link has stopped their events already. This tells those who are left with nothing to listen to. */
  async #closeShutOut(link: LogLink): Promise<void> {
    const shutOut = this.subscriptions.newlyShutOut(link);
    if (shutOut.length === 0) return;
    // So that the notice of removal comes first.
    await this.objects.channel(link.log, (channel) => channel.awaitFollowers());
    await this.pool.workspace.reached(await this.objects.workspace((workspace) => workspace.head()));
    for (const subscription of shutOut) if (!(await this.#hasChannelLeft(subscription))) subscription.revoke();
  }

  /** What the links have said comes first, because the index may not have heard of a removal yet. */
  async #hasChannelLeft({ channels: named = new Set(), shutOutOf, reader }: Subscription): Promise<boolean> {
    const channels = new Set([...named].filter((channelId) => !shutOutOf.has(channelId)));
    if (channels.size === 0) return false;
    const probe = [{ channels, tags: [], limit: 0 }];
    return !isRefusal(await storeOf(this.objects, probe).read((stub) => stub.query(probe, reader)));
  }

  #close(): void {
    if (this.#closed) return;
    this.#closed = true;
    for (const client of this.#clients) client.end(CloseCode.restart, 'reconnect');
    this.pool.close();
  }
}
