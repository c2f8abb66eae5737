import type { PageRead, Place, StorePage, Value } from '../../protocol/archive.ts';
import { nowSeconds } from '../../protocol/event.ts';
import { newerFormat } from '../../protocol/formats.ts';
import type { Refusal } from '../../protocol/refusal.ts';
import { withDatabase } from '../d1/database.ts';
import { DATABASE_FORMAT } from '../d1/migrate.ts';
import type { Env } from '../env.ts';
import { hostOf } from '../hosting.ts';
import { clockOf } from '../runners.ts';
import { archivedTables, releasingStatements } from './database-tables.ts';
import { markingOf, readTables } from './snapshot.ts';
import { insertionOf, type Query } from './tables.ts';

// D1 as one of an archive's stores.

// A script that D1 shows as ended may still owe its result to its parent, for as long as its `Runner` keeps trying.
const CLOSING_SECONDS = 600;

/** Objects cannot be listed, but D1 names each one that may hold something. */
function listingsOfObjects(db: D1Database): D1PreparedStatement[] {
  const isOpen = `completed_at IS NULL OR (kind = 'script' AND completed_at > ${nowSeconds() - CLOSING_SECONDS})`;
  return [
    "'channel/' || id AS object FROM channels",
    "'agent/' || pubkey AS object FROM identities WHERE type = 'agent'",
    `'runner/${hostOf('')}' || agent AS object FROM hostings`,
    `'runner/${clockOf('')}' || id AS object FROM workflows WHERE definition ->> '$.trigger.on' = 'schedule'`,
    `'runner/' || runner AS object FROM runs WHERE runner IS NOT NULL AND (${isOpen})`,
    // A run that is held up at its chain's limit has no row yet.
    "'runner/' || held.key AS object FROM chains, json_each(holders) held WHERE held.key != held.value",
  ].map((listing) => db.prepare(`SELECT DISTINCT ${listing}`));
}

/** Gives the objects that D1 names at the moment of the mark. */
export function markDatabase(env: Env): Promise<string[]> {
  return withDatabase(env, async () => {
    const marking = (await archivedTables(env.DB)).flatMap(markingOf).map((statement) => env.DB.prepare(statement));
    const outcomes = await env.DB.batch<{ object: string }>([...marking, ...listingsOfObjects(env.DB)]);
    return outcomes.slice(marking.length).flatMap(({ results }) => results.map(({ object }) => object));
  });
}

export function readDatabase(env: Env, from: Place): Promise<PageRead> {
  const query: Query = (statement, ...values) =>
    env.DB.prepare(statement)
      .bind(...values)
      .raw<Value[]>();
  return withDatabase(env, async () => {
    const all = await archivedTables(env.DB);
    const { tables, next } = await readTables(query, all, from);
    return { page: { format: DATABASE_FORMAT, tables, entries: [] }, next: next.part < all.length ? next : undefined };
  });
}

export async function releaseDatabase(env: Env): Promise<void> {
  await withDatabase(env, async () => env.DB.batch(await releasingStatements(env.DB)));
}

export async function loadDatabase(env: Env, { format, tables }: StorePage): Promise<Refusal | undefined> {
  if (format > DATABASE_FORMAT) return newerFormat("the archive's D1", format, DATABASE_FORMAT);
  const statements = tables.flatMap((rows) => {
    const insertion = env.DB.prepare(insertionOf(rows));
    return rows.rows.map((row) => insertion.bind(...row));
  });
  if (statements.length > 0) await withDatabase(env, () => env.DB.batch(statements));
  return undefined;
}
