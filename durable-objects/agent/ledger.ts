import { type Ask, askedAgain, askId } from '../../core/asks.ts';
import { LIMITS } from '../../protocol/limits.ts';

// An ask that is not listed has no `ask`. `run_id` is that of the run which it is in, or was in last.
export const LEDGER_SCHEMA = `
  CREATE TABLE arrivals (
    position INTEGER PRIMARY KEY, ask_id TEXT NOT NULL UNIQUE, run_id TEXT, ask TEXT,
    is_unread INTEGER NOT NULL, is_trusted INTEGER NOT NULL);
  CREATE INDEX unread_arrivals ON arrivals (is_trusted) WHERE is_unread;`;

export interface Arrival {
  ask?: Ask;
  runId?: string;
  /** It woke nobody, and has not been dealt with. */
  isUnread?: boolean;
  isTrusted?: boolean;
}

export type Listed = Arrival & { ask: Ask };

type Row = { run_id: string | null; ask: string | null; is_unread: number; is_trusted: number };

/**
 * All that has come to an agent, so that a repeated wake changes nothing and ended items can be listed.
 * A wake is repeated within minutes or not at all. Past what is kept, the channel's endings still prevent a second answer.
 */
export class Ledger {
  readonly #sql: SqlStorage;
  readonly #agent: string;

  constructor(sql: SqlStorage, agent: string) {
    this.#sql = sql;
    this.#agent = agent;
  }

  find(id: string): Arrival | undefined {
    return this.#select('WHERE ask_id = ?', id)[0];
  }

  /** A message that was asked again is one item. */
  item(itemId: string): Listed | undefined {
    let found = this.find(askId(itemId, this.#agent));
    for (let later = found; later?.ask; later = this.find(askedAgain(later.ask, 0).id)) found = later;
    return found?.ask && (found as Listed);
  }

  note(id: string, { ask, runId, isUnread = false, isTrusted = true }: Arrival = {}): void {
    const values = [id, runId ?? null, ask ? JSON.stringify(ask) : null, Number(isUnread), Number(isTrusted)];
    this.#sql.exec('INSERT INTO arrivals VALUES (NULL, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING', ...values);
    this.#sql.exec(
      `DELETE FROM arrivals WHERE position < (SELECT max(position) FROM arrivals) - ?
        AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.id = run_id)`,
      LIMITS.inboxHistory,
    );
  }

  move(id: string, runId: string): void {
    this.#sql.exec('UPDATE arrivals SET run_id = ? WHERE ask_id = ?', runId, id);
  }

  markRead(ids: string[]): void {
    for (const id of ids) this.#sql.exec('UPDATE arrivals SET is_unread = 0 WHERE ask_id = ?', id);
  }

  markUnread(id: string): void {
    this.#sql.exec('UPDATE arrivals SET is_unread = 1 WHERE ask_id = ?', id);
  }

  /** Oldest first. */
  unread(isTrusted: boolean, limit: number): Listed[] {
    return this.#select(
      'WHERE is_unread AND is_trusted = ? ORDER BY position LIMIT ?',
      Number(isTrusted),
      limit,
    ) as Listed[];
  }

  latest(limit: number): Listed[] {
    return this.#select('WHERE ask IS NOT NULL ORDER BY position DESC LIMIT ?', limit) as Listed[];
  }

  #select(rest: string, ...values: SqlStorageValue[]): Arrival[] {
    return Array.from(this.#sql.exec<Row>(`SELECT * FROM arrivals ${rest}`, ...values), (row) => ({
      ask: row.ask === null ? undefined : JSON.parse(row.ask),
      runId: row.run_id ?? undefined,
      isUnread: Boolean(row.is_unread),
      isTrusted: Boolean(row.is_trusted),
    }));
  }
}
