import { and, desc, eq, getTableColumns, gt, inArray, lt, type SQL, sql } from 'drizzle-orm';
import { type Ask, STATUS_AFTER } from '../../core/asks.ts';
import { starterOf } from '../../core/causes.ts';
import type { RunsRequest } from '../../operations/ports.ts';
import { nowSeconds } from '../../protocol/event.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { Ending } from '../../protocol/relay-events.ts';
import { type Page, pageOf, type RunStatus, type RunView } from '../../protocol/views.ts';
import type { Env } from '../env.ts';
import { settingsOf } from '../settings.ts';
import { isReadable, membershipOf } from './channels.ts';
import { type Database, insertWhere, withDatabase } from './database.ts';
import type { Effect } from './effects.ts';
import { channels, effects, identities, memberships, runs } from './schema.ts';

const isOpen = (runId: string): SQL | undefined => and(eq(runs.id, runId), inArray(runs.status, ['queued', 'running']));

function insertRun(db: Database, ask: Ask, condition: SQL) {
  const row = {
    id: ask.id,
    status: 'queued',
    agent: ask.agent.pubkey,
    channel_id: ask.channelId,
    asker: ask.asker.pubkey,
    ask_event_id: ask.eventId,
    root_event_id: ask.threadId,
    cause: JSON.stringify(ask.cause),
    cause_root: ask.cause.root,
    starter: starterOf(ask.cause),
    attempts: 0,
    created_at: nowSeconds(),
  };
  return insertWhere(db, runs, row, condition);
}

/** Records a run and charges it to its root in one statement, so that concurrent asks cannot pass a limit together. */
export async function chargeRun(env: Env, ask: Ask): Promise<RunStatus | 'rootSpent' | 'hourSpent'> {
  const starter = settingsOf(env).rates ? starterOf(ask.cause) : undefined;
  const [, [run], [ofRoot]] = await withDatabase(env, (db) => {
    const isOfRoot = eq(runs.cause_root, ask.cause.root);
    const withinRoot = sql`${db.$count(runs, isOfRoot)} < ${LIMITS.runsPerRoot}`;
    const isOfHour = and(eq(runs.starter, starter ?? ''), gt(runs.created_at, nowSeconds() - 3600));
    const withinHour = sql`${db.$count(runs, isOfHour)} < ${LIMITS.selfStartedRunsPerHour}`;
    return db.batch([
      insertRun(db, ask, starter ? sql`${withinRoot} and ${withinHour}` : withinRoot),
      db.select({ status: runs.status }).from(runs).where(eq(runs.id, ask.id)),
      db.select({ count: sql<number>`count(*)` }).from(runs).where(isOfRoot),
    ]);
  });
  return run?.status ?? ((ofRoot?.count ?? 0) >= LIMITS.runsPerRoot ? 'rootSpent' : 'hourSpent');
}

export async function startRun(env: Env, runId: string, attempts: number): Promise<void> {
  const started_at = sql`coalesce(${runs.started_at}, ${nowSeconds()})`;
  await withDatabase(env, (db) =>
    db.update(runs).set({ status: 'running', attempts, started_at }).where(isOpen(runId)),
  );
}

export async function requeueRun(env: Env, runId: string): Promise<void> {
  await withDatabase(env, (db) => db.update(runs).set({ status: 'queued' }).where(isOpen(runId)));
}

function closeRun(db: Database, runId: string, ending: Ending, result: string | null) {
  const status = STATUS_AFTER[ending.outcome];
  return db
    .update(runs)
    .set({
      status,
      outcome: ending.outcome,
      answer_event_id: ending.answer_event_id,
      result,
      error_message: status === 'succeeded' ? null : ending.text,
      completed_at: nowSeconds(),
    })
    .where(isOpen(runId));
}

/** For an ending that the channel already holds. */
export async function recordEnding(env: Env, runId: string, ending: Ending, result: string | null): Promise<void> {
  await withDatabase(env, (db) => closeRun(db, runId, ending, result));
}

/** Ends an open run, recording it first if need be, and owes its channel the ending. False if it had ended before. */
export async function commitEnding(env: Env, ask: Ask, ending: Ending, result: string | null): Promise<boolean> {
  const effect: Effect = { type: 'ending', ask, ending };
  const [, , closed] = await withDatabase(env, (db) =>
    db.batch([
      insertRun(db, ask, sql`true`),
      db
        .insert(effects)
        .select(sql`select ${ask.id}, ${JSON.stringify(effect)}, ${nowSeconds()} from ${runs} where ${isOpen(ask.id)}`)
        .onConflictDoNothing(),
      closeRun(db, ask.id, ending, result),
    ]),
  );
  return closed.meta.changes > 0;
}

async function selectVisible(env: Env, reader: string, condition: SQL | undefined, limit: number) {
  const { cause_root: _root, starter: _starter, ...columns } = getTableColumns(runs);
  return withDatabase(env, (db) =>
    db
      .select({ ...columns, agent_name: identities.name })
      .from(runs)
      .innerJoin(channels, eq(channels.id, runs.channel_id))
      .leftJoin(memberships, membershipOf(reader))
      .leftJoin(identities, eq(identities.pubkey, runs.agent))
      .where(and(isReadable, condition))
      .orderBy(desc(runs.position))
      .limit(limit),
  );
}

const toView = ({ position: _position, ...run }: RunView & { position: number }): RunView => run;

export async function getRun(env: Env, reader: string, runId: string): Promise<RunView | undefined> {
  const [row] = await selectVisible(env, reader, eq(runs.id, runId), 1);
  return row && toView(row);
}

export async function listRuns(env: Env, reader: string, request: RunsRequest): Promise<Page<RunView>> {
  const { agent, channelId, status, cursor, limit } = request;
  const condition = and(
    agent ? eq(runs.agent, agent) : undefined,
    channelId ? eq(runs.channel_id, channelId) : undefined,
    status && eq(runs.status, status),
    cursor ? lt(runs.position, Number(cursor)) : undefined,
  );
  const page = pageOf(await selectVisible(env, reader, condition, limit + 1), limit, (last) => String(last.position));
  return { ...page, items: page.items.map(toView) };
}
