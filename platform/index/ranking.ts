import type { SearchResults } from '../../operations/ports.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { ChannelHit, Hit } from '../../protocol/views.ts';

// A search ranks a window of the latest matches, so that it takes no longer as the workspace grows. The cursor names
// the window's newest document, which keeps it in place while messages arrive, and how many of its hits were given.

export const CHANNELS_SHOWN = 10;

export interface Match {
  document: number;
  pos: number;
  score: number;
}

/** One part's latest matches, latest first, with one more than a window holds. */
export interface Window {
  matches: Match[];
  channels: (Match & { hit: ChannelHit })[];
}

/** By position. It lacks those that did not fit in the page, and has null for those that have gone. */
export type Hits = Map<number, Hit | null>;

const latestFirst = (one: Match, other: Match): number => other.document - one.document;

export function bestFirst<Ranked extends Match>(matches: Ranked[]): Ranked[] {
  return matches.toSorted((one, other) => other.score - one.score || latestFirst(one, other));
}

export function parseSearchCursor(cursor: string | undefined): { upTo: number | undefined; given: number } {
  const [upTo, given = 0] = cursor?.split(':').map(Number) ?? [];
  return { upTo, given };
}

export async function rankWindows(
  windows: Window[],
  { limit, cursor }: { limit: number; cursor?: string },
  hitsOf: (chosen: Match[]) => Hits | Promise<Hits>,
): Promise<SearchResults> {
  const matches = windows.flatMap((window) => window.matches).sort(latestFirst);
  const [older] = matches.splice(LIMITS.searchWindow);
  const { given } = parseSearchCursor(cursor);
  const chosen = bestFirst(matches).slice(given, given + limit);
  const hits = await hitsOf(chosen);
  const firstLeftOut = chosen.findIndex(({ pos }) => !hits.has(pos));
  const shown = firstLeftOut < 0 ? chosen : chosen.slice(0, firstLeftOut);
  const reached = given + shown.length;
  const channels = bestFirst(windows.flatMap((window) => window.channels)).slice(0, CHANNELS_SHOWN);
  return {
    hits: shown.flatMap(({ pos }) => hits.get(pos) ?? []),
    channels: channels.map(({ hit }) => hit),
    found: matches.length,
    next_cursor: reached < matches.length ? `${matches[0]?.document}:${reached}` : older ? `${older.document}:0` : null,
  };
}
