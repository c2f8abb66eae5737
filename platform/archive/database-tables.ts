import type { Value } from '../../protocol/archive.ts';
import { releaseOf } from './snapshot.ts';
import { LIST_COLUMNS, type Table, tablesOf } from './tables.ts';

/** These are about the deployment, and not the workspace. */
const LEFT_OUT = ['applied_migrations', 'd1_migrations', 'transfers', 'marked_objects'];

export async function archivedTables(db: D1Database): Promise<Table[]> {
  return tablesOf(await db.prepare(LIST_COLUMNS).raw<Value[]>()).filter(({ name }) => !LEFT_OUT.includes(name));
}

export async function releasingStatements(db: D1Database): Promise<D1PreparedStatement[]> {
  return (await archivedTables(db)).flatMap(releaseOf).map((statement) => db.prepare(statement));
}
