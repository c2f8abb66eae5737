import type { StoredEvents } from '../../platform/object-apis.ts';
import { type Filter, namedChannels } from '../../protocol/filter.ts';
import { MESSAGE_KINDS } from '../../protocol/kinds.ts';
import { type Outcome, unknownChannel } from '../../protocol/refusal.ts';
import { Conditions } from '../shared/conditions.ts';
import { type EventStore, queryEvents } from '../shared/filter-query.ts';
import { SPAN, withinLog } from './layout.ts';

const READER_MAY_READ_LOG = '(open OR EXISTS (SELECT 1 FROM members m WHERE m.pubkey = ? AND m.log = logs.number))';

function readableLogs(sql: SqlStorage, names: Set<string>, reader: string): number[] {
  const conditions = new Conditions().among('name', names).add(READER_MAY_READ_LOG, reader);
  const rows = sql.exec<{ number: number }>(`SELECT number FROM logs WHERE ${conditions}`, ...conditions.values);
  return rows.toArray().map(({ number }) => number);
}

export function queryAcrossLogs(sql: SqlStorage, filters: Filter[], reader: string): Outcome<StoredEvents> {
  const named = namedChannels(filters);
  if (named?.size && readableLogs(sql, named, reader).length === 0) return unknownChannel([...named].join(', '));
  const names = new Map<number, string>();
  const store: EventStore = {
    sql,
    confine(conditions, { channels }) {
      if (channels) conditions.among('log', readableLogs(sql, channels, reader));
      else conditions.add(`EXISTS (SELECT 1 FROM logs WHERE number = events.log AND ${READER_MAY_READ_LOG})`, reader);
    },
    locate(pos) {
      const log = Math.floor(pos / SPAN);
      const name =
        names.get(log) ?? sql.exec<{ name: string }>('SELECT name FROM logs WHERE number = ?', log).one().name;
      names.set(log, name);
      return [name, pos % SPAN];
    },
  };
  return queryEvents(store, filters, reader);
}

export function lastMessageTimes(sql: SqlStorage, channelIds: string[]): Map<string, number | null> {
  const named = new Conditions().among('name', channelIds);
  const rows = sql.exec(
    `SELECT name, (SELECT created_at FROM events WHERE ${withinLog('number')} AND kind IN (${MESSAGE_KINDS})
      ORDER BY pos DESC LIMIT 1) FROM logs WHERE ${named}`,
    ...named.values,
  );
  return new Map(rows.raw<[string, number | null]>());
}
