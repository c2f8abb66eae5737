import type { Part } from '../../platform/index/parts.ts';
import type { StorePage } from '../../protocol/archive.ts';
import { Documents } from './documents.ts';

/** Loads a page of an archived index, and enters its events into the full-text index, which no archive holds. */
export function restorePage<Result>(
  sql: SqlStorage,
  part: Part,
  page: StorePage,
  load: (page: StorePage) => Result,
): Result {
  const { last } = sql.exec<{ last: number }>('SELECT coalesce(max(pos), 0) AS last FROM events').one();
  // The notifications that were due are the old relay's to send.
  const result = load({ ...page, tables: page.tables.filter(({ table }) => table !== 'pushes') });
  const documents = new Documents(sql, part);
  const added = sql.exec<{ document: number }>('SELECT document FROM events WHERE pos > ? AND document > 0', last);
  for (const { document } of added) documents.add(document);
  documents.flush();
  return result;
}
