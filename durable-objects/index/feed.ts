import type { FeedRequest } from '../../operations/ports.ts';
import type { Stretch } from '../../platform/index/merging.ts';
import type { FeedRow, IndexApi, Standing } from '../../platform/object-apis.ts';
import { Address } from '../../protocol/addresses.ts';
import { MESSAGE_KINDS } from '../../protocol/kinds.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { FeedType } from '../../protocol/views.ts';
import { type Conditions, takeWithin } from '../shared/conditions.ts';
import { MESSAGE_COLUMNS, type MessageRow } from '../shared/message-views.ts';
import { readableBy, SPAN, withinLog } from './layout.ts';
import { Logs } from './logs.ts';

/** SQL for how far a reader has read the log of a row of `logs`. It binds `markersOf(reader)`. */
export const READ_SEQ =
  "(SELECT CAST(marker.json ->> 'content' AS INTEGER) FROM events marker WHERE marker.address = ? || logs.name)";
export const markersOf = (reader: string): string => Address.readMarker(reader, '');

interface Source {
  source: string;
  time: string;
  place: string;
  /** The same rows, found channel by channel. */
  byChannel?: string;
}

const NOTICED = { source: 'notices CROSS JOIN events ON pos = message', time: 'dated', place: 'message' };
const listed = (index: string, indexByChannel: string): Source => ({
  source: `events INDEXED BY ${index}`,
  byChannel: `events INDEXED BY ${indexByChannel}`,
  time: 'created_at',
  place: 'pos',
});
const SOURCES: Record<FeedType, Source> = {
  mentions: NOTICED,
  needs_action: NOTICED,
  activity: listed('by_time', 'by_log'),
  agent_activity: listed('by_agents', 'by_log_and_agents'),
};

/** Keeps to these channels and to the dates of a page. SQLite leaves a channel early only when sorting by date alone. */
function keepToPage(conditions: Conditions, source: string, channels: number[], limit: number): void {
  conditions.among('log', channels);
  const earliest = `SELECT created_at FROM ${source} WHERE ${conditions} ORDER BY created_at DESC LIMIT 1 OFFSET ?`;
  conditions.add(`created_at >= coalesce((${earliest}), 0)`, ...conditions.values, limit);
}

function readList(
  sql: SqlStorage,
  type: FeedType,
  reader: string,
  request: FeedRequest,
  maxBytes: number,
): Stretch<FeedRow> {
  const logs = new Logs(sql);
  const { source, byChannel, time, place } = SOURCES[type];
  const { since, cursor, limit } = request;
  const conditions = readableBy(reader).add('listing IS NOT NULL').addIfGiven(`${time} >= ?`, since);
  if (cursor) conditions.add(`(${time}, ${place}) < (?, ?)`, ...cursor.split(':').map(Number));
  if (type === 'agent_activity') conditions.add('by_agent');
  if (type === 'mentions') conditions.add('recipient = ? AND needs_action = 0', reader);
  if (type === 'needs_action') {
    const readUpTo = `SELECT coalesce(${READ_SEQ}, 0) FROM logs WHERE number = events.log`;
    // Reading a request does not decide it.
    const isPending = `address GLOB '${Address.approval('*')}' OR address GLOB '${Address.chains}*' OR pos % ${SPAN} > (${readUpTo})`;
    conditions.add(`recipient = ? AND needs_action = 1 AND (${isPending})`, reader, markersOf(reader));
  }
  const few = byChannel && logs.channelsIfFew(reader);
  if (few) keepToPage(conditions, byChannel, few, limit);
  const selected = sql.exec<MessageRow>(
    `SELECT ${MESSAGE_COLUMNS} FROM ${few ? byChannel : source} WHERE ${conditions} ORDER BY ${time} DESC, ${place} DESC LIMIT ?`,
    ...conditions.values,
    limit + 1,
  );
  const { rows, cut } = takeWithin(selected, maxBytes);
  const items = logs.items(rows.slice(0, limit));
  return { rows: items.map((item, at) => ({ item, pos: rows[at]?.pos ?? 0 })), cut: cut || rows.length > limit };
}

export function readFeed(
  sql: SqlStorage,
  reader: string,
  request: FeedRequest,
  maxBytes: number,
): ReturnType<IndexApi['feed']> {
  const { types } = request;
  return Object.fromEntries(types.map((type) => [type, readList(sql, type, reader, request, maxBytes / types.length)]));
}

/** Unread messages count from the reader's marker, else from when they joined. With neither, nothing is unread. */
export function standings(sql: SqlStorage, channelIds: string[], reader: string): Map<string, Standing> {
  const counted = (rows: string): string =>
    `(SELECT count(*) FROM (SELECT 1 FROM ${rows} LIMIT ${LIMITS.unreadCount}))`;
  const rows = sql.exec<Standing & { name: string }>(
    `WITH channels AS MATERIALIZED (
        SELECT name, number * ${SPAN} AS base, ${READ_SEQ} AS read_seq,
          (SELECT since FROM members WHERE pubkey = ? AND log = number) AS since,
          (SELECT max(pos) FROM events WHERE ${withinLog('number')}) AS head
        FROM logs WHERE name IN (SELECT value FROM json_each(?)))
      SELECT name, read_seq,
        (SELECT created_at FROM events WHERE pos > base AND pos <= head AND kind IN (${MESSAGE_KINDS})
          ORDER BY pos DESC LIMIT 1) AS last_message_at,
        ${counted(`events WHERE pos > max(base + coalesce(read_seq, since), head - ${LIMITS.unreadWindow})
          AND pos <= head AND listing IS NOT NULL AND actor != ?`)} AS unread_count,
        ${counted('notices WHERE recipient = ? AND message > base + coalesce(read_seq, 0) AND message <= head')} AS mention_count
      FROM channels`,
    markersOf(reader),
    reader,
    JSON.stringify(channelIds),
    reader,
    reader,
  );
  return new Map(rows.toArray().map(({ name, ...standing }) => [name, standing]));
}
