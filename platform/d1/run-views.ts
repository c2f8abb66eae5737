import { and, desc, eq, getTableColumns, lt, type SQL, sql } from 'drizzle-orm';
import type { Ask } from '../../core/asks.ts';
import type { RunsRequest } from '../../operations/ports.ts';
import { type Page, pageOf, type RunView } from '../../protocol/views.ts';
import type { Env } from '../env.ts';
import { isReadable, membershipOf } from './channels.ts';
import { withDatabase } from './database.ts';
import { channels, identities, memberships, runs } from './schema.ts';

export interface StoredRun {
  position: number;
  run: RunView;
  asks: Ask[];
  /** Of its agent. */
  owner: string | null;
}

/** A workflow's run can hold what it has read or written in any of its channels. */
export const readsAllItsChannels = (reader: string): SQL =>
  sql`not exists (select 1 from json_each(runs.channels) touched
    where not exists (select 1 from channels own where own.id = touched.value and own.visibility = 'open')
      and not exists (select 1 from memberships own where own.channel_id = touched.value and own.pubkey = ${reader} and own.role is not null))`;

async function selectRuns(env: Env, reader: string, condition: SQL | undefined, limit: number): Promise<StoredRun[]> {
  const {
    cause_root: _root,
    starter: _starter,
    turns: _turns,
    channels: _channels,
    trace: _trace,
    ...columns
  } = getTableColumns(runs);
  const rows = await withDatabase(env, (db) =>
    db
      .select({ ...columns, agent_name: identities.name, owner: identities.owner })
      .from(runs)
      .innerJoin(channels, eq(channels.id, runs.channel_id))
      .leftJoin(memberships, membershipOf(reader))
      .leftJoin(identities, eq(identities.pubkey, runs.agent))
      .where(condition)
      .orderBy(desc(runs.position))
      .limit(limit),
  );
  return rows.map(({ position, asks, owner, usage, ...run }) => {
    const attempts = Object.values(usage ?? {});
    const input_tokens = attempts.reduce((sum, each) => sum + each.input_tokens, 0);
    const output_tokens = attempts.reduce((sum, each) => sum + each.output_tokens, 0);
    const ask_event_ids = asks.map(({ eventId }) => eventId);
    return { position, asks, owner, run: { ...run, ask_event_ids, input_tokens, output_tokens } };
  });
}

export async function findRun(env: Env, reader: string, runId: string): Promise<StoredRun | undefined> {
  return (await selectRuns(env, reader, and(isReadable, readsAllItsChannels(reader), eq(runs.id, runId)), 1))[0];
}

/** An owner decides for their agent even in a channel that they cannot read. */
export async function findAgentOfRun(env: Env, owner: string, runId: string): Promise<string | undefined> {
  return (await selectRuns(env, owner, and(eq(identities.owner, owner), eq(runs.id, runId)), 1))[0]?.run.agent;
}

export async function listRuns(env: Env, reader: string, request: RunsRequest): Promise<Page<RunView>> {
  const { agent, channelId, status, cursor, limit } = request;
  const condition = and(
    isReadable,
    readsAllItsChannels(reader),
    agent ? eq(runs.agent, agent) : undefined,
    channelId ? eq(runs.channel_id, channelId) : undefined,
    status && eq(runs.status, status),
    cursor ? lt(runs.position, Number(cursor)) : undefined,
  );
  const page = pageOf(await selectRuns(env, reader, condition, limit + 1), limit, (last) => String(last.position));
  return { ...page, items: page.items.map(({ run }) => run) };
}
