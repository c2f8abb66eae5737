import type { FeedRequest, PageRequest, SearchResults } from '../../operations/ports.ts';
import type { Env } from '../../platform/env.ts';
import type { Selected, Stretch } from '../../platform/index/merging.ts';
import { partNamed } from '../../platform/index/parts.ts';
import { type Hits, type Match, rankWindows, type Window } from '../../platform/index/ranking.ts';
import type { IndexApi, IndexFeed, Standing, StoredEvents } from '../../platform/object-apis.ts';
import type { StorePage } from '../../protocol/archive.ts';
import type { Filter } from '../../protocol/filter.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { isRefusal, type Outcome, type Refusal, unknownMessage } from '../../protocol/refusal.ts';
import type { Search } from '../../protocol/search.ts';
import type { ReactionView } from '../../protocol/views.ts';
import { ArchivedObject } from '../shared/archived-object.ts';
import { batcher } from '../shared/batcher.ts';
import { countEvents, queryEvents, selectEvents } from '../shared/filter-query.ts';
import { reactionsTo } from '../shared/message-views.ts';
import { migrate } from '../shared/schema.ts';
import { readFeed, standings } from './feed.ts';
import { Intake } from './intake.ts';
import { MIGRATIONS } from './layout.ts';
import { Logs } from './logs.ts';
import { mutedBy, Pushes } from './pushes.ts';
import { carriedFiles, findEvent, storeFor } from './reads.ts';
import { restorePage } from './restore.ts';
import { hitsOf, searchWindow } from './search.ts';

type Waiting = { feed: IndexFeed } & Omit<PromiseWithResolvers<number>, 'promise'>;

/** A copy of every log, or of this part's logs, for reads across channels. They feed it by cursor, so it can be rebuilt. */
export class Index extends ArchivedObject implements IndexApi {
  readonly #sql = this.ctx.storage.sql;
  readonly #pushes = new Pushes(this.ctx.storage, this.env);
  readonly #part = partNamed(this.ctx.id.name as string);
  /** This part's share of a page that all of them fill. A page ends where one part's does, so the share has a floor. */
  readonly #shareBytes = LIMITS.pageBytes / Math.min(this.#part.count, 8);
  readonly #intake = new Intake(this.ctx.storage, this.#pushes, this.#part);
  readonly #gather = batcher<Waiting>((waiting) => this.#applyTogether(waiting));

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    migrate(ctx.storage, MIGRATIONS);
  }

  apply(feed: IndexFeed): Promise<number> {
    return new Promise((resolve, reject) => this.#gather({ feed, resolve, reject }));
  }

  /** Feeds that arrive together share a transaction. If it fails, one log's fault must not hold up the others. */
  #applyTogether(waiting: Waiting[]): void {
    try {
      const heads = this.#intake.apply(waiting.map(({ feed }) => feed));
      for (const [position, { resolve }] of waiting.entries()) resolve(heads[position] as number);
    } catch (error) {
      if (waiting.length === 1) waiting[0]?.reject(error);
      else for (const each of waiting) this.#applyTogether([each]);
    }
  }

  forgetSome(log: string): boolean {
    return this.#intake.forgetSome(log);
  }

  async erase(): Promise<void> {
    await this.ctx.storage.deleteAll();
    migrate(this.ctx.storage, MIGRATIONS);
  }

  storedBytes(): number {
    return this.#sql.databaseSize;
  }

  select(filters: Filter[], reader: string): Outcome<Stretch<Selected>[]> {
    const store = storeFor(this.#sql, filters, reader);
    return isRefusal(store) ? store : selectEvents(store, filters, reader, this.#shareBytes);
  }

  query(filters: Filter[], reader: string): Outcome<StoredEvents> {
    const store = storeFor(this.#sql, filters, reader);
    return isRefusal(store) ? store : queryEvents(store, filters, reader);
  }

  count(filters: Filter[], reader: string): Outcome<number> {
    const store = storeFor(this.#sql, filters, reader);
    return isRefusal(store) ? store : countEvents(store, filters, reader);
  }

  logOf(eventIds: string[], reader: string): string | undefined {
    const found = findEvent(this.#sql, eventIds, reader);
    return found && new Logs(this.#sql).of(found.pos).name;
  }

  event(eventId: string, reader: string): string | undefined {
    return findEvent(this.#sql, [eventId], reader)?.json;
  }

  reactions(eventId: string, reader: string): Outcome<ReactionView[]> {
    return findEvent(this.#sql, [eventId], reader)?.listing ? reactionsTo(this.#sql, eventId) : unknownMessage(eventId);
  }

  carriedFiles(hashes: string[], reader: string): Map<string, string | null> {
    return carriedFiles(this.#sql, hashes, reader);
  }

  standings(channelIds: string[], reader: string): Map<string, Standing> {
    return standings(this.#sql, channelIds, reader);
  }

  feed(reader: string, request: FeedRequest): ReturnType<IndexApi['feed']> {
    return readFeed(this.#sql, reader, request, this.#shareBytes);
  }

  muted(reader: string): string[] {
    return mutedBy(this.#sql, reader);
  }

  override loadPage(page: StorePage): Refusal | undefined {
    return restorePage(this.#sql, this.#part, page, (kept) => super.loadPage(kept));
  }

  override alarm(): Promise<void> {
    return this.#pushes.onAlarm();
  }

  search(search: Search, reader: string, request: PageRequest): Promise<SearchResults> {
    const window = this.searchWindow(search, reader, request.cursor);
    return rankWindows([window], request, (chosen) => hitsOf(this.#sql, search, reader, chosen, LIMITS.pageBytes));
  }

  searchWindow(search: Search, reader: string, cursor: string | undefined): Window {
    return searchWindow(this.#sql, search, reader, cursor);
  }

  hits(search: Search, reader: string, chosen: Match[]): Hits {
    return hitsOf(this.#sql, search, reader, chosen, this.#shareBytes);
  }
}
