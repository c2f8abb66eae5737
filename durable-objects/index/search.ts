import {
  bestFirst,
  CHANNELS_SHOWN,
  type Hits,
  type Match,
  parseSearchCursor,
  type Window,
} from '../../platform/index/ranking.ts';
import { Kind } from '../../protocol/kinds.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { asksNothing, type Search, searchableText, snippetOf } from '../../protocol/search.ts';
import { takeWithin } from '../shared/conditions.ts';
import { rowsAt } from '../shared/filter-query.ts';
import { MESSAGE_COLUMNS, type MessageRow } from '../shared/message-views.ts';
import { latestMatches } from './documents.ts';
import { readableBy } from './layout.ts';
import { Logs } from './logs.ts';

function findChannels(sql: SqlStorage, logs: Logs, { terms }: Search, reader: string): Window['channels'] {
  const conditions = readableBy(reader).add('kind = ?', Kind.groupMetadata);
  const matches = latestMatches(sql, { terms, withoutMessages: true, conditions, count: LIMITS.searchWindow });
  const best = bestFirst(matches).slice(0, CHANNELS_SHOWN);
  const rows = rowsAt<{ pos: number; json: string }>(
    sql,
    'pos, json',
    best.map(({ pos }) => pos),
  );
  return Array.from(rows, ({ pos, json }, at) => ({
    ...(best[at] as Match),
    hit: {
      channel_id: logs.of(pos).name,
      channel_name: logs.of(pos).title,
      snippet: snippetOf(terms, searchableText(JSON.parse(json))?.trim() ?? ''),
    },
  }));
}

export function searchWindow(sql: SqlStorage, search: Search, reader: string, cursor: string | undefined): Window {
  if (asksNothing(search)) return { matches: [], channels: [] };
  const { terms, from: authors, within } = search;
  const logs = new Logs(sql);
  const conditions = readableBy(reader).add('listing IS NOT NULL').among('actor', authors);
  const places = within ? logs.readable(within, reader) : logs.channelsIfFew(reader);
  const { upTo } = parseSearchCursor(cursor);
  return {
    matches: latestMatches(sql, { terms, authors, logs: places, conditions, upTo, count: LIMITS.searchWindow + 1 }),
    channels: cursor || authors || within ? [] : findChannels(sql, logs, search, reader),
  };
}

/** The hits for these matches, until they pass `maxBytes`. */
export function hitsOf(sql: SqlStorage, { terms }: Search, reader: string, chosen: Match[], maxBytes: number): Hits {
  const positions = chosen.map(({ pos }) => pos);
  const { rows, cut } = takeWithin(rowsAt<MessageRow>(sql, MESSAGE_COLUMNS, positions, readableBy(reader)), maxBytes);
  const items = new Map(new Logs(sql).items(rows).map((item, at) => [rows[at]?.pos, item]));
  const reached = cut ? chosen.slice(0, positions.indexOf(rows.at(-1)?.pos ?? 0) + 1) : chosen;
  return new Map(
    reached.map(({ pos, score }) => {
      const item = items.get(pos);
      return [pos, item ? { ...item, snippet: snippetOf(terms, item.content), score: Number(score.toFixed(3)) } : null];
    }),
  );
}
