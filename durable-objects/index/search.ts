import type { PageRequest, SearchResults } from '../../operations/ports.ts';
import { Kind } from '../../protocol/kinds.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { asksNothing, type Search, searchableText, snippetOf } from '../../protocol/search.ts';
import type { ChannelHit } from '../../protocol/views.ts';
import { takeWithin } from '../shared/conditions.ts';
import { rowsAt } from '../shared/filter-query.ts';
import { MESSAGE_COLUMNS, type MessageRow } from '../shared/message-views.ts';
import { bestFirst, latestMatches } from './documents.ts';
import { readableBy } from './layout.ts';
import { Logs } from './logs.ts';

const CHANNELS_SHOWN = 10;

function findChannels(sql: SqlStorage, logs: Logs, { terms }: Search, reader: string): ChannelHit[] {
  const conditions = readableBy(reader).add('kind = ?', Kind.groupMetadata);
  const matches = latestMatches(sql, { terms, withoutMessages: true, conditions, count: LIMITS.searchWindow });
  const positions = bestFirst(matches)
    .slice(0, CHANNELS_SHOWN)
    .map(({ pos }) => pos);
  return Array.from(rowsAt<{ pos: number; json: string }>(sql, 'pos, json', positions), ({ pos, json }) => ({
    channel_id: logs.of(pos).name,
    channel_name: logs.of(pos).title,
    snippet: snippetOf(terms, searchableText(JSON.parse(json))?.trim() ?? ''),
  }));
}

/**
 * Ranks a window of the latest matches, so that a search takes no longer as the workspace grows. The cursor names
 * the window's newest document, which keeps it in place while messages arrive, and how many of its hits were given.
 */
export function searchMessages(
  sql: SqlStorage,
  search: Search,
  reader: string,
  { limit, cursor }: PageRequest,
): SearchResults {
  if (asksNothing(search)) return { hits: [], channels: [], found: 0, next_cursor: null };
  const { terms, from: authors, within } = search;
  const logs = new Logs(sql);
  const [upTo, given = 0] = cursor?.split(':').map(Number) ?? [];
  const conditions = readableBy(reader).add('listing IS NOT NULL').among('actor', authors);
  const places = within ? logs.readable(within, reader) : logs.channelsIfFew(reader);
  const lookup = { terms, authors, logs: places, conditions, upTo };
  const matches = latestMatches(sql, { ...lookup, count: LIMITS.searchWindow + 1 });
  const [older] = matches.splice(LIMITS.searchWindow);
  const chosen = bestFirst(matches).slice(given, given + limit);
  const { rows } = takeWithin(
    rowsAt<MessageRow>(
      sql,
      MESSAGE_COLUMNS,
      chosen.map(({ pos }) => pos),
    ),
    LIMITS.pageBytes,
  );
  const hits = logs.items(rows).map((item, at) => ({
    ...item,
    snippet: snippetOf(terms, item.content),
    score: Number(chosen[at]?.score.toFixed(3)),
  }));
  const nextInWindow =
    given + hits.length < matches.length ? `${matches[0]?.arrival}:${given + hits.length}` : undefined;
  return {
    hits,
    channels: cursor || authors || within ? [] : findChannels(sql, logs, search, reader),
    found: matches.length,
    next_cursor: nextInWindow ?? (older ? `${older.arrival}:0` : null),
  };
}
