import { z } from 'zod';
import { hex64Schema, type NostrEvent } from './event.ts';
import { isGroupRecord } from './kinds.ts';
import { LIMITS } from './limits.ts';
import { WORKSPACE_LOG } from './link.ts';
import { isRefusal, type Outcome, parseWith, quoted, refuse } from './refusal.ts';
import { asksNothing, hasTerms, parseSearch, type Search, searchableText } from './search.ts';

/** A NIP-01 filter. An absent list allows everything, and an empty one nothing. */
export interface Filter {
  ids?: Set<string>;
  authors?: Set<string>;
  kinds?: Set<number>;
  /** From `#h`. It names the log that holds an event, whether or not the event carries the tag. */
  channels?: Set<string>;
  tags: [name: string, values: Set<string>][];
  since?: number;
  until?: number;
  /** With `until`: of the events of that very second, only those with a greater id. It pages with no gap or repeat. */
  beforeId?: string;
  /** NIP-50. Whoever can look up names replaces `search` with a reading of `query` that knows them. */
  query?: string;
  search?: Search;
  /** Applies to stored events only, and only the bridge sets it. */
  maxDepth?: number;
  /** Applies to stored events only. */
  limit: number;
}

function setOf<Item extends z.ZodType>(item: Item) {
  return z
    .array(item)
    .max(LIMITS.valuesPerFilterField)
    .transform((values) => new Set(values));
}

const count = z.int().nonnegative();
const fieldsSchema = z.looseObject({
  ids: setOf(hex64Schema).optional(),
  authors: setOf(hex64Schema).optional(),
  kinds: setOf(count).optional(),
  since: count.optional(),
  until: count.optional(),
  limit: count.optional(),
  before_id: hex64Schema.optional(),
  search: z.string().max(LIMITS.searchLength).optional(),
});
const tagValuesSchema = setOf(z.string());

/** NIP-01 makes tags with one-letter names searchable. */
export function isSearchableTag(name: string): boolean {
  return /^[a-zA-Z]$/.test(name);
}

const anyObject = z.record(z.string(), z.unknown());

function parseFilter(value: unknown): Outcome<Filter> {
  const object = anyObject.safeParse(value);
  const unknownField = Object.keys(object.data ?? {}).find(
    (field) => !Object.hasOwn(fieldsSchema.shape, field) && !(field[0] === '#' && isSearchableTag(field.slice(1))),
  );
  if (unknownField !== undefined) {
    return refuse(
      'invalid_input',
      `the filter field ${quoted(unknownField)} is not supported`,
      'Use ids, authors, kinds, since, until, before_id, search, limit or a one-letter tag such as #h',
    );
  }
  const fields = parseWith(fieldsSchema, value, 'filter');
  if (isRefusal(fields)) return fields;
  const {
    ids,
    authors,
    kinds,
    since,
    until,
    before_id,
    search,
    limit = LIMITS.defaultStoredEvents,
    ...tagFields
  } = fields;
  if (before_id !== undefined && until === undefined) {
    return refuse('invalid_input', 'before_id needs until', "Set until to that event's created_at");
  }
  const filter: Filter = { ids, authors, kinds, since, until, tags: [], limit: Math.min(limit, LIMITS.storedEvents) };
  if (before_id !== undefined) filter.beforeId = before_id;
  if (search?.trim()) Object.assign(filter, { query: search, search: parseSearch(search) });
  for (const [field, list] of Object.entries(tagFields)) {
    const values = parseWith(tagValuesSchema, list, `filter field ${field}`);
    if (isRefusal(values)) return values;
    if (field === '#h') filter.channels = values;
    else filter.tags.push([field.slice(1), values]);
  }
  filter.channels?.delete(WORKSPACE_LOG);
  return filter;
}

export function parseFilters(values: unknown[]): Outcome<Filter[]> {
  if (values.length === 0 || values.length > LIMITS.filtersPerRequest) {
    const message = `a request takes 1 to ${LIMITS.filtersPerRequest} filters, not ${values.length}`;
    return refuse('invalid_input', message, 'Use one request for each group of filters');
  }
  const filters = values.map(parseFilter);
  return filters.find(isRefusal) ?? (filters as Filter[]);
}

function fitsSearch(search: Search, event: NostrEvent, log: string): boolean {
  const text = asksNothing(search) ? undefined : searchableText(event);
  const isInPlace = (search.from?.includes(event.pubkey) ?? true) && (search.within?.includes(log) ?? true);
  return text !== undefined && isInPlace && hasTerms(search.terms, text);
}

export function matches(filter: Filter, event: NostrEvent, log: string): boolean {
  return (
    (filter.kinds?.has(event.kind) ?? true) &&
    (filter.channels === undefined || (filter.channels.has(log) && !isGroupRecord(event.kind))) &&
    (filter.authors?.has(event.pubkey) ?? true) &&
    (filter.ids?.has(event.id) ?? true) &&
    (filter.since === undefined || event.created_at >= filter.since) &&
    (filter.until === undefined || event.created_at <= filter.until) &&
    (filter.beforeId === undefined || event.created_at !== filter.until || event.id > filter.beforeId) &&
    filter.tags.every(([name, values]) =>
      event.tags.some((tag) => tag[0] === name && tag[1] !== undefined && values.has(tag[1])),
    ) &&
    (filter.search === undefined || fitsSearch(filter.search, event, log))
  );
}

/** The channels that the filters are confined to, or undefined if any of them ranges over the workspace. */
export function namedChannels(filters: Filter[]): Set<string> | undefined {
  if (filters.some((filter) => !filter.channels)) return undefined;
  return new Set(filters.flatMap((filter) => [...(filter.channels ?? [])]));
}
