import { Address } from '../../protocol/addresses.ts';
import { WORKSPACE_LOG } from '../../protocol/link.ts';
import type { IndexEntry, IndexFeed } from '../object-apis.ts';

/** One of the objects that the index is split over. Each holds some logs whole. */
export interface Part {
  number: number;
  count: number;
}

export const partName = ({ number, count }: Part): string => `index-${number}-of-${count}`;

export function partNamed(name: string): Part {
  const [number = 0, count = 1] = name.match(/\d+/g)?.map(Number) ?? [];
  return { number, count };
}

/** By the start of a channel's id, which is random. Anything else is the first part's. */
export function partOf(log: string, count: number): number {
  return (Number.parseInt(log.slice(0, 8), 16) || 0) % count;
}

const NO_READER = '';

/**
 * A part needs some of the workspace's log as well: the read markers and mutes of its channels, the browsers to notify,
 * and the deletions that may erase those. What several parts hold is shown by one.
 */
function shareOf(entry: IndexEntry, { number, count }: Part): IndexEntry | [] {
  const { address, target } = entry;
  const channelId = address === null ? undefined : Address.channelOfPersonal(address);
  if (number === partOf(channelId ?? WORKSPACE_LOG, count)) return entry;
  return target !== null || address?.startsWith(Address.pushSubscriptions) ? { ...entry, audience: NO_READER } : [];
}

/** What each part is to be given of a feed, by its number. */
export function splitFeed(feed: IndexFeed, count: number): [number, IndexFeed][] {
  if (feed.log !== WORKSPACE_LOG || count === 1) return [[partOf(feed.log, count), feed]];
  const through = feed.entries.at(-1)?.seq ?? feed.after;
  return Array.from({ length: count }, (_, number): [number, IndexFeed] => [
    number,
    { ...feed, through, entries: feed.entries.flatMap((entry) => shareOf(entry, { number, count })) },
  ]).filter(([, { entries, access }]) => access || entries.length > 0);
}
