export const DIRECTORY_SCHEMA = `
  CREATE TABLE active_channels (id TEXT PRIMARY KEY, after_seq INTEGER NOT NULL) WITHOUT ROWID;
  CREATE TABLE direct_links (reader TEXT, channel TEXT, PRIMARY KEY (reader, channel)) WITHOUT ROWID;`;

/** Which channels gateways should follow, and where a revocation has to look for an identity's own links. */
export class Directory {
  readonly #sql: SqlStorage;

  constructor(sql: SqlStorage) {
    this.#sql = sql;
  }

  activate(channelId: string, after: number): void {
    this.#sql.exec('INSERT OR REPLACE INTO active_channels VALUES (?, ?)', channelId, after);
  }

  /** False if the channel has been announced again since it reached `head`. */
  deactivate(channelId: string, head: number): boolean {
    return (
      this.#sql.exec('DELETE FROM active_channels WHERE id = ? AND after_seq < ?', channelId, head).rowsWritten > 0
    );
  }

  active(): [id: string, after: number][] {
    return [...this.#sql.exec('SELECT id, after_seq FROM active_channels').raw<[string, number]>()];
  }

  recordLink(reader: string, channelId: string): void {
    this.#sql.exec('INSERT OR IGNORE INTO direct_links VALUES (?, ?)', reader, channelId);
  }

  channelsLinkedBy(reader: string): string[] {
    const rows = this.#sql.exec<{ channel: string }>('SELECT channel FROM direct_links WHERE reader = ?', reader);
    return rows.toArray().map(({ channel }) => channel);
  }
}
