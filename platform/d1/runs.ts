import { and, eq, inArray, type SQL, sql } from 'drizzle-orm';
import { type Ask, type Ended, STATUS_AFTER } from '../../core/asks.ts';
import { starterOf } from '../../core/causes.ts';
import { isTask } from '../../core/mail.ts';
import { asksTaken, type Closing, type Run } from '../../core/runs.ts';
import type { Status } from '../../core/statuses.ts';
import type { Ending } from '../../protocol/agent-lines.ts';
import { nowSeconds } from '../../protocol/event.ts';
import type { RunStatus } from '../../protocol/views.ts';
import type { Env } from '../env.ts';
import { type Database, insertWhere, withDatabase } from './database.ts';
import type { Effect, PendingEffect } from './effects.ts';
import { oweCompletion } from './run-tree.ts';
import { effects, runs } from './schema.ts';

// How a run's record changes. Each change is conditional, so that a run which has ended stays so.

const isOpen = (runId: string): SQL | undefined =>
  and(eq(runs.id, runId), inArray(runs.status, ['queued', 'running', 'waiting']));

function columnsOf(all: Ask[]) {
  const asks = all.filter(({ returned }, position) => !returned || position === 0);
  const { asker, eventId, threadId, cause } = asks.at(-1) as Ask;
  return { asks, asker: asker.pubkey, ask_event_id: eventId, root_event_id: threadId, cause };
}

/** What a workflow's or a script's run has besides. `channels` is JSON. */
export type OfRunner = Record<'kind' | 'runner' | 'title' | 'channels', string> &
  Partial<Record<'workflow_id' | 'parent_id', string>>;

export function insertRun(db: Database, ask: Ask, condition: SQL, ofRunner?: OfRunner) {
  const { awaitedBy, mail } = ask;
  const row = {
    kind: 'agent',
    title: awaitedBy?.title ?? mail?.subject,
    parent_id: awaitedBy?.runId ?? (isTask(ask) ? mail?.origin?.runId : undefined),
    ...ofRunner,
    ...columnsOf([ask]),
    id: ask.id,
    status: 'queued',
    agent: ask.agent.pubkey,
    channel_id: ask.channelId,
    asks: JSON.stringify([ask]),
    cause: JSON.stringify(ask.cause),
    cause_root: ask.cause.root,
    starter: starterOf(ask.cause),
    attempts: 0,
    turns: 1,
    created_at: nowSeconds(),
  };
  return insertWhere(db, runs, row, condition);
}

const STATUS_WHILE: Record<Status['state'], RunStatus> = { queued: 'queued', working: 'running', waiting: 'waiting' };

export async function recordStatuses(env: Env, standings: { run: Run; status: Status }[]): Promise<void> {
  await withDatabase(env, async (db) => {
    const [first, ...others] = standings.map(({ run, status }) =>
      db
        .update(runs)
        .set({
          ...columnsOf(asksTaken(run)),
          status: STATUS_WHILE[status.state],
          status_text: status.text,
          resumes_at: status.resumesAt ? Math.ceil(status.resumesAt / 1000) : null,
          attempts: run.attempt,
          started_at: run.hold && sql`coalesce(${runs.started_at}, ${nowSeconds()})`,
        })
        .where(isOpen(run.id)),
    );
    if (first) await db.batch([first, ...others]);
  });
}

function closeRun(db: Database, { runId, attempts, ended, result }: Closing) {
  const ending = ended.at(-1)?.ending as Ending;
  const status = STATUS_AFTER[ending.outcome];
  const change = db
    .update(runs)
    .set({
      ...columnsOf(ended.map(({ ask }) => ask)),
      status,
      status_text: null,
      resumes_at: null,
      attempts,
      outcome: ending.outcome,
      answer_event_id: ending.answer_event_id,
      result,
      error_message: status === 'succeeded' ? null : ending.text,
      started_at: attempts > 0 ? sql`coalesce(${runs.started_at}, ${nowSeconds()})` : null,
      completed_at: nowSeconds(),
    })
    .where(isOpen(runId));
  return [oweCompletion(db, runId, status), change] as const;
}

/** For endings that the channel already holds. Gives what follows from the run's end. */
export async function recordClosing(env: Env, closing: Closing): Promise<PendingEffect[]> {
  return (await withDatabase(env, (db) => db.batch(closeRun(db, closing))))[0];
}

/** The same, but it records the run first if need be, and owes its channel the endings. Undefined if it had ended before. */
export async function commitClosing(env: Env, closing: Closing): Promise<PendingEffect[] | undefined> {
  const { runId, ended } = closing;
  const { ask } = ended.find((each) => each.ask.id === runId) as Ended;
  const effect: Effect = { type: 'endings', channelId: ask.channelId, ended };
  const [, , owed, closed] = await withDatabase(env, (db) =>
    db.batch([
      insertRun(db, ask, sql`true`),
      db
        .insert(effects)
        .select(sql`select ${runId}, ${JSON.stringify(effect)}, ${nowSeconds()} from ${runs} where ${isOpen(runId)}`)
        .onConflictDoNothing(),
      ...closeRun(db, closing),
    ]),
  );
  return closed.meta.changes > 0 ? owed : undefined;
}

/** Undefined unless it is this agent's, and open. */
export async function channelOfRun(env: Env, agent: string, runId: string): Promise<string | undefined> {
  const [run] = await withDatabase(env, (db) =>
    db
      .select({ channelId: runs.channel_id })
      .from(runs)
      .where(and(isOpen(runId), eq(runs.agent, agent))),
  );
  return run?.channelId;
}
