import { DrizzleQueryError, getTableColumns, type SQL, type SQLWrapper, sql } from 'drizzle-orm';
import { type DrizzleD1Database, drizzle } from 'drizzle-orm/d1';
import type { SQLiteTable } from 'drizzle-orm/sqlite-core';
import type { Env } from '../env.ts';
import { retrying } from '../retry.ts';
import { migrate } from './migrate.ts';

export type Database = DrizzleD1Database;

const migrated = new WeakMap<D1Database, Database>();

/** The only way to D1. It migrates on first use, and `work` must be safe to repeat. */
export function withDatabase<Result>(env: Env, work: (db: Database) => PromiseLike<Result>): Promise<Result> {
  return retrying(async () => {
    let db = migrated.get(env.DB);
    if (!db) {
      await migrate(env.DB);
      db = drizzle(env.DB);
      migrated.set(env.DB, db);
    }
    try {
      return await work(db);
    } catch (error) {
      // Drizzle's message lists the parameters, which must not reach a log.
      throw error instanceof DrizzleQueryError ? error.cause : error;
    }
  });
}

/** D1 takes 100 parameters, so a list is bound as one. */
export function amongList(column: SQLWrapper, values: readonly string[]): SQL {
  return sql`${column} in (select value from json_each(${JSON.stringify(values)}))`;
}

/** Inserts a row, given as it is stored, if the condition holds and the row is not there yet. */
export function insertWhere(
  db: Database,
  table: SQLiteTable,
  row: Partial<Record<string, string | number | SQL | null>>,
  condition: SQL,
) {
  const values = Object.keys(getTableColumns(table)).map((column) => sql`${row[column] ?? null}`);
  return db
    .insert(table)
    .select(sql`select ${sql.join(values, sql`, `)} where ${condition}`)
    .onConflictDoNothing();
}
