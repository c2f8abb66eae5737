import type { StoredEvents } from '../../platform/object-apis.ts';
import type { Filter } from '../../protocol/filter.ts';
import { Kind } from '../../protocol/kinds.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { Conditions, takeWithin } from './conditions.ts';

type Row = { pos: number; id: string; created_at: number; json: string };

/** The SQL twin of `matches`, less `#h`, which each store answers in its own way. */
function conditionsOf(filter: Filter, reader: string): Conditions {
  const conditions = new Conditions()
    .addIfGiven('created_at >= ?', filter.since)
    .addIfGiven('created_at <= ?', filter.until)
    .among('id', filter.ids)
    .among('pubkey', filter.authors)
    .among('kind', filter.kinds)
    .add('(audience IS NULL OR audience = ?)', reader);
  // Plain messages are kept out of the index on kinds, and SQLite uses it only on seeing that condition.
  if (filter.kinds && !filter.kinds.has(Kind.message)) conditions.add(`kind != ${Kind.message}`);
  for (const [name, values] of filter.tags) {
    // The name is a single letter, and binding it too could pass the limit of 100 parameters.
    const ofTag = new Conditions().add(`name = '${name}'`).among('value', values);
    conditions.add(`pos IN (SELECT pos FROM tags WHERE ${ofTag})`, ...ofTag.values);
  }
  return conditions;
}

const newestFirst = (one: Row, other: Row): number => other.created_at - one.created_at || (one.id < other.id ? -1 : 1);

export interface EventStore {
  sql: SqlStorage;
  /** Adds the conditions that keep a filter to its channels and to what the reader may see. */
  confine?(conditions: Conditions, filter: Filter): void;
  locate(pos: number): [log: string, seq: number];
}

export function queryEvents(store: EventStore, filters: Filter[], reader: string): StoredEvents {
  const found = new Map<number, Row>();
  for (const filter of filters) {
    const conditions = conditionsOf(filter, reader);
    store.confine?.(conditions, filter);
    const cursor = store.sql.exec<Row>(
      `SELECT pos, id, created_at, json FROM events WHERE ${conditions} ORDER BY created_at DESC, id LIMIT ?`,
      ...conditions.values,
      filter.limit,
    );
    for (const row of takeWithin(cursor, LIMITS.pageBytes / filters.length).rows) found.set(row.pos, row);
  }
  const rows = [...found.values()];
  if (filters.length > 1) rows.sort(newestFirst);
  const reached = new Map<string, number>();
  for (const { pos } of rows) {
    const [log, seq] = store.locate(pos);
    if (seq > (reached.get(log) ?? 0)) reached.set(log, seq);
  }
  return { lines: rows.map(({ json }) => json).join('\n'), reached };
}
