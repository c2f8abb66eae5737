import { type SQL, sql } from 'drizzle-orm';
import type { SQLiteColumn } from 'drizzle-orm/sqlite-core';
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

interface Listing<Row> {
  /** A row in a readable channel has its id in one of these. */
  channelColumns: SQLiteColumn[];
  /** Conditions, each with an index, that cover the rows which the reader sees in other channels. */
  otherWays: SQL[];
  isNewestFirst: boolean;
  /** The first rows that the reader may see, of those that also meet `way`. */
  select(way?: SQL): Promise<Row[]>;
}

/** The first rows by each way, merged in order. Only as many as one way gives are sure to have no gap. */
export async function selectByWays<Row extends { position: number }>(
  ways: SQL[],
  { select, isNewestFirst }: Pick<Listing<Row>, 'select' | 'isNewestFirst'>,
): Promise<Row[]> {
  const found = (await Promise.all(ways.map((way) => select(way)))).flat();
  const rows = [...new Map(found.map((row) => [row.position, row])).values()];
  return rows.sort((one, other) => (one.position - other.position) * (isNewestFirst ? -1 : 1));
}

export async function selectInSight<Row extends { position: number }>(
  env: Env,
  reader: string,
  listing: Listing<Row>,
): Promise<Row[]> {
  const few = await channelsIfFew(env, reader);
  if (!few) return listing.select();
  return selectByWays(
    [...listing.channelColumns.map((column) => amongList(column, few)), ...listing.otherWays],
    listing,
  );
}

/** The reader's key and their agents', as a subquery. */
export const withOwnAgents = (reader: string): SQL =>
  sql`(select ${reader} union all select own.pubkey from identities own where own.owner = ${reader})`;
