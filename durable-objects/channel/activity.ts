import type { Objects } from '../../platform/objects.ts';
import { ANNOUNCEMENT_MS } from '../../protocol/link.ts';

/** Whether the gateways are sure to follow this channel. It is in memory, since announcing again costs less than a row. */
export class Activity {
  readonly #channelId: string;
  readonly #objects: Objects;
  #announcedAt = 0;

  constructor(channelId: string, objects: Objects) {
    this.#channelId = channelId;
    this.#objects = objects;
  }

  get isActive(): boolean {
    return Date.now() < this.#announcedAt + ANNOUNCEMENT_MS;
  }

  /** Makes sure that gateways know of the events after `seq`. */
  async announce(seq: number): Promise<void> {
    if (this.isActive) return;
    const now = Date.now();
    await this.#objects.workspace((workspace) => workspace.announce(this.#channelId, seq));
    this.#announcedAt = now;
  }
}
