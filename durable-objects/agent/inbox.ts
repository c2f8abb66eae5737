import type { Ask } from '../../core/asks.ts';
import { batchOf, conversationOfAsk, firstAsk, lastAsk, type Run } from '../../core/runs.ts';
import { interrupts, isParked } from '../../core/waiting.ts';
import type { Lease } from '../../protocol/harness.ts';
import { Conditions } from '../shared/conditions.ts';

// `passed_on` is the root of a run that an agent has asked for. `stale` marks a run whose askers have not been told its status.
export const INBOX_SCHEMA = `
  CREATE TABLE runs (
    id TEXT PRIMARY KEY, phase TEXT NOT NULL, stale INTEGER NOT NULL, channel_id TEXT NOT NULL,
    conversation TEXT NOT NULL, batch TEXT, asked_at INTEGER NOT NULL, seq INTEGER NOT NULL,
    not_before INTEGER NOT NULL, interrupts INTEGER NOT NULL, passed_on TEXT, run TEXT NOT NULL) WITHOUT ROWID;
  CREATE INDEX runs_by_age ON runs (phase, asked_at, seq);
  CREATE INDEX runs_by_conversation ON runs (conversation, asked_at, seq);
  CREATE INDEX runs_by_batch ON runs (batch, asked_at, seq) WHERE batch IS NOT NULL;
  CREATE INDEX runs_by_delay ON runs (not_before) WHERE not_before > 0;
  CREATE INDEX interrupting_runs ON runs (asked_at, seq) WHERE interrupts;
  CREATE INDEX passed_on_runs ON runs (passed_on) WHERE passed_on IS NOT NULL;
  CREATE INDEX stale_runs ON runs (phase) WHERE stale;`;

/** A `new` run's next turn has yet to be charged. A `parked` one waits for agents, and a `stopped` one for a person. */
export type Phase = 'new' | 'waiting' | 'held' | 'parked' | 'stopped' | 'closing';

/** Runs in any other phase hold up nothing. */
const IN_LINE = "('new', 'waiting', 'held')";

function phaseOf(run: Run): Phase {
  if (run.closing) return 'closing';
  if (run.hold) return 'held';
  if (run.stop !== undefined) return 'stopped';
  if (isParked(run)) return 'parked';
  return run.isCharged ? 'waiting' : 'new';
}

const where = (condition: string, ...values: SqlStorageValue[]): Conditions =>
  new Conditions().add(condition, ...values);

/** An agent's open runs. D1 and the channels remember those that have ended. */
export class Inbox {
  readonly #sql: SqlStorage;

  constructor(sql: SqlStorage) {
    this.#sql = sql;
  }

  /** Its askers are then told where it stands. */
  save(run: Run): void {
    const last = lastAsk(run);
    const { askedAt, seq } = firstAsk(run);
    const passedOn = run.items.findLast(({ ask }) => ask.cause.path.length > 0)?.ask.cause.root ?? null;
    const values = [
      ...[run.id, phaseOf(run), 1, last.channelId, conversationOfAsk(last), run.attempt === 0 ? batchOf(last) : null],
      ...[askedAt, seq, run.hold ? 0 : run.notBefore, Number(interrupts(run)), passedOn, JSON.stringify(run)],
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

  /** The oldest of those that the agent can work on, now or once others have answered. */
  open(limit: number): Run[] {
    const runs = (['held', 'new', 'waiting', 'parked'] as const).flatMap((phase) => this.inPhase(phase, limit));
    return runs.sort((one, other) => firstAsk(one).askedAt - firstAsk(other).askedAt).slice(0, limit);
  }

  inConversation(conversation: string): Run[] {
    return this.#select(where("conversation = ? AND +phase != 'closing'", conversation), 'ORDER BY asked_at, seq');
  }

  passedOnFrom(root: string): Run[] {
    return this.#select(where("passed_on = ? AND +phase != 'closing'", root));
  }

  /** It reads every run. */
  ofRoot(root: string): Run[] {
    const runs = this.#select(where("phase != 'closing' AND instr(run, ?)", root), 'ORDER BY asked_at, seq');
    return runs.filter((run) => firstAsk(run).cause.root === root);
  }

  /** Also a run that will answer elsewhere, but has taken an ask from here. A DM includes its mail. It reads every run. */
  askedIn(conversation: string): Run[] {
    const hasAsk = "EXISTS (SELECT 1 FROM json_each(run, '$.items') WHERE value ->> '$.ask.threadId' = ?1)";
    const conditions = where(`phase != 'closing' AND (?1 IN (conversation, channel_id) OR ${hasAsk})`, conversation);
    return this.#select(conditions, 'ORDER BY asked_at, seq');
  }

  /** The run that a new ask would wait behind in its conversation, or work beside. */
  latestBeside(ask: Ask): Run | undefined {
    return this.#latest(where('conversation = ?', conversationOfAsk(ask)));
  }

  latestOfBatch(ask: Ask): Run | undefined {
    return this.#latest(where('batch = ?', batchOf(ask)));
  }

  /** The run that has waited longest, of those that are due and are next in their conversation. */
  next(now: number, skippedChannels: string[] = [], skippedRuns: string[] = []): Run | undefined {
    const conditions = where("phase = 'waiting' AND +not_before <= ?", now)
      .add('channel_id NOT IN (SELECT value FROM json_each(?))', JSON.stringify(skippedChannels))
      .add('+id NOT IN (SELECT value FROM json_each(?))', JSON.stringify(skippedRuns))
      .add("conversation NOT IN (SELECT conversation FROM runs WHERE phase = 'held')")
      .add(`NOT EXISTS (SELECT 1 FROM runs earlier WHERE earlier.conversation = runs.conversation
        AND (earlier.asked_at, earlier.seq) < (runs.asked_at, runs.seq) AND +earlier.phase IN ${IN_LINE})`);
    return this.#select(conditions, 'ORDER BY asked_at, seq LIMIT 1')[0];
  }

  interrupting(now: number, limit: number): Run[] {
    const conditions = where("interrupts AND +phase = 'waiting' AND +not_before <= ?", now);
    return this.#select(conditions, `ORDER BY asked_at, seq LIMIT ${limit}`);
  }

  nextRetryAt(now: number): number | undefined {
    const statement = 'SELECT min(not_before) AS at FROM runs WHERE not_before > 0 AND not_before > ?';
    return this.#sql.exec<{ at: number | null }>(statement, now).one().at ?? undefined;
  }

  /** Those that are being worked on come first. */
  stale(limit: number): Run[] {
    const statement = `SELECT run FROM runs INDEXED BY stale_runs WHERE stale AND phase NOT IN ('new', 'closing') ORDER BY phase LIMIT ?`;
    return Array.from(this.#sql.exec<{ run: string }>(statement, limit), ({ run }) => JSON.parse(run));
  }

  markShown(runId: string): void {
    this.#sql.exec('UPDATE runs SET stale = 0 WHERE id = ?', runId);
  }

  markWaitingStale(): void {
    this.#sql.exec("UPDATE runs SET stale = 1 WHERE phase = 'waiting' AND NOT stale");
  }

  #latest(conditions: Conditions): Run | undefined {
    return this.#select(conditions.add(`+phase IN ${IN_LINE}`), 'ORDER BY asked_at DESC, seq DESC LIMIT 1')[0];
  }

  #select(conditions: Conditions, rest = ''): Run[] {
    const rows = this.#sql.exec<{ run: string }>(
      `SELECT run FROM runs WHERE ${conditions} ${rest}`,
      ...conditions.values,
    );
    return Array.from(rows, ({ run }) => JSON.parse(run));
  }
}
