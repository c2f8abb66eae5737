import { type Active, ANNOUNCEMENT_MS } from '../../protocol/link.ts';

export const DIRECTORY_SCHEMA = `
  CREATE TABLE channels (id TEXT PRIMARY KEY, active_until INTEGER NOT NULL) WITHOUT ROWID;
  CREATE TABLE direct_links (reader TEXT, channel TEXT, PRIMARY KEY (reader, channel)) WITHOUT ROWID;`;

const MINUTE_MS = 60_000;
// Longer than a channel relies on its announcement, by a margin for the objects' clocks.
const LEAST_ACTIVE_MS = ANNOUNCEMENT_MS + MINUTE_MS;
const RENEWAL_MS = 30 * MINUTE_MS;

/** Every channel, how long gateways should follow it, and where a revocation has to look for an identity's own links. */
export class Directory {
  readonly #sql: SqlStorage;

  constructor(sql: SqlStorage) {
    this.#sql = sql;
  }

  /** Most announcements find enough time left, and write nothing. */
  activate(channelId: string): Active {
    const now = Date.now();
    const [known] = this.#sql.exec<Active>('SELECT id, active_until FROM channels WHERE id = ?', channelId);
    if (known && known.active_until >= now + LEAST_ACTIVE_MS) return known;
    // In whole minutes, so that a gateway lets go of its idle links together.
    const active_until = Math.ceil((now + RENEWAL_MS) / MINUTE_MS) * MINUTE_MS;
    this.#sql.exec('REPLACE INTO channels VALUES (?, ?)', channelId, active_until);
    return { id: channelId, active_until };
  }

  active(): Active[] {
    return this.#sql.exec<Active>('SELECT id, active_until FROM channels WHERE active_until > ?', Date.now()).toArray();
  }

  channelsAfter(channelId: string, limit: number): string[] {
    const rows = this.#sql.exec('SELECT id FROM channels WHERE id > ? ORDER BY id LIMIT ?', channelId, limit);
    return [...rows.raw<[string]>()].flat();
  }

  recordLink(reader: string, channelId: string): void {
    this.#sql.exec('INSERT OR IGNORE INTO direct_links VALUES (?, ?)', reader, channelId);
  }

  channelsLinkedBy(reader: string): string[] {
    const rows = this.#sql.exec<{ channel: string }>('SELECT channel FROM direct_links WHERE reader = ?', reader);
    return rows.toArray().map(({ channel }) => channel);
  }
}
