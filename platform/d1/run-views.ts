import { and, desc, eq, getTableColumns, lt, or, type SQL, sql } from 'drizzle-orm';
import type { Ask } from '../../core/asks.ts';
import type { OwnedRun, RunsRequest } from '../../operations/ports.ts';
import { type Page, pageOf, type RunView } from '../../protocol/views.ts';
import type { Env } from '../env.ts';
import { tokensOfRun } from './budgets.ts';
import { withDatabase } from './database.ts';
import { firstInSight, readsChannel, withOwnAgents } from './readable-pages.ts';
import { treeOf } from './run-tree.ts';
import { identities, runs } from './schema.ts';

export interface StoredRun extends OwnedRun {
  position: number;
  asks: Ask[];
}

/** A workflow's run can hold what it has read or written in any of its channels. */
export const readsAllItsChannels = (reader: string): SQL =>
  sql`not exists (select 1 from json_each(runs.channels) touched where not ${readsChannel(reader, sql`touched.value`)})`;

const rolledUp = (field: 'input_tokens' | 'output_tokens'): SQL<number> =>
  sql`(select total(${tokensOfRun(field)}) from runs below where below.id in ${treeOf(sql`runs.id`)})`;

const isOwnScript = (reader: string): SQL =>
  sql`(${runs.kind} = 'script' and ${runs.agent} in ${withOwnAgents(reader)})`;

/** A script goes on without its channel, so its author must not lose sight of it. */
const isShownTo = (reader: string): SQL | undefined =>
  or(and(readsChannel(reader, runs.channel_id), readsAllItsChannels(reader)), isOwnScript(reader));

async function selectRuns(env: Env, reader: string, condition: SQL | undefined, limit: number): Promise<StoredRun[]> {
  const {
    cause_root: _root,
    starter: _starter,
    turns: _turns,
    channels: _channels,
    trace: _trace,
    usage: _usage,
    ...columns
  } = getTableColumns(runs);
  const tokens = { input_tokens: rolledUp('input_tokens'), output_tokens: rolledUp('output_tokens') };
  const rows = await withDatabase(env, (db) =>
    db
      .select({ ...columns, ...tokens, agent_name: identities.name, owner: identities.owner })
      .from(runs)
      .leftJoin(identities, eq(identities.pubkey, runs.agent))
      .where(condition)
      .orderBy(desc(runs.position))
      .limit(limit),
  );
  return rows.map(({ position, asks, owner, runner, ...row }) => {
    const run = { ...row, ask_event_ids: asks.flatMap(({ eventId }) => eventId || []) };
    const hasDetails = reader === owner || (run.kind === 'script' && reader === run.agent);
    const withheld = run.kind === 'script' && !hasDetails && { result: null, error_message: null };
    const askers = asks.map(({ asker }) => asker.pubkey);
    return { position, asks, askers, owner, runner, hasDetails, run: { ...run, ...withheld } };
  });
}

export async function findRun(env: Env, reader: string, runId: string): Promise<StoredRun | undefined> {
  return (await selectRuns(env, reader, and(isShownTo(reader), eq(runs.id, runId)), 1))[0];
}

/** An owner decides for their agent even in a channel that they cannot read. */
export async function findAgentOfRun(env: Env, owner: string, runId: string): Promise<string | undefined> {
  return (await selectRuns(env, owner, and(eq(identities.owner, owner), eq(runs.id, runId)), 1))[0]?.run.agent;
}

export async function listRuns(env: Env, reader: string, request: RunsRequest): Promise<Page<RunView>> {
  const { agent, channelId, status, parent_id, cursor, limit } = request;
  const condition = and(
    isShownTo(reader),
    agent ? eq(runs.agent, agent) : undefined,
    channelId ? eq(runs.channel_id, channelId) : undefined,
    status && eq(runs.status, status),
    // SQLite uses the index on statuses only on seeing its condition.
    status && status !== 'succeeded' ? sql`${runs.status} != 'succeeded'` : undefined,
    parent_id ? eq(runs.parent_id, parent_id) : undefined,
    cursor ? lt(runs.position, Number(cursor)) : undefined,
  );
  const listing = { table: runs, condition, order: 'desc', limit: limit + 1 } as const;
  const wanted =
    channelId || parent_id
      ? condition
      : await firstInSight(env, reader, listing, [runs.channel_id], [isOwnScript(reader)]);
  const rows = await selectRuns(env, reader, wanted, limit + 1);
  const page = pageOf(rows, limit, (last) => String(last.position));
  return { ...page, items: page.items.map(({ run }) => run) };
}
