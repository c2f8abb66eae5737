import { DurableObject } from 'cloudflare:workers';
import type { Env } from '../../platform/env.ts';
import type { IndexApi, IndexFeed, StoredEvents } from '../../platform/object-apis.ts';
import type { Filter } from '../../protocol/filter.ts';
import type { Outcome } from '../../protocol/refusal.ts';
import { migrate } from '../shared/schema.ts';
import { applyFeed } from './feed.ts';
import { MIGRATIONS } from './layout.ts';
import { lastMessageTimes, queryAcrossLogs } from './reads.ts';

/** A copy of every log, for reads across channels. The logs feed it by cursor, so it can be rebuilt from them. */
export class Index extends DurableObject<Env> implements IndexApi {
  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    migrate(ctx.storage, MIGRATIONS);
  }

  apply(feed: IndexFeed): number {
    return this.ctx.storage.transactionSync(() => applyFeed(this.ctx.storage.sql, feed));
  }

  query(filters: Filter[], reader: string): Outcome<StoredEvents> {
    return queryAcrossLogs(this.ctx.storage.sql, filters, reader);
  }

  lastMessageTimes(channelIds: string[]): Map<string, number | null> {
    return lastMessageTimes(this.ctx.storage.sql, channelIds);
  }
}
