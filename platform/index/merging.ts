import type { Filter } from '../../protocol/filter.ts';
import { WORKSPACE_LOG } from '../../protocol/link.ts';
import type { StoredEvents } from '../object-apis.ts';

/** The start of a sorted list. With `cut`, there is more of it. */
export interface Stretch<Row> {
  rows: Row[];
  cut: boolean;
}

/** The start of the one list that these make. It ends where one of them was cut, since that one's next row is unknown. */
export function merged<Row>(
  stretches: Stretch<Row>[],
  order: (one: Row, other: Row) => number,
  limit: number,
): Stretch<Row> {
  const all = stretches.flatMap(({ rows }) => rows).sort(order);
  const ends = stretches.flatMap(({ rows, cut }) => (cut ? all.indexOf(rows.at(-1) as Row) + 1 : []));
  const rows = all.slice(0, Math.min(limit, ...ends));
  return { rows, cut: ends.length > 0 || rows.length < all.length };
}

/** A stored event that a filter selects. Only a search's have a score. */
export type Selected = { id: string; created_at: number; json: string; log: string; seq: number; score?: number };

export function inNostrOrder(one: Selected, other: Selected): number {
  const byQuality = (other.score ?? 0) - (one.score ?? 0) || other.created_at - one.created_at;
  // Of equal matches the later comes first, as within one part.
  return byQuality || (one.score === undefined ? 0 : other.seq - one.seq) || (one.id < other.id ? -1 : 1);
}

/** In `reached`, it stands for that one entry, where a log's name stands for all up to a number. */
export const entryKey = (log: string, seq: number): string => `${log}:${seq}`;

/** The answer to a `REQ`, from what each of its filters selects. */
export function storedEventsOf(filters: Filter[], selections: Stretch<Selected>[]): StoredEvents {
  let rows = selections.flatMap((selection) => selection.rows);
  if (filters.length > 1) {
    rows = [...new Map(rows.map((row) => [row.id, row])).values()];
    // NIP-50 puts a search's results in order of quality.
    if (!filters.some(({ search }) => search)) rows.sort(inNostrOrder);
  }
  const reached = new Map<string, number>();
  for (const { log, seq } of rows) {
    // The workspace's log is spread over the parts, so one of its entries says nothing of the earlier ones.
    reached.set(log === WORKSPACE_LOG ? entryKey(log, seq) : log, Math.max(seq, reached.get(log) ?? 0));
  }
  return { lines: rows.map(({ json }) => json).join('\n'), reached };
}
