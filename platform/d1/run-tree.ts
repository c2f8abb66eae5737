import { type SQL, sql } from 'drizzle-orm';
import { nowSeconds } from '../../protocol/event.ts';
import type { RunStatus, RunView } from '../../protocol/views.ts';
import type { Env } from '../env.ts';
import { type Database, withDatabase } from './database.ts';
import type { Effect } from './effects.ts';
import { effects } from './schema.ts';

// Runs form trees by `parent_id`. These are the questions that follow them up or down.

/** The ids of a run and of all below it. */
export const treeOf = (runId: string | SQL): SQL =>
  sql`(with recursive tree(id) as (select ${runId} union all select child.id from runs child join tree on child.parent_id = tree.id) select id from tree)`;

/** A literal, or SQLite would not use the index. */
export const HEARS_COMPLETIONS = sql.raw("is_enabled = 1 and definition ->> '$.trigger.on' = 'run_completed'");

/**
 * For the batch that ends a run, before it does so. Most runs owe nothing: only one that a trigger may be waiting for,
 * and one that leaves children behind without succeeding.
 */
export function oweCompletion(db: Database, runId: string, status: RunStatus) {
  const effect: Effect = { type: 'completion', runId };
  const isHeard = sql`kind != 'trigger' and exists (select 1 from workflows where ${HEARS_COMPLETIONS}
    and coalesce(definition ->> '$.trigger.run_agent', runs.agent) = runs.agent)`;
  const hasChildren = sql`exists (select 1 from runs child where child.parent_id = coalesce(runs.runner, runs.id))`;
  return db
    .insert(effects)
    .select(
      sql`select ${`completion:${runId}`}, ${JSON.stringify(effect)}, ${nowSeconds()} from runs
        where id = ${runId} and completed_at is null and (${isHeard} or ${status} != 'succeeded' and ${hasChildren})`,
    )
    .onConflictDoNothing()
    .returning({ id: effects.id, effect: effects.effect });
}

export const PARENT_ENDED = 'the run that it was for has ended';

export type OpenRun = Pick<RunView, 'id' | 'agent'> & { runner: string | null };

/** What a run that did not succeed has left running, with its predecessors. Tasks are called off in their own way. */
export function orphansOf(env: Env, runId: string): Promise<OpenRun[]> {
  const top = sql`(select coalesce(runner, id) from runs where id = ${runId} and status != 'succeeded')`;
  return withDatabase(env, (db) =>
    db.all<OpenRun>(
      sql`select id, agent, runner from runs where id in ${treeOf(top)} and completed_at is null and asks ->> '$[0].mail' is null`,
    ),
  );
}

async function openRunners(env: Env, condition: SQL): Promise<string[]> {
  const rows = await withDatabase(env, (db) =>
    db.all<{ runner: string }>(
      sql`select runner from runs where ${condition} and runner is not null and completed_at is null`,
    ),
  );
  return rows.map(({ runner }) => runner);
}

export const openRunnersBelow = (env: Env, runner: string): Promise<string[]> =>
  openRunners(env, sql`id in ${treeOf(runner)} and runner != ${runner}`);

export const openRunnersOf = (env: Env, author: string): Promise<string[]> => openRunners(env, sql`agent = ${author}`);

/** A child that is recorded after its ancestor's end has been passed by. */
export async function isOrphan(env: Env, runId: string): Promise<boolean> {
  const found = await withDatabase(env, (db) =>
    db.all(
      sql`with recursive line(id) as (select ${runId} union all select parent_id from runs join line using (id))
        select 1 from runs where id in (select id from line) and status in ('failed', 'cancelled') limit 1`,
    ),
  );
  return found.length > 0;
}
