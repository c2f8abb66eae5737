import type { Ask } from '../../core/asks.ts';
import { batchOf, conversationOfAsk, hasRoomFor, type Item, lastAsk, type Run } from '../../core/runs.ts';
import type { Lease } from '../../protocol/harness.ts';
import { Conditions } from '../shared/conditions.ts';

// `phase` is new, waiting, held or closing. `stale` marks a run whose askers have not been told its status.
export const INBOX_SCHEMA = `
  CREATE TABLE runs (
    id TEXT PRIMARY KEY, phase TEXT NOT NULL, stale INTEGER NOT NULL, channel_id TEXT NOT NULL,
    conversation TEXT NOT NULL, batch TEXT, asked_at INTEGER NOT NULL, seq INTEGER NOT NULL,
    not_before INTEGER NOT NULL, run TEXT NOT NULL) WITHOUT ROWID;
  CREATE INDEX runs_by_age ON runs (phase, asked_at, seq);
  CREATE INDEX runs_by_conversation ON runs (conversation, asked_at, seq);
  CREATE INDEX runs_by_batch ON runs (batch, asked_at, seq) WHERE batch IS NOT NULL;
  CREATE INDEX runs_by_delay ON runs (not_before) WHERE not_before > 0;
  CREATE INDEX stale_runs ON runs (phase) WHERE stale;
  CREATE TABLE arrivals (position INTEGER PRIMARY KEY, ask_id TEXT NOT NULL UNIQUE, run_id TEXT);`;

// A wake is repeated within minutes or not at all. Past this, the channel's endings still prevent a second answer.
const ARRIVALS_KEPT = 20_000;

type Phase = 'new' | 'waiting' | 'held' | 'closing';

function phaseOf({ closing, hold, isCharged }: Run): Phase {
  if (closing) return 'closing';
  if (hold) return 'held';
  return isCharged ? 'waiting' : 'new';
}

const where = (condition: string, ...values: SqlStorageValue[]): Conditions =>
  new Conditions().add(condition, ...values);

/** An agent's open runs. One that has ended leaves only its asks' ids: D1 and its channel remember the rest. */
export class Inbox {
  readonly #sql: SqlStorage;

  constructor(sql: SqlStorage) {
    this.#sql = sql;
  }

  arrivalOf(askId: string): { run_id: string | null } | undefined {
    return this.#sql
      .exec<{ run_id: string | null }>('SELECT run_id FROM arrivals WHERE ask_id = ?', askId)
      .toArray()[0];
  }

  noteArrival(askId: string, runId: string | null): void {
    this.#sql.exec('INSERT INTO arrivals (ask_id, run_id) VALUES (?, ?)', askId, runId);
    this.#sql.exec('DELETE FROM arrivals WHERE position < last_insert_rowid() - ?', ARRIVALS_KEPT);
  }

  /** Its askers are then told where it stands. */
  save(run: Run): void {
    const last = lastAsk(run);
    const { askedAt, seq } = (run.items[0] as Item).ask;
    const values = [
      ...[run.id, phaseOf(run), 1, last.channelId, conversationOfAsk(last), run.attempt === 0 ? batchOf(last) : null],
      ...[askedAt, seq, run.hold ? 0 : run.notBefore, JSON.stringify(run)],
    ];
    this.#sql.exec(`REPLACE INTO runs VALUES (${values.map(() => '?')})`, ...values);
  }

  /** For a change that its askers would not notice. */
  touch(run: Run): void {
    this.#sql.exec('UPDATE runs SET run = ? WHERE id = ?', JSON.stringify(run), run.id);
  }

  remove(runId: string): void {
    this.#sql.exec('DELETE FROM runs WHERE id = ?', runId);
  }

  find(runId: string): Run | undefined {
    return this.#select(where("id = ? AND phase != 'closing'", runId))[0];
  }

  heldUnder({ run_id, number }: Lease): Run | undefined {
    const run = this.find(run_id);
    return run?.hold && run.attempt === number ? run : undefined;
  }

  inPhase(phase: Phase, limit = -1): Run[] {
    return this.#select(where('phase = ?', phase), `ORDER BY asked_at, seq LIMIT ${limit}`);
  }

  /** Also a run that will answer elsewhere, but has taken an ask from this conversation. It reads every run. */
  askedIn(conversation: string): Run[] {
    const hasAsk = "EXISTS (SELECT 1 FROM json_each(run, '$.items') WHERE value ->> '$.ask.threadId' = ?)";
    const conditions = where(`phase != 'closing' AND (conversation = ? OR ${hasAsk})`, conversation, conversation);
    return this.#select(conditions, 'ORDER BY asked_at, seq');
  }

  /** The run that a new ask would wait behind in its conversation, or work beside. */
  latestBeside(ask: Ask): Run | undefined {
    const conditions = where("conversation = ? AND +phase != 'closing'", conversationOfAsk(ask));
    return this.#select(conditions, 'ORDER BY asked_at DESC, seq DESC LIMIT 1')[0];
  }

  /** A run that has not begun, and that the ask can go into. */
  joinableBy(ask: Ask): Run | undefined {
    const run =
      this.latestBeside(ask) ??
      this.#select(
        where("batch = ? AND +phase != 'closing'", batchOf(ask)),
        'ORDER BY asked_at DESC, seq DESC LIMIT 1',
      )[0];
    return run?.attempt === 0 && hasRoomFor(run, ask) ? run : undefined;
  }

  /** The run that has waited longest, of those that are due and are next in their conversation. */
  next(now: number, skippedChannels: string[]): Run | undefined {
    const conditions = where("phase = 'waiting' AND +not_before <= ?", now)
      .add('channel_id NOT IN (SELECT value FROM json_each(?))', JSON.stringify(skippedChannels))
      .add("conversation NOT IN (SELECT conversation FROM runs WHERE phase = 'held')")
      .add(`NOT EXISTS (SELECT 1 FROM runs earlier WHERE earlier.conversation = runs.conversation
        AND (earlier.asked_at, earlier.seq) < (runs.asked_at, runs.seq) AND +earlier.phase != 'closing')`);
    return this.#select(conditions, 'ORDER BY asked_at, seq LIMIT 1')[0];
  }

  nextRetryAt(now: number): number | undefined {
    const statement = 'SELECT min(not_before) AS at FROM runs WHERE not_before > 0 AND not_before > ?';
    return this.#sql.exec<{ at: number | null }>(statement, now).one().at ?? undefined;
  }

  /** Those that are being worked on come first. */
  stale(limit: number): Run[] {
    const statement = `SELECT run FROM runs INDEXED BY stale_runs WHERE stale AND phase IN ('held', 'waiting') ORDER BY phase LIMIT ?`;
    return Array.from(this.#sql.exec<{ run: string }>(statement, limit), ({ run }) => JSON.parse(run));
  }

  markShown(runId: string): void {
    this.#sql.exec('UPDATE runs SET stale = 0 WHERE id = ?', runId);
  }

  markWaitingStale(): void {
    this.#sql.exec("UPDATE runs SET stale = 1 WHERE phase = 'waiting' AND NOT stale");
  }

  #select(conditions: Conditions, rest = ''): Run[] {
    const rows = this.#sql.exec<{ run: string }>(
      `SELECT run FROM runs WHERE ${conditions} ${rest}`,
      ...conditions.values,
    );
    return Array.from(rows, ({ run }) => JSON.parse(run));
  }
}
