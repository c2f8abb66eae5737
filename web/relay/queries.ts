import { type Query, QueryClient, type UseQueryResult, useInfiniteQuery, useQuery } from '@tanstack/preact-query';
import type { InputOf, OperationName, OutputOf } from '../../operations/catalogue.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { isPassing } from '../../protocol/refusal.ts';
import { call, Refused } from './calls.ts';

export const queries = new QueryClient({
  defaultOptions: {
    queries: {
      // The relay may be on this machine.
      networkMode: 'always',
      retry: (failures, error) => failures < 2 && error instanceof Refused && isPassing(error.refusal),
    },
  },
});

/** Reads again what is on the screen: these operations' results, or all. */
export async function refresh(...names: OperationName[]): Promise<void> {
  const predicate = ({ queryKey: [name] }: Query): boolean =>
    names.length === 0 || names.includes(name as OperationName);
  // A first reading is not begun again, though it may be older than the news.
  const underWay = queries
    .getQueryCache()
    .findAll({ predicate, fetchStatus: 'fetching' })
    .filter((query) => !query.isStatic());
  await Promise.allSettled(underWay.map(({ state, promise }) => state.data === undefined && promise));
  await queries.invalidateQueries({ predicate });
}

/** A call that may change anything that is shown. */
export async function change<Name extends OperationName>(name: Name, input: InputOf<Name>): Promise<OutputOf<Name>> {
  const output = await call(name, input);
  await refresh();
  return output;
}

interface Reading<Output> {
  enabled?: boolean;
  /** How soon to read it again, in milliseconds. */
  every?: (output: Output | undefined) => number | false;
}

export function useRead<Name extends OperationName>(
  name: Name,
  input: InputOf<Name>,
  { enabled, every }: Reading<OutputOf<Name>> = {},
): UseQueryResult<OutputOf<Name>> {
  return useQuery<OutputOf<Name>>({
    queryKey: [name, input],
    queryFn: () => call(name, input),
    enabled,
    refetchInterval: ({ state }) => every?.(state.data) ?? false,
  });
}

/** Something that is being read, as `Loaded` shows it. */
export interface Loading<Data> {
  data: Data | undefined;
  error: Error | null;
  refetch(): unknown;
}

export interface Pages<Item> extends Loading<Item[]> {
  more?: () => unknown;
}

const cursorOf = (page: unknown): string | undefined =>
  (page as { next_cursor: string | null }).next_cursor ?? undefined;

export function usePages<Name extends OperationName, Item>(
  name: Name,
  input: InputOf<Name>,
  itemsOf: (page: OutputOf<Name>) => Item[],
  everyMs?: number,
): Pages<Item> {
  const { data, error, refetch, hasNextPage, fetchNextPage } = useInfiniteQuery({
    queryKey: [name, input, 'pages'],
    queryFn: ({ pageParam: cursor }): Promise<unknown> => call(name, { ...input, cursor }),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: cursorOf,
    refetchInterval: everyMs,
  });
  const items = data?.pages.flatMap((page) => itemsOf(page as OutputOf<Name>));
  return { data: items, error, refetch, more: hasNextPage ? () => fetchNextPage() : undefined };
}

export async function readAll<Name extends OperationName, Item>(
  name: Name,
  input: InputOf<Name>,
  itemsOf: (page: OutputOf<Name>) => Item[],
): Promise<Item[]> {
  const items: Item[] = [];
  let cursor: string | undefined;
  do {
    const page = await call(name, { ...input, cursor, limit: LIMITS.pageItems });
    items.push(...itemsOf(page));
    cursor = cursorOf(page);
  } while (cursor);
  return items;
}
