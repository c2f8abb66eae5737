import { bestFirst } from '../../platform/index/ranking.ts';
import { type Filter, namedChannels } from '../../protocol/filter.ts';
import { isMessageKind } from '../../protocol/kinds.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { type Outcome, unknownChannel } from '../../protocol/refusal.ts';
import { asksNothing } from '../../protocol/search.ts';
import type { EventStore } from '../shared/filter-query.ts';
import { latestMatches } from './documents.ts';
import { readableBy } from './layout.ts';
import { Logs } from './logs.ts';

/** All the logs as one reader sees them. Filters that name only channels which the reader cannot read are refused. */
export function storeFor(sql: SqlStorage, filters: Filter[], reader: string): Outcome<EventStore> {
  const logs = new Logs(sql);
  const named = namedChannels(filters);
  if (named?.size && logs.readable(named, reader).length === 0) return unknownChannel([...named].join(', '));
  return {
    sql,
    locate: logs.locate,
    confine(conditions, { channels }) {
      if (channels) conditions.among('log', logs.readable(channels, reader));
      else readableBy(reader, conditions);
    },
    search(search, { kinds, channels }, conditions, limit) {
      if (asksNothing(search)) return new Map();
      const places = search.within ?? channels;
      const matches = latestMatches(sql, {
        terms: search.terms,
        authors: search.from,
        logs: places ? logs.readable(places, reader) : logs.allIfFew(reader),
        withoutMessages: kinds && ![...kinds].some(isMessageKind),
        conditions: conditions.among('pubkey', search.from),
        count: Math.max(limit, LIMITS.searchWindow),
      });
      return new Map(
        bestFirst(matches)
          .slice(0, limit)
          .map(({ pos, score }) => [pos, score]),
      );
    },
  };
}

export type Found = { pos: number; listing: string | null; json: string };

export function findEvent(sql: SqlStorage, eventIds: string[], reader: string): Found | undefined {
  const conditions = readableBy(reader).among('id', eventIds);
  return sql
    .exec<Found>(`SELECT pos, listing, json FROM events WHERE ${conditions} LIMIT 1`, ...conditions.values)
    .toArray()[0];
}

/** Of these files, those that some message readable by the reader carries, each with its name there. */
export function carriedFiles(sql: SqlStorage, hashes: string[], reader: string): Map<string, string | null> {
  const entries = hashes.flatMap((sha256) => {
    const conditions = readableBy(reader).add('sha256 = ?', sha256);
    const statement = `SELECT sha256, file_name FROM attachments CROSS JOIN events ON pos = message WHERE ${conditions} LIMIT 1`;
    return [...sql.exec(statement, ...conditions.values).raw<[string, string | null]>()];
  });
  return new Map(entries);
}
