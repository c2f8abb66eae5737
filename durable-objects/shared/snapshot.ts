import { markingOf, releaseOf } from '../../platform/archive/snapshot.ts';
import { LIST_COLUMNS, type Table, tablesOf } from '../../platform/archive/tables.ts';
import type { Value } from '../../protocol/archive.ts';
import { deleteEntries, keepEntries, liveEntries, releaseEntries, SNAPSHOT_KEY } from './entries.ts';

/** The id of the export for which this object keeps a snapshot. */
export const snapshotOf = ({ kv }: DurableObjectStorage): string | undefined => kv.get(SNAPSHOT_KEY);

export const storesNothing = ({ kv }: DurableObjectStorage): boolean => [...liveEntries(kv, 1)].length === 0;

export const rowsOf = (sql: SqlStorage, statement: string, ...values: Value[]): Value[][] => [
  ...sql.exec(statement, ...values).raw<Value[]>(),
];

export const tablesIn = ({ sql }: DurableObjectStorage): Table[] => tablesOf(rowsOf(sql, LIST_COLUMNS));

/** Without this, no trigger sees the row that `REPLACE` deletes. It lasts until the object leaves memory. */
export function watchReplacements({ sql }: DurableObjectStorage): void {
  sql.exec('PRAGMA recursive_triggers = ON');
}

export function takeSnapshot(storage: DurableObjectStorage, id: string): void {
  watchReplacements(storage);
  storage.transactionSync(() => {
    for (const statement of tablesIn(storage).flatMap(markingOf)) storage.sql.exec(statement);
    keepEntries(storage.kv);
    storage.kv.put(SNAPSHOT_KEY, id);
  });
}

export function dropSnapshot(storage: DurableObjectStorage): void {
  if (snapshotOf(storage) === undefined) return;
  storage.transactionSync(() => {
    for (const statement of tablesIn(storage).flatMap(releaseOf)) storage.sql.exec(statement);
    releaseEntries(storage.kv);
  });
}

/** `deleteAll` for an object without tables. It spares a snapshot that an export has yet to read. */
export function eraseEntries(storage: DurableObjectStorage): Promise<void> {
  if (snapshotOf(storage) === undefined) return storage.deleteAll();
  deleteEntries(storage.kv, liveEntries(storage.kv));
  return storage.deleteAlarm();
}
