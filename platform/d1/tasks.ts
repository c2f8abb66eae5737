import { and, desc, eq, inArray, isNotNull, lt, not, or, type SQL, sql } from 'drizzle-orm';
import { REASON_ABOVE, type Result, type Task } from '../../core/tasks.ts';
import type { TasksRequest } from '../../operations/ports.ts';
import { nowSeconds } from '../../protocol/event.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { TaskStatus } from '../../protocol/mail.ts';
import { type Page, pageOf } from '../../protocol/views.ts';
import type { Env } from '../env.ts';
import { amongList, type Database, insertWhere, withDatabase } from './database.ts';
import type { PendingEffect } from './effects.ts';
import { firstByWays, firstInSight, readsChannel } from './readable-pages.ts';
import { effects, identities, tasks } from './schema.ts';

// How a task's record changes. Each change is one conditional statement or batch, so its limits hold under concurrent calls.

// A literal, or SQLite would not use the indexes of open tasks.
const isOpen = sql`${tasks.status} = 'open'`;

const isOpenWith = (agent: string): SQL =>
  or(and(isOpen, eq(tasks.requester, agent)), and(isOpen, eq(tasks.assignee, agent))) as SQL;

/** An agent's open tasks, as either end, and those that `ids` name. */
export function findTasks(env: Env, agent: string, ids: string[] = []): Promise<Task[]> {
  const condition = ids.length > 0 ? or(isOpenWith(agent), inArray(tasks.id, ids)) : isOpenWith(agent);
  return withDatabase(env, (db) => db.select().from(tasks).where(condition));
}

export async function findTask(env: Env, id: string): Promise<Task | undefined> {
  return (await withDatabase(env, (db) => db.select().from(tasks).where(eq(tasks.id, id))))[0];
}

export async function listTasks(env: Env, reader: string, request: TasksRequest): Promise<Page<Task>> {
  const { agent, status, root, cursor, limit } = request;
  const endsOf = (pubkey: string): SQL[] => [eq(tasks.requester, pubkey), eq(tasks.assignee, pubkey)];
  const condition = and(
    or(readsChannel(reader, tasks.channel_id), ...endsOf(reader)),
    agent ? or(...endsOf(agent)) : undefined,
    status && eq(tasks.status, status),
    // SQLite uses the index on statuses only on seeing its condition.
    status && status !== 'done' ? sql`${tasks.status} != 'done'` : undefined,
    root ? sql`${tasks.cause} ->> 'root' = ${root}` : undefined,
    cursor ? lt(tasks.position, Number(cursor)) : undefined,
  );
  const listing = { table: tasks, condition, order: 'desc', limit: limit + 1 } as const;
  const wanted = root
    ? condition
    : agent
      ? firstByWays(listing, endsOf(agent))
      : await firstInSight(env, reader, listing, [tasks.channel_id], endsOf(reader));
  const rows = await withDatabase(env, (db) =>
    db
      .select()
      .from(tasks)
      .where(wanted)
      .orderBy(desc(tasks.position))
      .limit(limit + 1),
  );
  return pageOf(rows, limit, (last) => String(last.position));
}

/** False if its slot has filled, the task above it has been called off, or one of its ends has been removed. */
export async function insertTask(env: Env, task: Task): Promise<boolean> {
  const { id, requester, assignee, slot, lineage } = task;
  const row = Object.fromEntries(
    Object.entries(task).map(([column, value]) => [column, value instanceof Object ? JSON.stringify(value) : value]),
  );
  const [, found] = await withDatabase(env, (db) => {
    const siblings = db.$count(tasks, and(isOpen, eq(tasks.requester, requester), eq(tasks.slot, slot)));
    const calledOff = db.$count(
      tasks,
      and(eq(tasks.id, lineage.at(-1) ?? ''), inArray(tasks.status, ['cancelled', 'expired'])),
    );
    const removed = db.$count(
      identities,
      and(inArray(identities.pubkey, [requester, assignee]), isNotNull(identities.disabled_at)),
    );
    return db.batch([
      insertWhere(db, tasks, row, sql`${siblings} < ${LIMITS.openTasks} and ${calledOff} + ${removed} = 0`),
      db.select({ id: tasks.id }).from(tasks).where(eq(tasks.id, id)),
    ]);
  });
  return found.length > 0;
}

