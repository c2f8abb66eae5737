import { DurableObject } from 'cloudflare:workers';
import type { Feed, FeedRequest, PageRequest, SearchResults } from '../../operations/ports.ts';
import type { Env } from '../../platform/env.ts';
import type { IndexApi, IndexFeed, Standing, StoredEvents } from '../../platform/object-apis.ts';
import type { Filter } from '../../protocol/filter.ts';
import { isRefusal, type Outcome, unknownMessage } from '../../protocol/refusal.ts';
import type { Search } from '../../protocol/search.ts';
import type { ReactionView } from '../../protocol/views.ts';
import { batcher } from '../shared/batcher.ts';
import { countEvents, queryEvents } from '../shared/filter-query.ts';
import { reactionsTo } from '../shared/message-views.ts';
import { migrate } from '../shared/schema.ts';
import { readFeed, standings } from './feed.ts';
import { applyFeeds } from './intake.ts';
import { MIGRATIONS } from './layout.ts';
import { Logs } from './logs.ts';
import { mutedBy, Pushes } from './pushes.ts';
import { carriedFiles, findEvent, storeFor } from './reads.ts';
import { searchMessages } from './search.ts';

type Waiting = { feed: IndexFeed } & Omit<PromiseWithResolvers<number>, 'promise'>;

/** A copy of every log, for reads across channels. The logs feed it by cursor, so it can be rebuilt from them. */
export class Index extends DurableObject<Env> implements IndexApi {
  readonly #sql = this.ctx.storage.sql;
  readonly #pushes = new Pushes(this.ctx.storage, this.env);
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
      const heads = applyFeeds(
        this.ctx.storage,
        this.#pushes,
        waiting.map(({ feed }) => feed),
      );
      for (const [position, { resolve }] of waiting.entries()) resolve(heads[position] as number);
    } catch (error) {
      if (waiting.length === 1) waiting[0]?.reject(error);
      else for (const each of waiting) this.#applyTogether([each]);
    }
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

  feed(reader: string, request: FeedRequest): Feed {
    return readFeed(this.#sql, reader, request);
  }

  muted(reader: string): string[] {
    return mutedBy(this.#sql, reader);
  }

  override alarm(): Promise<void> {
    return this.#pushes.onAlarm();
  }

  search(search: Search, reader: string, request: PageRequest): SearchResults {
    return searchMessages(this.#sql, search, reader, request);
  }
}
