import bundled from '../../migrations/migrations.js';
import { newerFormat } from '../../protocol/formats.ts';
import { releasingStatements } from '../archive/database-tables.ts';

const MIGRATIONS: string[] = Object.values(bundled.migrations);

export const DATABASE_FORMAT: number = MIGRATIONS.length;

async function appliedCount(db: D1Database): Promise<number> {
  const [, counted] = await db.batch<{ count: number }>([
    db.prepare('CREATE TABLE IF NOT EXISTS applied_migrations (number INTEGER PRIMARY KEY)'),
    db.prepare('SELECT count(*) AS count FROM applied_migrations'),
  ]);
  return counted?.results[0]?.count ?? 0;
}

/** Drizzle's own migrator for D1 reads files, which a Worker cannot. */
export async function migrate(db: D1Database): Promise<void> {
  const applied = await appliedCount(db);
  if (applied > MIGRATIONS.length) throw new Error(newerFormat('D1', applied, DATABASE_FORMAT).message);
  if (applied === MIGRATIONS.length) return;
  const statements = MIGRATIONS.slice(applied).flatMap((migration, offset) => [
    db.prepare('INSERT INTO applied_migrations VALUES (?)').bind(applied + offset),
    ...migration.split('--> statement-breakpoint').map((statement) => db.prepare(statement)),
  ]);
  // The triggers of an export's snapshot name the columns as they were.
  const releasing = applied > 0 ? await releasingStatements(db) : [];
  try {
    await db.batch([...releasing, ...statements]);
  } catch (error) {
    // Of two isolates that migrate at once, one fails on the first insert and changes nothing.
    if ((await appliedCount(db)) !== MIGRATIONS.length) throw error;
  }
}
