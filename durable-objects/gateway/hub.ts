import type { Env } from '../../platform/env.ts';
import type { StoredEvents } from '../../platform/object-apis.ts';
import { Objects } from '../../platform/objects.ts';
import { CloseCode } from '../../protocol/link.ts';
import type { Outcome } from '../../protocol/refusal.ts';
import { LinkPool } from './link-pool.ts';
import { type Pending, publisher } from './publisher.ts';
import { readStoredEvents } from './stored-events.ts';
import { type Subscription, Subscriptions } from './subscriptions.ts';

interface Client {
  readonly pubkey: string | undefined;
  end(code: number, reason: string): void;
}

/** What a gateway's clients share. It lives from the first of them to the last, or until the workspace link breaks. */
export class Hub {
  readonly env: Env;
  readonly subscriptions = new Subscriptions();
  readonly publish: (pending: Pending) => void;
  readonly pool: LinkPool;
  readonly #objects: Objects;
  readonly #clients = new Set<Client>();
  #closed = false;

  constructor(env: Env) {
    this.env = env;
    this.#objects = new Objects(env);
    this.publish = publisher(env, this.#objects);
    this.pool = new LinkPool(this.#objects, {
      wants: (channelId) => this.subscriptions.wants(channelId),
      onEntries: (link, entries) => this.subscriptions.fanOut(link, entries),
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

  leave(client: Client): void {
    this.#clients.delete(client);
    // Outgoing links keep an object awake, and billed.
    if (this.#clients.size === 0) this.#close();
  }

  subscribe(subscription: Subscription): Promise<Outcome<StoredEvents>> {
    this.subscriptions.add(subscription);
    return readStoredEvents(this.#objects, this.pool, subscription);
  }

  #close(): void {
    if (this.#closed) return;
    this.#closed = true;
    for (const client of this.#clients) client.end(CloseCode.restart, 'reconnect');
    this.pool.close();
  }
}
