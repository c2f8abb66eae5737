import { and, eq, lt, notInArray, sql } from 'drizzle-orm';
import { nowSeconds } from '../../protocol/event.ts';
import type { Env } from '../env.ts';
import { amongList, withDatabase } from './database.ts';
import { identities, markedObjects, transfers } from './schema.ts';

export type Transfer = typeof transfers.$inferSelect;

const isExport = eq(transfers.kind, 'export');
const isImport = eq(transfers.kind, 'import');

/** It takes the place of an earlier one, whose program may have died. */
export async function recordExport(env: Env, id: string): Promise<void> {
  const set = { id, touched_at: nowSeconds() };
  await withDatabase(env, (db) =>
    db
      .insert(transfers)
      .values({ kind: 'export', ...set })
      .onConflictDoUpdate({ target: transfers.kind, set }),
  );
}

/** Tells whether it is still the export that is under way. */
export async function touchExport(env: Env, id: string): Promise<boolean> {
  const { meta } = await withDatabase(env, (db) =>
    db
      .update(transfers)
      .set({ touched_at: nowSeconds() })
      .where(and(isExport, eq(transfers.id, id))),
  );
  return meta.changes > 0;
}

export async function findIdleExport(env: Env, idleSeconds: number): Promise<Transfer | undefined> {
  const isIdle = lt(transfers.touched_at, nowSeconds() - idleSeconds);
  return withDatabase(env, (db) => db.select().from(transfers).where(and(isExport, isIdle)).get());
}

export async function forgetExport(env: Env, id: string): Promise<void> {
  await withDatabase(env, (db) => db.delete(transfers).where(and(isExport, eq(transfers.id, id))));
}

export async function recordMarked(env: Env, id: string, objects: string[]): Promise<void> {
  await withDatabase(env, (db) =>
    db
      .insert(markedObjects)
      .select(sql`select ${id}, value from json_each(${JSON.stringify(objects)}) where true`)
      .onConflictDoNothing(),
  );
}

/** Those whose export is over. */
export function findLeftMarked(env: Env, limit: number): Promise<(typeof markedObjects.$inferSelect)[]> {
  return withDatabase(env, (db) => {
    const current = db.select({ id: transfers.id }).from(transfers).where(isExport);
    return db.select().from(markedObjects).where(notInArray(markedObjects.export_id, current)).limit(limit);
  });
}

export async function forgetMarked(env: Env, id: string, objects: string[]): Promise<void> {
  const areThese = and(eq(markedObjects.export_id, id), amongList(markedObjects.object, objects));
  await withDatabase(env, (db) => db.delete(markedObjects).where(areThese));
}

export function findImport(env: Env): Promise<Transfer | undefined> {
  return withDatabase(env, (db) => db.select().from(transfers).where(isImport).get());
}

export async function hasIdentities(env: Env): Promise<boolean> {
  return (await withDatabase(env, (db) => db.select({ one: sql`1` }).from(identities).limit(1))).length > 0;
}

export async function recordImport(env: Env, id: string): Promise<void> {
  await withDatabase(env, (db) =>
    db.insert(transfers).values({ kind: 'import', id, touched_at: nowSeconds() }).onConflictDoNothing(),
  );
}

export async function recordImportStep(env: Env, steps: number, is_complete: boolean): Promise<void> {
  await withDatabase(env, (db) =>
    db
      .update(transfers)
      .set({ steps, is_complete, touched_at: nowSeconds() })
      .where(and(isImport, lt(transfers.steps, steps))),
  );
}
