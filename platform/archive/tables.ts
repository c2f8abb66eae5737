import type { Rows, Value } from '../../protocol/archive.ts';

// The tables of an SQLite database, be it D1 or an object's.

export type Query = (statement: string, ...values: Value[]) => Value[][] | Promise<Value[][]>;

export interface Table {
  name: string;
  /** Those of the key come first. */
  columns: string[];
  keyLength: number;
}

export const KEPT_PREFIX = 'kept_';

// A full-text index and its own tables are left out, since they follow from the rest.
const OWN_TABLES = `SELECT name, sql FROM sqlite_master t WHERE type = 'table'
  AND name NOT GLOB 'sqlite_*' AND name NOT GLOB '_cf_*' AND name NOT GLOB '${KEPT_PREFIX}*'
  AND NOT EXISTS (SELECT 1 FROM sqlite_master v WHERE v.sql LIKE 'CREATE VIRTUAL%' AND t.name || '_' GLOB v.name || '_*')`;

export const LIST_COLUMNS = `WITH own AS MATERIALIZED (${OWN_TABLES})
  SELECT own.name AS table_name, own.sql LIKE '%WITHOUT ROWID' AS has_no_rowid, c.name, c.type, c.pk
  FROM own, pragma_table_info(own.name) c ORDER BY own.name, c.pk = 0, c.pk, c.cid`;

/** From the rows of `LIST_COLUMNS`. A table's key is its rowid where it has one, so that its rows keep their order. */
export function tablesOf(listed: Value[][]): Table[] {
  return Array.from(
    Map.groupBy(listed, ([table]) => table as string),
    ([name, rows]) => {
      const columns = rows.map(([, , column]) => column as string);
      const primary = rows.filter(([, , , , position]) => position !== 0);
      const isRowid = primary.length === 1 && /^integer$/i.test(`${primary[0]?.[3]}`);
      return rows[0]?.[1] || isRowid
        ? { name, columns, keyLength: primary.length }
        : { name, columns: ['rowid', ...columns], keyLength: 1 };
    },
  );
}

export const listOf = (columns: string[], prefix = ''): string => columns.map((name) => `${prefix}"${name}"`).join();

export const parametersFor = (values: unknown[]): string => values.map(() => '?').join();

/** Repeating it changes nothing. */
export function insertionOf({ table, columns }: Rows): string {
  return `INSERT INTO "${table}" (${listOf(columns)}) VALUES (${parametersFor(columns)}) ON CONFLICT DO NOTHING`;
}
