import { type Selected, type Stretch, storedEventsOf } from '../../platform/index/merging.ts';
import type { StoredEvents } from '../../platform/object-apis.ts';
import type { Filter } from '../../protocol/filter.ts';
import { Kind } from '../../protocol/kinds.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { Search } from '../../protocol/search.ts';
import { Conditions, takeWithin } from './conditions.ts';
import type { Locate } from './message-views.ts';

type Row = { pos: number; id: string; created_at: number; json: string };

// The keys in a list of members have no rows in `tags`.
const LISTS_NAMING = `SELECT pos FROM events list WHERE kind = ${Kind.groupMembers} AND kind != ${Kind.message}
  AND EXISTS (SELECT 1 FROM json_each(?) WHERE instr(list.json, '["p",' || json_quote(value) || ','))`;

function addTag(conditions: Conditions, { kinds }: Filter, name: string, values: Set<string>): void {
  // The name is a single letter, and binding it too could pass the limit of 100 parameters.
  const ofTag = new Conditions().add(`name = '${name}'`).among('value', values);
  const tagged = `SELECT pos FROM tags WHERE ${ofTag}`;
  if (name === 'p' && (kinds?.has(Kind.groupMembers) ?? true)) {
    conditions.add(`pos IN (${tagged} UNION ALL ${LISTS_NAMING})`, ...ofTag.values, JSON.stringify([...values]));
  } else {
    conditions.add(`pos IN (${tagged})`, ...ofTag.values);
  }
}

export const forAudience = (reader: string): Conditions =>
  new Conditions().add('(audience IS NULL OR audience = ?)', reader);

export interface EventStore {
  sql: SqlStorage;
  /** Adds the conditions that keep a filter to its channels and to what the reader may see. */
  confine?(conditions: Conditions, filter: Filter): void;
  /** The scores, by position, of the matches that also meet the conditions, best first. Only the `Index` can search. */
  search?(search: Search, filter: Filter, conditions: Conditions, limit: number): Map<number, number>;
  locate: Locate;
}

/** The SQL twin of `matches`, less `#h` and `search`, which each store answers in its own way. */
function conditionsOf(store: EventStore, filter: Filter, reader: string): Conditions {
  const conditions = forAudience(reader)
    .addIfGiven('created_at >= ?', filter.since)
    .addIfGiven('created_at <= ?', filter.until)
    .addIfGiven('depth <= ?', filter.maxDepth)
    .among('id', filter.ids)
    .among('pubkey', filter.authors)
    .among('kind', filter.kinds);
  if (filter.channels) conditions.add(`kind NOT BETWEEN ${Kind.groupMetadata} AND ${Kind.groupMembers}`);
  if (filter.beforeId) conditions.add('(created_at < ? OR id > ?)', filter.until ?? 0, filter.beforeId);
  // Plain messages are kept out of the index on kinds, and SQLite uses it only on seeing that condition.
  if (filter.kinds && !filter.kinds.has(Kind.message)) conditions.add(`kind != ${Kind.message}`);
  for (const [name, values] of filter.tags) addTag(conditions, filter, name, values);
  store.confine?.(conditions, filter);
  return conditions;
}

/** The rows at these positions that meet the conditions, in the order given. */
export function rowsAt<Columns extends Record<string, SqlStorageValue>>(
  sql: SqlStorage,
  columns: string,
  positions: number[],
  conditions: Conditions = new Conditions(),
): Iterable<Columns> {
  const wanted = 'SELECT value AS wanted FROM json_each(?)';
  return sql.exec<Columns>(
    `SELECT ${columns} FROM (${wanted}) CROSS JOIN events ON pos = wanted WHERE ${conditions}`,
    JSON.stringify(positions),
    ...conditions.values,
  );
}

function select<Columns extends Record<string, SqlStorageValue>>(
  store: EventStore,
  filter: Filter,
  reader: string,
  columns: string,
  limit: number,
): { rows: Iterable<Columns>; scores?: Map<number, number> } {
  const conditions = conditionsOf(store, filter, reader);
  if (filter.search) {
    const scores = store.search?.(filter.search, filter, conditions, limit);
    return { rows: rowsAt(store.sql, columns, [...(scores?.keys() ?? [])]), scores };
  }
  const statement = `SELECT ${columns} FROM events WHERE ${conditions} ORDER BY created_at DESC, id LIMIT ?`;
  return { rows: store.sql.exec<Columns>(statement, ...conditions.values, limit) };
}

/** What each filter selects. They share `maxBytes`. */
export function selectEvents(
  store: EventStore,
  filters: Filter[],
  reader: string,
  maxBytes: number,
): Stretch<Selected>[] {
  return filters.map((filter) => {
    const { rows: selected, scores } = select<Row>(store, filter, reader, 'pos, id, created_at, json', filter.limit);
    const { rows, cut } = takeWithin(selected, maxBytes / filters.length);
    const located = rows.map(({ pos, id, created_at, json }) => {
      const [log, seq] = store.locate(pos);
      return { id, created_at, json, log, seq, score: scores?.get(pos) };
    });
    return { rows: located, cut };
  });
}

export function queryEvents(store: EventStore, filters: Filter[], reader: string): StoredEvents {
  return storedEventsOf(filters, selectEvents(store, filters, reader, LIMITS.pageBytes));
}

/** NIP-45. */
export function countEvents(store: EventStore, filters: Filter[], reader: string): number {
  const found = new Set<number>();
  for (const filter of filters) {
    for (const { pos } of select<{ pos: number }>(store, filter, reader, 'pos', LIMITS.countedEvents).rows)
      found.add(pos);
  }
  return Math.min(found.size, LIMITS.countedEvents);
}