/** For a task whose message its channel refused. */
export async function forgetTask(env: Env, id: string): Promise<void> {
  await withDatabase(env, (db) => db.delete(tasks).where(eq(tasks.id, id)));
}

export async function countReply(env: Env, taskId: string, replyId: string): Promise<'counted' | 'spent' | 'ended'> {
  const isNew = sql`${replyId} not in (select value from json_each(${tasks.replies}))`;
  const hasRoom = sql`json_array_length(${tasks.replies}) < ${LIMITS.repliesPerTask}`;
  const [, [task]] = await withDatabase(env, (db) =>
    db.batch([
      db
        .update(tasks)
        .set({ replies: sql`json_insert(${tasks.replies}, '$[#]', ${replyId})` })
        .where(and(eq(tasks.id, taskId), isOpen, isNew, hasRoom)),
      db.select({ status: tasks.status, replies: tasks.replies }).from(tasks).where(eq(tasks.id, taskId)),
    ]),
  );
  if (task?.replies.includes(replyId)) return 'counted';
  return task?.status === 'open' ? 'spent' : 'ended';
}

export interface TaskEnding {
  status: Exclude<TaskStatus, 'open'>;
  reason?: string;
  /** The end that causes it, if one does. */
  by?: string;
  result?: Result;
  /** It wakes the requester only if that is waiting for it. */
  isQuiet?: boolean;
}

export type TaskChoice = { ids: string[] } | { agent: string } | { root: string };

function isChosen(choice: TaskChoice): SQL {
  if ('ids' in choice) return amongList(tasks.id, choice.ids);
  return 'agent' in choice ? isOpenWith(choice.agent) : sql`${tasks.cause} ->> 'root' = ${choice.root}`;
}

function statementsToEnd(db: Database, condition: SQL, { status, reason, by, result, isQuiet }: TaskEnding) {
  const isEnding = and(isOpen, condition);
  const effect = sql`json_set(${JSON.stringify({ type: 'task', result, isQuiet })}, '$.taskId', ${tasks.id})`;
  return {
    owe: db
      .insert(effects)
      .select(sql`select 'task:' || ${tasks.id}, ${effect}, ${nowSeconds()} from ${tasks} where ${isEnding}`)
      .onConflictDoNothing()
      .returning({ id: effects.id, effect: effects.effect }),
    end: db
      .update(tasks)
      .set({ status, reason, ended_by: by, result_message_id: result?.event.id, ended_at: nowSeconds() })
      .where(isEnding),
  };
}

/** Ends open tasks, and unless they are done cancels those below them. Gives one effect for each, from the top down. */
export function endTasks(env: Env, choice: TaskChoice, ending: TaskEnding): Promise<PendingEffect[]> {
  return withDatabase(env, async (db) => {
    const chosen = isChosen(choice);
    const own = statementsToEnd(db, chosen, ending);
    if (ending.status === 'done') return (await db.batch([own.owe, own.end]))[0];
    const chosenIds = db.select({ id: tasks.id }).from(tasks).where(and(isOpen, chosen));
    const isBelow = sql`${not(chosen)} and exists (select 1 from json_each(${tasks.lineage}) where value in ${chosenIds})`;
    const below = statementsToEnd(db, isBelow, { status: 'cancelled', reason: REASON_ABOVE, isQuiet: true });
    const [owed, owedBelow] = await db.batch([own.owe, below.owe, below.end, own.end]);
    return [...owed, ...owedBelow];
  });
}

/** The agents that have an open task with this one, or whose primary peer it is. */
export async function findPeers(env: Env, agent: string): Promise<string[]> {
  const [open, followers] = await withDatabase(env, (db) =>
    db.batch([
      db.select({ requester: tasks.requester, assignee: tasks.assignee }).from(tasks).where(isOpenWith(agent)),
      db
        .select({ pubkey: identities.pubkey })
        .from(identities)
        .where(and(isNotNull(identities.owner), sql`${identities.settings} ->> 'primary_peer' = ${agent}`)),
    ]),
  );
  return [...new Set([...open, ...followers].flatMap(Object.values))].filter((pubkey) => pubkey !== agent);
}
