import type { Feed, FeedRequest, PageRequest, SearchResults } from '../../operations/ports.ts';
import { type Filter, namedChannels } from '../../protocol/filter.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { WORKSPACE_LOG } from '../../protocol/link.ts';
import { isRefusal, type Outcome, unknownChannel } from '../../protocol/refusal.ts';
import type { Search } from '../../protocol/search.ts';
import { feedTypeSchema, type ReactionView } from '../../protocol/views.ts';
import type { FeedRow, IndexApi, IndexFeed, Standing, StoredEvents } from '../object-apis.ts';
import type { Remote } from '../objects.ts';
import { inNostrOrder, merged, type Selected, type Stretch, storedEventsOf } from './merging.ts';
import { partOf, splitFeed } from './parts.ts';
import { rankWindows } from './ranking.ts';

type Call<Result> = (part: Remote<IndexApi>) => Promise<Result>;
type CallPart = <Result>(number: number, call: Call<Result>) => Promise<Result>;

const latestFirst = (one: FeedRow, other: FeedRow): number =>
  other.item.created_at - one.item.created_at || other.pos - one.pos;

/** A part refuses filters that name no channel of its own which the reader may read. Only if all do is that the answer. */
function unlessAllRefuse<Result>(filters: Filter[], answers: Outcome<Result>[]): Outcome<Result[]> {
  const given = answers.filter((answer): answer is Result => !isRefusal(answer));
  return given.length > 0 ? given : unknownChannel([...(namedChannels(filters) ?? [])].join(', '));
}

/** The index as one, however many objects it is split over. It asks those concerned at once, and merges their answers. */
export class WholeIndex {
  readonly #count: number;
  readonly #callPart: CallPart;

  constructor(count: number, callPart: CallPart) {
    this.#count = count;
    this.#callPart = callPart;
  }

  /** Gives the log's head in the index. One below the feed's `after` is where to resume. */
  async apply(feed: IndexFeed): Promise<number> {
    const shares = splitFeed(feed, this.#count);
    return Math.min(
      ...(await Promise.all(shares.map(([number, share]) => this.#callPart(number, (part) => part.apply(share))))),
    );
  }

  /** Erases some of a log's events. Tells whether any may be left. */
  async forgetSome(log: string): Promise<boolean> {
    return (await this.#ask(log === WORKSPACE_LOG ? undefined : [log], (part) => part.forgetSome(log))).includes(true);
  }

  async erase(): Promise<void> {
    await this.#askAll((part) => part.erase());
  }

  /** Of each part. */
  storedBytes(): Promise<number[]> {
    return this.#askAll((part) => part.storedBytes());
  }

  async query(filters: Filter[], reader: string): Promise<Outcome<StoredEvents>> {
    const named = namedChannels(filters);
    const [only = 0, ...others] = this.#partsOf(named);
    if (others.length === 0) return this.#callPart(only, (part) => part.query(filters, reader));
    const answers = unlessAllRefuse(filters, await this.#ask(named, (part) => part.select(filters, reader)));
    if (isRefusal(answers)) return answers;
    const selections = filters.map(({ limit }, at) =>
      merged(
        answers.map((answer) => answer[at] as Stretch<Selected>),
        inNostrOrder,
        limit,
      ),
    );
    return storedEventsOf(filters, selections);
  }

  async count(filters: Filter[], reader: string): Promise<Outcome<number>> {
    const counts = unlessAllRefuse(
      filters,
      await this.#ask(namedChannels(filters), (part) => part.count(filters, reader)),
    );
    return isRefusal(counts) ? counts : Math.min(Math.sumPrecise(counts), LIMITS.countedEvents);
  }

  async logOf(eventIds: string[], reader: string): Promise<string | undefined> {
    return (await this.#askAll((part) => part.logOf(eventIds, reader))).find(Boolean);
  }

  async event(eventId: string, reader: string): Promise<string | undefined> {
    return (await this.#askAll((part) => part.event(eventId, reader))).find(Boolean);
  }

  async reactions(eventId: string, reader: string): Promise<Outcome<ReactionView[]>> {
    const answers = await this.#askAll((part) => part.reactions(eventId, reader));
    return answers.reduce((best, answer) => (isRefusal(best) ? answer : best));
  }

  async carriedFiles(hashes: string[], reader: string): Promise<Map<string, string | null>> {
    return new Map((await this.#askAll((part) => part.carriedFiles(hashes, reader))).flatMap((files) => [...files]));
  }

  async standings(channelIds: string[], reader: string): Promise<Map<string, Standing>> {
    const answers = await this.#ask(channelIds, (part) => part.standings(channelIds, reader));
    return new Map(answers.flatMap((standings) => [...standings]));
  }

  async muted(reader: string): Promise<string[]> {
    return (await this.#askAll((part) => part.muted(reader))).flat().sort();
  }

  async feed(reader: string, request: FeedRequest): Promise<Feed> {
    const answers = await this.#askAll((part) => part.feed(reader, request));
    const lists = feedTypeSchema.options.map((type) => {
      const stretches = answers.flatMap((answer) => answer[type] ?? []);
      const { rows, cut } = merged(stretches, latestFirst, request.limit);
      const last = rows.at(-1);
      const next_cursor = cut && last ? `${last.item.created_at}:${last.pos}` : null;
      return [type, { items: rows.map(({ item }) => item), next_cursor }];
    });
    return Object.fromEntries(lists);
  }

  async search(search: Search, reader: string, request: PageRequest): Promise<SearchResults> {
    const numbers = this.#partsOf(search.within);
    const [only = 0, ...others] = numbers;
    if (others.length === 0) return this.#callPart(only, (part) => part.search(search, reader, request));
    const windows = await this.#ask(search.within, (part) => part.searchWindow(search, reader, request.cursor));
    return rankWindows(windows, request, async (chosen) => {
      const found = windows.flatMap(({ matches }, at) => {
        const own = chosen.filter((match) => matches.includes(match));
        return own.length > 0 ? this.#callPart(numbers[at] ?? 0, (part) => part.hits(search, reader, own)) : [];
      });
      return new Map((await Promise.all(found)).flatMap((hits) => [...hits]));
    });
  }

  /** The parts that hold these logs. With none named, all of them. */
  #partsOf(logs: Iterable<string> | undefined): number[] {
    if (!logs) return Array.from({ length: this.#count }, (_, number) => number);
    const numbers = new Set(Array.from(logs, (log) => partOf(log, this.#count)));
    return numbers.size > 0 ? [...numbers] : [0];
  }

  #ask<Result>(logs: Iterable<string> | undefined, call: Call<Result>): Promise<Result[]> {
    return Promise.all(this.#partsOf(logs).map((number) => this.#callPart(number, call)));
  }

  #askAll<Result>(call: Call<Result>): Promise<Result[]> {
    return this.#ask(undefined, call);
  }
}
