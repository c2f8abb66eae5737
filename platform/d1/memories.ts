import { and, desc, eq, inArray, like, type SQL, sql } from 'drizzle-orm';
import { nowSeconds } from '../../protocol/event.ts';
import type { MemoryFile } from '../../protocol/hosting.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { Env } from '../env.ts';
import { withDatabase } from './database.ts';
import { memories } from './schema.ts';

const FIRST_LINE_LENGTH = 100;

/** Whose memory, and in which channel. Without a channel, it is all that the agent keeps, and writes go to what is shared. */
export interface MemoryPlace {
  agent: string;
  channelId?: string;
}

/** What is learnt in an open channel is shared, and elsewhere stays there. */
const shelfOf = ({ channelId = '' }: MemoryPlace): SQL =>
  sql`iif(exists (select 1 from channels where id = ${channelId} and visibility = 'open'), '', ${channelId})`;

const isSeenFrom = ({ agent, channelId }: MemoryPlace): SQL | undefined =>
  and(eq(memories.agent, agent), channelId === undefined ? undefined : inArray(memories.channel_id, ['', channelId]));

/** A channel's own file hides a shared one of the same path. */
const unhidden = <Row extends { path: string }>(rows: Row[]): Row[] => [
  ...new Map(rows.map((row) => [row.path, row])).values(),
];

export async function listMemory(env: Env, place: MemoryPlace): Promise<MemoryFile[]> {
  const { path, channel_id, size, first_line, updated_at } = memories;
  const rows = await withDatabase(env, (db) =>
    db
      .select({ path, channel_id, size, first_line, updated_at })
      .from(memories)
      .where(isSeenFrom(place))
      .orderBy(path, channel_id),
  );
  return (place.channelId === undefined ? rows : unhidden(rows)).map((row) => ({
    ...row,
    channel_id: row.channel_id || null,
  }));
}

export async function readMemory(
  env: Env,
  { agent, channelId = '' }: MemoryPlace,
  path: string,
): Promise<string | undefined> {
  const [row] = await withDatabase(env, (db) =>
    db
      .select({ content: memories.content })
      .from(memories)
      .where(and(isSeenFrom({ agent, channelId }), eq(memories.path, path)))
      .orderBy(desc(memories.channel_id))
      .limit(1),
  );
  return row?.content;
}

export async function readMemoryFolder(
  env: Env,
  place: MemoryPlace,
  folder: string,
): Promise<Record<'path' | 'content', string>[]> {
  const { path, content, channel_id } = memories;
  const rows = await withDatabase(env, (db) =>
    db
      .select({ path, content })
      .from(memories)
      .where(and(isSeenFrom(place), like(path, `${folder}/%`)))
      .orderBy(path, channel_id),
  );
  return unhidden(rows);
}

/** A file that stays in its channel though that has since been opened is still changed in its place. */
const shelfFor = (place: MemoryPlace, path: string): SQL =>
  sql`coalesce((select channel_id from memories own where own.agent = ${place.agent} and own.channel_id = ${place.channelId ?? ''} and own.path = ${path}), ${shelfOf(place)})`;

/** False if the quota has no room for it. */
export async function writeMemory(env: Env, place: MemoryPlace, path: string, content: string): Promise<boolean> {
  const [{ agent }, shelf] = [place, shelfFor(place, path)];
  const size = new TextEncoder().encode(content).length;
  const firstLine = (/\S.*/.exec(content)?.[0] ?? '').slice(0, FIRST_LINE_LENGTH).toWellFormed();
  const hasRoom = sql`(select count(*) < ${LIMITS.memoryFiles} and total(size) + ${size} <= ${LIMITS.memoryBytes}
    from memories where agent = ${agent} and (channel_id, path) != (${shelf}, ${path}))`;
  const isMember = sql`exists (select 1 from identities where pubkey = ${agent} and disabled_at is null)`;
  const { meta } = await withDatabase(env, (db) =>
    db.run(sql`insert into ${memories} select ${agent}, ${shelf}, ${path}, ${size}, ${firstLine}, ${nowSeconds()}, ${content}
      where ${hasRoom} and ${isMember}
      on conflict do update set (size, first_line, updated_at, content) =
        (excluded.size, excluded.first_line, excluded.updated_at, excluded.content)`),
  );
  return meta.changes > 0;
}

export async function deleteMemory(env: Env, place: MemoryPlace, path: string): Promise<boolean> {
  const { meta } = await withDatabase(env, (db) =>
    db
      .delete(memories)
      .where(
        and(eq(memories.agent, place.agent), eq(memories.channel_id, shelfFor(place, path)), eq(memories.path, path)),
      ),
  );
  return meta.changes > 0;
}
