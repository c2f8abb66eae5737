import { and, desc, eq, lt, type SQL, sql } from 'drizzle-orm';
import type { PageRequest } from '../../operations/ports.ts';
import { nowSeconds } from '../../protocol/event.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { type Page, pageOf, type RunStatus } from '../../protocol/views.ts';
import type { TraceEntry, WorkflowRunView } from '../../protocol/workflows.ts';
import type { Env } from '../env.ts';
import { withDatabase } from './database.ts';
import type { PendingEffect } from './effects.ts';
import { oweCompletion } from './run-tree.ts';
import { readsAllItsChannels } from './run-views.ts';
import { runs } from './schema.ts';

// Literals, or SQLite would not use the pool's index.
const IS_POOLED = "runner is not null and status in ('queued', 'running')";
const running = sql.raw(`(select count(*) from runs where ${IS_POOLED} and status = 'running')`);
// Each run that leaves the pool wakes a few, so that one whose wake is slow holds up no other.
const WOKEN_AT_ONCE = 3;

const isOpen = (runId: string): SQL | undefined => and(eq(runs.id, runId), sql`${runs.completed_at} is null`);

/** A run for which the pool has no room is queued. */
export async function claimSlot(env: Env, runId: string): Promise<boolean> {
  const hasRoom = sql`(${runs.status} = 'running' or ${running} < ${LIMITS.runningWorkflows})`;
  const [run] = await withDatabase(env, (db) =>
    db
      .update(runs)
      .set({
        status: sql`iif(${hasRoom}, 'running', 'queued')`,
        started_at: sql`coalesce(${runs.started_at}, iif(${hasRoom}, ${nowSeconds()}, null))`,
        resumes_at: null,
        status_text: sql`iif(${runs.status} = 'running', ${runs.status_text}, null)`,
      })
      .where(isOpen(runId))
      .returning({ status: runs.status }),
  );
  return run?.status === 'running';
}

/** The runners of the oldest queued runs for which the pool has room. */
export async function runsToWake(env: Env, most = WOKEN_AT_ONCE): Promise<string[]> {
  const rows = await withDatabase(env, (db) =>
    db.all<{ id: string }>(
      sql`select runner as id from runs where ${sql.raw(IS_POOLED)} and status = 'queued' order by position
        limit max(0, min(${most}, ${LIMITS.runningWorkflows} - ${running}))`,
    ),
  );
  return rows.map(({ id }) => id);
}

export interface Progress {
  status: Exclude<RunStatus, 'queued' | 'running'>;
  trace?: TraceEntry[];
  channels?: string[];
  /** Why it waits, or why it did not succeed. */
  text?: string;
  /** In milliseconds. */
  resumesAt?: number;
  /** These two are a script's. */
  result?: string;
  successorId?: string;
}

/** Also gives up the run's slot. Gives what follows from the run's end. */
export async function recordProgress(env: Env, runId: string, progress: Progress): Promise<PendingEffect[]> {
  const { status, trace, channels, text = '', resumesAt, result, successorId: continued_as } = progress;
  const standing =
    status === 'waiting'
      ? { status_text: text, resumes_at: resumesAt && Math.ceil(resumesAt / 1000) }
      : { status_text: null, resumes_at: null, error_message: text || null, completed_at: nowSeconds() };
  return withDatabase(env, async (db) => {
    const change = db
      .update(runs)
      .set({ status, trace, channels, result, continued_as, ...standing })
      .where(isOpen(runId));
    if (status !== 'waiting' && !continued_as) return (await db.batch([oweCompletion(db, runId, status), change]))[0];
    await change;
    return [];
  });
}

export async function recordStatusText(env: Env, runId: string, status_text: string): Promise<void> {
  await withDatabase(env, (db) => db.update(runs).set({ status_text }).where(isOpen(runId)));
}

export async function findWorkflowRun(
  env: Env,
  runId: string,
): Promise<{ status: RunStatus; trace: TraceEntry[] | null } | undefined> {
  return (
    await withDatabase(env, (db) =>
      db.select({ status: runs.status, trace: runs.trace }).from(runs).where(eq(runs.id, runId)),
    )
  )[0];
}

export async function openRunsOf(env: Env, workflowId: string): Promise<string[]> {
  const rows = await withDatabase(env, (db) =>
    db
      .select({ id: runs.id })
      .from(runs)
      .where(and(eq(runs.workflow_id, workflowId), sql`${runs.completed_at} is null`)),
  );
  return rows.map(({ id }) => id);
}

export async function listWorkflowRuns(
  env: Env,
  reader: string,
  workflow_id: string,
  { cursor, limit }: PageRequest,
): Promise<Page<WorkflowRunView>> {
  const { position, id, status, trace, error_message, created_at, started_at, completed_at } = runs;
  const rows = await withDatabase(env, (db) =>
    db
      .select({ position, id, status, trace, error_message, created_at, started_at, completed_at })
      .from(runs)
      .where(
        and(
          eq(runs.workflow_id, workflow_id),
          readsAllItsChannels(reader),
          cursor ? lt(position, Number(cursor)) : undefined,
        ),
      )
      .orderBy(desc(position))
      .limit(limit + 1),
  );
  const { items, next_cursor } = pageOf(rows, limit, (last) => String(last.position));
  const views = items.map(({ position: _position, trace: entries, ...run }) => ({
    ...run,
    workflow_id,
    current_step: entries?.filter((entry) => entry.status === 'completed' || entry.status === 'skipped').length ?? 0,
    execution_trace: entries ?? [],
  }));
  return { items: views, next_cursor };
}
