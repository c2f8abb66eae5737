import { LEASE_LOST, type Lease } from '../../protocol/harness.ts';
import type { Refusal } from '../../protocol/refusal.ts';

export const LEASES_SCHEMA = `
  CREATE TABLE leases (
    run_id TEXT PRIMARY KEY, number INTEGER NOT NULL, agent TEXT NOT NULL, conversation TEXT NOT NULL) WITHOUT ROWID;`;

/** The turns that are running in a channel. A write under any other lease is refused. */
export class Leases {
  readonly #sql: SqlStorage;

  constructor(sql: SqlStorage) {
    this.#sql = sql;
  }

  open({ run_id, number }: Lease, agent: string, conversation: string): void {
    const statement = `INSERT INTO leases VALUES (?, ?, ?, ?)
      ON CONFLICT DO UPDATE SET number = max(number, excluded.number), conversation = excluded.conversation`;
    this.#sql.exec(statement, run_id, number, agent, conversation);
  }

  close(runId: string): void {
    this.#sql.exec('DELETE FROM leases WHERE run_id = ?', runId);
  }

  check({ run_id, number }: Lease): Refusal | undefined {
    const held = this.#sql.exec('SELECT 1 FROM leases WHERE run_id = ? AND number = ?', run_id, number);
    return held.toArray().length > 0 ? undefined : LEASE_LOST;
  }

  agentsAtWork(conversation: string): string[] {
    const rows = this.#sql.exec<{ agent: string }>('SELECT agent FROM leases WHERE conversation = ?', conversation);
    return rows.toArray().map(({ agent }) => agent);
  }
}
