import type { Place, Rows, Value } from '../../protocol/archive.ts';
import { KEPT_PREFIX, listOf, parametersFor, type Query, type Table } from './tables.ts';

// A snapshot copies nothing when it is marked. From then on, triggers keep each row as it was before its first change,
// and note the keys that are new. They run only after a change, so a statement that changes nothing still counts none.

export const PAGE_BYTES = 2 * 1024 * 1024;
export const PAGE_ROWS = 1000;
// Each takes two queries, and the free plan allows fifty for a request.
const PAGE_TABLES = 12;

const CHANGES = ['insert', 'update', 'delete'] as const;

const keptOf = (table: string): string => KEPT_PREFIX + table;
const keyOf = ({ columns, keyLength }: Table): string[] => columns.slice(0, keyLength);

function isKept(table: Table, row: string): string {
  const key = keyOf(table);
  return `EXISTS (SELECT 1 FROM ${keptOf(table.name)} k WHERE (${listOf(key, 'k.')}) = (${listOf(key, `${row}.`)}))`;
}

/** Marking again moves the snapshot to the present. */
export function markingOf(table: Table): string[] {
  const { name, columns } = table;
  const kept = keptOf(name);
  const keep = (row: 'old' | 'new', which: string[]): string =>
    `INSERT INTO ${kept} (existed, ${listOf(which)}) SELECT ${Number(row === 'old')}, ${listOf(which, `${row}.`)}
      WHERE NOT ${isKept(table, row)};`;
  const [keepOld, noteNew] = [keep('old', columns), keep('new', keyOf(table))];
  const bodies = { insert: noteNew, update: keepOld + noteNew, delete: keepOld };
  return [
    `CREATE TABLE IF NOT EXISTS ${kept} (existed, ${listOf(columns)}, PRIMARY KEY (${listOf(keyOf(table))})) WITHOUT ROWID`,
    ...CHANGES.map(
      (change) =>
        `CREATE TRIGGER IF NOT EXISTS ${kept}_${change} AFTER ${change} ON ${name} BEGIN ${bodies[change]} END`,
    ),
    `DELETE FROM ${kept}`,
  ];
}

export function releaseOf({ name }: Table): string[] {
  const kept = keptOf(name);
  return [...CHANGES.map((change) => `DROP TRIGGER IF EXISTS ${kept}_${change}`), `DROP TABLE IF EXISTS ${kept}`];
}

/** `selected` must begin with the key. */
async function select(query: Query, table: Table, selected: string, after: Value[], limit: number): Promise<Value[][]> {
  const key = keyOf(table);
  const isLater = after.length > 0 ? `(${listOf(key)}) > (${parametersFor(key)})` : 'true';
  return query(
    `SELECT ${selected} FROM ${table.name} live WHERE ${isLater} AND NOT ${isKept(table, 'live')}
      UNION ALL SELECT ${selected} FROM ${keptOf(table.name)} WHERE ${isLater} AND existed
      ORDER BY ${key.map((_, at) => at + 1)} LIMIT ${limit}`,
    ...after,
    ...after,
  );
}

/** One page of the tables as they were marked. Past the last of them, `next.part` is their number. */
export async function readTables(query: Query, all: Table[], from: Place): Promise<{ tables: Rows[]; next: Place }> {
  const tables: Rows[] = [];
  const room = { bytes: PAGE_BYTES, rows: PAGE_ROWS };
  const end = Math.min(all.length, from.part + PAGE_TABLES);
  for (let { part, after = [] } = from; part < end; part++, after = []) {
    const table = all[part] as Table;
    const { name, columns, keyLength } = table;
    // Sizes come first, since D1 gives a result whole, and a row may have megabytes.
    const size = columns.map((column) => `coalesce(octet_length("${column}"), 0)`).join(' + ');
    let count = 0;
    for (const row of await select(query, table, `${listOf(keyOf(table))}, ${size}`, after, room.rows)) {
      if (room.bytes <= 0) break;
      room.bytes -= row.at(-1) as number;
      count++;
    }
    if (count === 0) continue;
    const rows = await select(query, table, listOf(columns), after, count);
    tables.push({ table: name, columns, rows });
    room.rows -= count;
    if (room.bytes <= 0 || room.rows === 0) return { tables, next: { part, after: rows.at(-1)?.slice(0, keyLength) } };
  }
  return { tables, next: { part: end } };
}
