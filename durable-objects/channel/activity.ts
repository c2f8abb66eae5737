import { logFault } from '../../platform/log.ts';
import type { Objects } from '../../platform/objects.ts';

const ACTIVE_KEY = 'active';

/** Whether the workspace has told the gateways that this channel has events to follow. */
export class Activity {
  readonly #channelId: string;
  readonly #kv: SyncKvStorage;
  readonly #objects: Objects;
  #active: boolean;

  constructor(channelId: string, kv: SyncKvStorage, objects: Objects) {
    this.#channelId = channelId;
    this.#kv = kv;
    this.#objects = objects;
    this.#active = kv.get(ACTIVE_KEY) ?? false;
  }

  get isActive(): boolean {
    return this.#active;
  }

  /** Makes sure that gateways know of the events after `seq`. */
  async announce(seq: number): Promise<void> {
    if (this.#active) return;
    await this.#objects.workspace((workspace) => workspace.announce(this.#channelId, seq));
    this.#setActive(true);
  }

  async retire(head: number): Promise<void> {
    if (!this.#active) return;
    // First, so that an event which arrives during the call is announced.
    this.#setActive(false);
    // If this fails, gateways link to a quiet channel, which costs nothing.
    await this.#objects
      .workspace((workspace) => workspace.retire(this.#channelId, head))
      .catch((error: unknown) => logFault('retiring a channel', error, { channel: this.#channelId }));
  }

  #setActive(active: boolean): void {
    this.#active = active;
    this.#kv.put(ACTIVE_KEY, active);
  }
}
