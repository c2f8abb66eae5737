import { type Filter, namedChannels } from '../protocol/filter.ts';
import { isUuid } from '../protocol/keys.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isRefusal, type Outcome } from '../protocol/refusal.ts';
import { namesAfter, parseSearch, type Search } from '../protocol/search.ts';
import { findChannelIds } from './d1/channels.ts';
import { findIdentities } from './d1/identities.ts';
import type { Env } from './env.ts';
import type { StoreApi } from './object-apis.ts';
import type { Objects, Remote } from './objects.ts';

/** Reads a search with the names after its `from:` and `in:` looked up. */
export async function readSearch(env: Env, query: string, reader: string): Promise<Search> {
  const [identities, channels] = await Promise.all([
    findIdentities(env, namesAfter('from', query)),
    findChannelIds(env, reader, namesAfter('in', query)),
  ]);
  const from = new Map(Array.from(identities, ([name, { pubkey }]) => [name, [pubkey]]));
  return parseSearch(query, { from, in: channels });
}

export async function readSearches(env: Env, filters: Filter[], reader: string): Promise<void> {
  for (const filter of filters) if (filter.query) filter.search = await readSearch(env, filter.query, reader);
}

export interface Store {
  isIndex: boolean;
  read<Result>(call: (stub: Pick<Remote<StoreApi>, keyof StoreApi>) => Promise<Result>): Promise<Result>;
}

/** A channel answers for itself. All else, and every search, is the index's. */
export function storeOf(objects: Objects, filters: Filter[]): Store {
  const [only, ...others] = namedChannels(filters) ?? [];
  if (only !== undefined && others.length === 0 && isUuid(only) && !filters.some(({ search }) => search)) {
    return { isIndex: false, read: (call) => objects.channel(only, call) };
  }
  return { isIndex: true, read: (call) => objects.index(call) };
}

/** NIP-45's answer. */
export async function countStored(
  env: Env,
  objects: Objects,
  filters: Filter[],
  reader: string,
): Promise<Outcome<{ count: number; approximate?: true }>> {
  await readSearches(env, filters, reader);
  const count = await storeOf(objects, filters).read((stub) => stub.count(filters, reader));
  if (isRefusal(count)) return count;
  return count < LIMITS.countedEvents ? { count } : { count, approximate: true };
}
