import { and, type SQL, sql } from 'drizzle-orm';
import type { SQLiteColumn, SQLiteTable } from 'drizzle-orm/sqlite-core';
import type { Env } from '../env.ts';
import { amongList, withDatabase } from './database.ts';

// A page that walks a whole table could pass nearly all of it for a reader who sees little. Such a reader's keeps to their channels.

const FEW_CHANNELS = 32;

/** The channels that a reader can read, if they are few. */
export async function channelsIfFew(env: Env, reader: string): Promise<string[] | undefined> {
  const rows = await withDatabase(env, (db) =>
    db.all<{ id: string }>(sql`select id from channels where visibility = 'open'
      union all select channel_id from memberships cross join channels on id = channel_id
        where pubkey = ${reader} and role is not null and visibility != 'open' limit ${FEW_CHANNELS + 1}`),
  );
  return rows.length <= FEW_CHANNELS ? rows.map(({ id }) => id) : undefined;
}

/** True if the reader can read the channel that `channelId` names. */
export const readsChannel = (reader: string | SQL, channelId: SQL | SQLiteColumn): SQL =>
  sql`(exists (select 1 from channels own where own.id = ${channelId} and own.visibility = 'open')
    or exists (select 1 from memberships own where own.channel_id = ${channelId} and own.pubkey = ${reader} and own.role is not null))`;

export interface Listing {
  table: SQLiteTable & { position: SQLiteColumn };
  /** All that a row must meet. It names no other table, since SQLite leaves an index early only without a join. */
  condition: SQL | undefined;
  order: 'asc' | 'desc';
  limit: number;
}

/** True of the listing's first rows by each of these ways, which together must cover all its rows and each have an index. */
export function firstByWays({ table, condition, order, limit }: Listing, ways: SQL[]): SQL {
  const firsts = ways.map(
    (way) => sql`select * from (select ${table.position} from ${table} where ${and(condition, way)}
      order by ${table.position} ${sql.raw(order)} limit ${limit})`,
  );
  return sql`${table.position} in (${sql.join(firsts, sql` union all `)})`;
}

/** A reader sees rows that name one of their channels in one of `channelColumns`, and those of `otherWays`. */
export async function firstInSight(
  env: Env,
  reader: string,
  listing: Listing,
  channelColumns: SQLiteColumn[],
  otherWays: SQL[],
): Promise<SQL | undefined> {
  const few = await channelsIfFew(env, reader);
  if (!few) return listing.condition;
  return firstByWays(listing, [...channelColumns.map((column) => amongList(column, few)), ...otherWays]);
}

/** The reader's key and their agents', as a subquery. */
export const withOwnAgents = (reader: string): SQL =>
  sql`(select ${reader} union all select own.pubkey from identities own where own.owner = ${reader})`;
