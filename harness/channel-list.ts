import type { SproutClient } from '../client/client.ts';
import { isRefusal } from '../protocol/refusal.ts';
import { log } from './log.ts';

/** Tells the operator where the agent can be asked. The relay routes asks, so nothing depends on this list. */
export class ChannelList {
  readonly #known = new Set<string>();

  async discover(client: SproutClient): Promise<void> {
    const found: string[] = [];
    for (let cursor: string | null | undefined; cursor !== null;) {
      const page = await client.call('list_channels', { cursor });
      if (isRefusal(page)) return log.debug(`channels could not be listed: ${page.refused}`);
      found.push(...page.channels.map(({ id }) => id));
      cursor = page.next_cursor;
    }
    log.info(`discovered ${found.length} channel(s)`);
    for (const id of found) this.note(id);
  }

  note(channelId: string): void {
    if (!this.#known.has(channelId)) log.info(`subscribed to channel ${channelId}`, { channel: channelId });
    this.#known.add(channelId);
  }
}
