import { type Context, Hono } from 'hono';
import { z } from 'zod';
import { findIdentities } from '../../platform/d1/identities.ts';
import { publishSigned } from '../../platform/ports/writes.ts';
import { checkRate } from '../../platform/rate-limit.ts';
import { refusalResponse } from '../../platform/refusal-response.ts';
import { settingsOf } from '../../platform/settings.ts';
import { countStored, readSearches, storeOf } from '../../platform/stored-events.ts';
import { acceptance } from '../../protocol/client-frames.ts';
import { sign } from '../../protocol/event.ts';
import { type Filter, parseFilters } from '../../protocol/filter.ts';
import { checkScope } from '../../protocol/identity.ts';
import { Kind } from '../../protocol/kinds.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { isRefusal, nostrPrefix, type Outcome, parseJson, parseWith } from '../../protocol/refusal.ts';
import { type FeedType, feedTypeSchema } from '../../protocol/views.ts';
import { presencePorts } from '../ports/presence.ts';
import { type AppEnv, authenticated, type HttpCall } from '../request-context.ts';

// The HTTP bridge of Buzz's tools: Nostr's EVENT, REQ and COUNT as three POSTs.

const requestSchema = z
  .array(
    z.looseObject({ depth_limit: z.int().nonnegative().optional(), feed_types: z.array(feedTypeSchema).optional() }),
  )
  .max(LIMITS.filtersPerRequest);

async function narrowToFeed({ objects, caller }: HttpCall, filter: Filter, types: FeedType[]): Promise<void> {
  const request = { types, since: filter.since, limit: Math.min(filter.limit, LIMITS.pageItems) };
  const feed = await objects.index((index) => index.feed(caller.identity.pubkey, request));
  filter.ids = new Set(Object.values(feed).flatMap(({ items }) => items.map(({ event_id }) => event_id)));
  // Buzz's tools name the reader in `#p`, but a feed holds more than mentions.
  filter.tags = filter.tags.filter(([name]) => name !== 'p');
}

async function readFilters(call: HttpCall, body: unknown): Promise<Outcome<Filter[]>> {
  const { identity } = call.caller;
  const request =
    checkScope(identity, 'messages:read') ??
    checkRate(call.env, identity.pubkey, 'calls') ??
    parseWith(requestSchema, body, 'list of filters');
  if (isRefusal(request)) return request;
  const filters = parseFilters(request.map(({ depth_limit: _depth, feed_types: _types, ...filter }) => filter));
  if (isRefusal(filters)) return filters;
  for (const [position, filter] of filters.entries()) {
    const { depth_limit, feed_types } = request[position] ?? {};
    filter.maxDepth = depth_limit;
    if (feed_types) await narrowToFeed(call, filter, feed_types);
  }
  return filters;
}

/** Presence is not stored, so the relay states it in events of its own. */
async function presenceLines(call: HttpCall, filters: Filter[]): Promise<string[]> {
  const asked = filters.filter(({ kinds }) => kinds?.has(Kind.presence) || kinds?.has(Kind.presenceSnapshot));
  const pubkeys = asked.flatMap(({ authors = [] }) => [...authors]).slice(0, LIMITS.identitiesPerLookup);
  if (pubkeys.length === 0 || checkScope(call.caller.identity, 'users:read')) return [];
  const statuses = await presencePorts(call).of([...(await findIdentities(call.env, pubkeys)).values()]);
  const { relayKey } = settingsOf(call.env);
  return Array.from(statuses, ([pubkey, content]) =>
    JSON.stringify(sign({ kind: Kind.presence, tags: [['p', pubkey]], content }, relayKey)),
  );
}

async function query(call: HttpCall, body: unknown): Promise<Outcome<string>> {
  const reader = call.caller.identity.pubkey;
  const filters = await readFilters(call, body);
  if (isRefusal(filters)) return filters;
  await readSearches(call.env, filters, reader);
  const stored = await storeOf(call.objects, filters).read((stub) => stub.query(filters, reader));
  if (isRefusal(stored)) return stored;
  return `[${[...(await presenceLines(call, filters)), ...(stored.lines ? stored.lines.split('\n') : [])]}]`;
}

async function count(call: HttpCall, body: unknown): Promise<Outcome<string>> {
  const filters = await readFilters(call, body);
  const counted = isRefusal(filters)
    ? filters
    : await countStored(call.env, call.objects, filters, call.caller.identity.pubkey);
  return isRefusal(counted) ? counted : JSON.stringify(counted);
}

async function publish(call: HttpCall, body: unknown): Promise<Outcome<string>> {
  const receipt = await publishSigned(call, body);
  return isRefusal(receipt)
    ? receipt
    : JSON.stringify({ event_id: receipt.event_id, accepted: true, message: acceptance(receipt) });
}

const bridged = (handle: (call: HttpCall, body: unknown) => Promise<Outcome<string>>) => async (c: Context<AppEnv>) => {
  const body = parseJson(await c.req.text(), 'request body');
  const json = isRefusal(body) ? body : await handle(c.var.call, body.value);
  if (isRefusal(json)) return refusalResponse({ ...json, message: `${nostrPrefix(json)}: ${json.message}` });
  return c.body(json, 200, { 'Content-Type': 'application/json', 'Cache-Control': 'no-store' });
};

export const bridgeRoutes = new Hono<AppEnv>()
  .post('/events', authenticated(), bridged(publish))
  .post('/query', authenticated(), bridged(query))
  .post('/count', authenticated(), bridged(count));
