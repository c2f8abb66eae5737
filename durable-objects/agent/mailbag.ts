import type { Ended, Notice } from '../../core/asks.ts';

export const MAILBAG_SCHEMA =
  'CREATE TABLE mailbag (position INTEGER PRIMARY KEY, channel_id TEXT NOT NULL, letter TEXT NOT NULL);';

/** With `owner`, the channel is the agent's DM with them, which may have to be opened. */
export type Letter = { ended: Ended[] } | { notice: Notice; owner?: string };

export interface Posting {
  position: number;
  channelId: string;
  letter: Letter;
}

/** The lines that an agent still owes to channels, in order. */
export class Mailbag {
  readonly #sql: SqlStorage;

  constructor(sql: SqlStorage) {
    this.#sql = sql;
  }

  add(channelId: string, letter: Letter): void {
    this.#sql.exec('INSERT INTO mailbag (channel_id, letter) VALUES (?, ?)', channelId, JSON.stringify(letter));
  }

  first(skippedChannels: string[]): Posting | undefined {
    const [row] = this.#sql.exec<{ position: number; channel_id: string; letter: string }>(
      'SELECT * FROM mailbag WHERE channel_id NOT IN (SELECT value FROM json_each(?)) ORDER BY position LIMIT 1',
      JSON.stringify(skippedChannels),
    );
    return row && { position: row.position, channelId: row.channel_id, letter: JSON.parse(row.letter) };
  }

  remove(position: number): void {
    this.#sql.exec('DELETE FROM mailbag WHERE position = ?', position);
  }
}
