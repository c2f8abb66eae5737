import { and, eq, getTableColumns, gt, or, type SQL, sql } from 'drizzle-orm';
import type { Workflow } from '../../core/workflows/firings.ts';
import type { PageRequest } from '../../operations/ports.ts';
import { nowSeconds } from '../../protocol/event.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { type Page, pageOf } from '../../protocol/views.ts';
import type { Env } from '../env.ts';
import { insertWhere, withDatabase } from './database.ts';
import type { Effect, PendingEffect } from './effects.ts';
import { firstInSight, readsChannel, withOwnAgents } from './readable-pages.ts';
import { HEARS_COMPLETIONS } from './run-tree.ts';
import { effects, identities, workflows } from './schema.ts';

/** Whether the reader owns the workflow's author, its channel, or the one that it listens to. */
const isManagedBy = (reader: string | SQL): SQL<number> =>
  sql`(exists (select 1 from memberships own where own.pubkey = ${reader} and own.role = 'owner'
    and own.channel_id in (workflows.channel_id, workflows.watched_id))
    or exists (select 1 from identities own where own.pubkey = workflows.author and own.owner = ${reader}))`;

/** A trigger's filter says something of the channel that it listens to. */
const hearsInSightOf = (reader: string | SQL): SQL =>
  sql`(workflows.form != 'trigger' or workflows.author = ${reader} or ${readsChannel(reader, workflows.watched_id)})`;

const isShownTo = (reader: string | SQL): SQL | undefined =>
  or(and(readsChannel(reader, workflows.channel_id), hearsInSightOf(reader)), isManagedBy(reader));

function selectReadable(env: Env, reader: string | SQL, condition: SQL | undefined, limit: number) {
  return withDatabase(env, (db) =>
    db
      .select({ ...getTableColumns(workflows), is_managed: isManagedBy(reader) })
      .from(workflows)
      .where(and(isShownTo(reader), condition))
      .orderBy(workflows.position)
      .limit(limit),
  );
}

export async function findWorkflow(env: Env, reader: string, id: string) {
  return (await selectReadable(env, reader, eq(workflows.id, id), 1))[0];
}

/** Undefined also if its author has been removed, or can no longer read its channel. */
export async function findLiveWorkflow(env: Env, id: string): Promise<Workflow | undefined> {
  const hasAuthor = sql`exists (select 1 from ${identities} where pubkey = ${workflows.author} and disabled_at is null)`;
  const author = sql`workflows.author`;
  return (
    await selectReadable(
      env,
      author,
      and(eq(workflows.id, id), hasAuthor, readsChannel(author, workflows.channel_id)),
      1,
    )
  )[0];
}

export async function findAnyWorkflow(env: Env, id: string): Promise<Workflow | undefined> {
  return (await withDatabase(env, (db) => db.select().from(workflows).where(eq(workflows.id, id))))[0];
}

/** Those that an agent has written, and the triggers that start it. */
export const workflowsOfAgent = (env: Env, agent: string): Promise<Workflow[]> =>
  withDatabase(env, (db) =>
    db
      .select()
      .from(workflows)
      .where(or(eq(workflows.author, agent), sql`form = 'trigger' and definition ->> '$.steps[0].agent' = ${agent}`)),
  );

export const completionWatchers = (env: Env): Promise<Workflow[]> =>
  withDatabase(env, (db) => db.select().from(workflows).where(HEARS_COMPLETIONS));

export async function listWorkflows(
  env: Env,
  reader: string,
  form: Workflow['form'],
  { channelId, cursor, limit }: PageRequest & { channelId?: string },
): Promise<Page<Workflow>> {
  const condition = and(
    eq(workflows.form, form),
    channelId ? or(eq(workflows.channel_id, channelId), eq(workflows.watched_id, channelId)) : undefined,
    gt(workflows.position, Number(cursor ?? 0)),
  );
  const listing = {
    table: workflows,
    condition: and(isShownTo(reader), condition),
    order: 'asc',
    limit: limit + 1,
  } as const;
  const ofOwnAgents = sql`${workflows.author} in ${withOwnAgents(reader)}`;
  const wanted = channelId
    ? condition
    : await firstInSight(env, reader, listing, [workflows.channel_id, workflows.watched_id], [ofOwnAgents]);
  const rows = await selectReadable(env, reader, wanted, limit + 1);
  return pageOf(rows, limit, (last) => String(last.position));
}

/**
 * Adds, replaces or deletes a workflow, and owes the objects the news of it.
 * Gives no effect if it has changed since `before` was read, or its channel has no room for it.
 */
export async function commitWorkflow(
  env: Env,
  before: Workflow | undefined,
  after: Workflow | undefined,
): Promise<PendingEffect[]> {
  const { id, channel_id, watched_id } = (after ?? before) as Workflow;
  // By the clock, so that a workflow which is saved again under a deleted one's id comes after that.
  const revision = Math.max((before?.revision ?? 0) + 1, Date.now());
  const channelIds = [...new Set([channel_id, before?.watched_id ?? watched_id, watched_id])];
  const effect: Effect = { type: 'workflow', workflowId: id, revision, channelIds };
  const [owed] = await withDatabase(env, (db) => {
    const isAsRead = and(eq(workflows.id, id), eq(workflows.revision, before?.revision ?? 0)) as SQL;
    const others = db.$count(workflows, and(eq(workflows.watched_id, watched_id), sql`${workflows.id} != ${id}`));
    const isDue = sql`${others} < ${LIMITS.workflowsPerChannel} and ${before ? db.$count(workflows, isAsRead) : sql`not ${db.$count(workflows, eq(workflows.id, id))}`}`;
    const row = after && {
      ...after,
      revision,
      definition: JSON.stringify(after.definition),
      is_enabled: Number(after.is_enabled),
    };
    const change = !row
      ? db.delete(workflows).where(isAsRead)
      : before
        ? db
            .update(workflows)
            .set({ ...after, revision })
            .where(and(isAsRead, isDue))
        : insertWhere(db, workflows, row, isDue);
    const pending = { id: `workflow:${id}:${revision}`, effect: JSON.stringify(effect), tried_at: nowSeconds() };
    return db.batch([
      insertWhere(db, effects, pending, isDue).returning({ id: effects.id, effect: effects.effect }),
      change,
    ]);
  });
  return owed;
}
