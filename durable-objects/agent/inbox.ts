import type { Ask, Progress } from '../../core/asks.ts';
import type { Lease } from '../../protocol/harness.ts';

export const INBOX_SCHEMA = `
  CREATE TABLE items (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, channel_id TEXT NOT NULL, seq INTEGER NOT NULL,
    ask TEXT NOT NULL, lease INTEGER NOT NULL DEFAULT 0, attempts INTEGER NOT NULL DEFAULT 0);
  CREATE INDEX items_by_channel ON items (channel_id, seq);`;

const ACTIVE_KEY = 'active';

export interface Item {
  ask: Ask;
  /** The number of its latest lease. */
  leaseNumber: number;
  attempts: number;
}

/** The item that a harness is working on. */
export interface Active extends Progress {
  ask: Ask;
  lease: Lease;
  /** The harness process that holds the lease. */
  instance: string;
  expiresAt: number;
}

/** An agent's open items. One that has ended leaves nothing here: its run and its channel remember it. */
export class Inbox {
  readonly #storage: DurableObjectStorage;

  constructor(storage: DurableObjectStorage) {
    this.#storage = storage;
  }

  get active(): Active | undefined {
    return this.#storage.kv.get(ACTIVE_KEY);
  }

  set active(active: Active | undefined) {
    if (active) this.#storage.kv.put(ACTIVE_KEY, active);
    else this.#storage.kv.delete(ACTIVE_KEY);
  }

  has(askId: string): boolean {
    return this.#storage.sql.exec('SELECT 1 FROM items WHERE id = ?', askId).toArray().length > 0;
  }

  add(ask: Ask): void {
    const statement = 'INSERT INTO items (id, channel_id, seq, ask) VALUES (?, ?, ?, ?)';
    this.#storage.sql.exec(statement, ask.id, ask.channelId, ask.seq, JSON.stringify(ask));
  }

  /** From the channel that has waited longest, the earliest in that channel's order. Wakes can arrive out of order. */
  next(): Item | undefined {
    const [row] = this.#storage.sql.exec<{ ask: string; lease: number; attempts: number }>(
      `SELECT ask, lease, attempts FROM items WHERE channel_id = (SELECT channel_id FROM items ORDER BY position LIMIT 1)
        ORDER BY seq LIMIT 1`,
    );
    return row && { ask: JSON.parse(row.ask), leaseNumber: row.lease, attempts: row.attempts };
  }

  recordLease({ run_id, number }: Lease, attempts: number): void {
    this.#storage.sql.exec('UPDATE items SET lease = ?, attempts = ? WHERE id = ?', number, attempts, run_id);
  }

  remove(askId: string): void {
    this.#storage.sql.exec('DELETE FROM items WHERE id = ?', askId);
    if (this.active?.ask.id === askId) this.active = undefined;
  }
}
