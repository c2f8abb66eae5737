import { serializeEvent } from 'nostr-tools/pure';
import { z } from 'zod';
import { type KeyPair, sha256Hex } from './keys.ts';
import { exceedsBytes, LIMITS } from './limits.ts';
import { isRefusal, type Outcome, parseWith, type Refusal, refuse } from './refusal.ts';
import { signSchnorr } from './signing.ts';

export const hex64Schema = z.string().regex(/^[0-9a-f]{64}$/, 'expected 64 lower-case hex digits');

export const eventSchema = z.object({
  id: hex64Schema,
  pubkey: hex64Schema,
  created_at: z.int().nonnegative(),
  kind: z.int().min(0).max(65_535),
  tags: z.array(z.array(z.string().max(LIMITS.tagValueLength)).min(1)).max(LIMITS.tagsPerEvent),
  content: z.string(),
  sig: z.string().regex(/^[0-9a-f]{128}$/, 'expected 128 lower-case hex digits'),
});

export type NostrEvent = z.infer<typeof eventSchema>;

/** An event that has no author yet. It has a date only if it must come after one that it replaces. */
export type Draft = Pick<NostrEvent, 'kind' | 'tags' | 'content'> & { created_at?: number };

export function nowSeconds(): number {
  return Math.floor(Date.now() / 1000);
}

/** NIP-01 lets only a later event replace another. */
export function datedAfter(replaced: { created_at: number } | undefined, now: number = nowSeconds()): number {
  return Math.max(now, (replaced?.created_at ?? 0) + 1);
}

export function checkSize(draft: Draft): Refusal | undefined {
  const tooLarge = (part: string, limit: number): Refusal =>
    refuse('too_large', `the ${part} is too large: the limit is ${limit} bytes`, 'Send it as several messages');
  if (exceedsBytes(draft.content, LIMITS.contentBytes)) return tooLarge('content', LIMITS.contentBytes);
  if (exceedsBytes(JSON.stringify(draft), LIMITS.eventBytes)) return tooLarge('event', LIMITS.eventBytes);
  return undefined;
}

/** The schema would hold a fault in memory for each such value, and a tag can have half a million. */
function checkTagsAreTexts(value: unknown): Refusal | undefined {
  const tags: unknown = (value as NostrEvent | null | undefined)?.tags;
  const isWrong = (tag: unknown): boolean => Array.isArray(tag) && tag.some((item) => typeof item !== 'string');
  const place = Array.isArray(tags) ? tags.findIndex(isWrong) : -1;
  if (place < 0) return undefined;
  return refuse('invalid_input', `malformed event: tags.${place}: expected only strings`, 'Correct it and try again');
}

/** Checks form and size. The signature is a separate, dearer step. */
export function parseEvent(value: unknown): Outcome<NostrEvent> {
  const event = checkTagsAreTexts(value) ?? parseWith(eventSchema, value, 'event');
  return isRefusal(event) ? event : (checkSize(event) ?? event);
}

export function checkClock(
  event: NostrEvent,
  now: number,
  secondsAhead: number,
  secondsBehind = secondsAhead,
): Refusal | undefined {
  const ahead = event.created_at - now;
  const toleranceSeconds = ahead > 0 ? secondsAhead : secondsBehind;
  if (Math.abs(ahead) <= toleranceSeconds) return undefined;
  const distance = ahead > 0 ? `${ahead} s in the future` : `${-ahead} s in the past`;
  return refuse(
    'stale_event',
    `stale event: created_at is ${distance}, and the limit is ${toleranceSeconds} s`,
    'Check your clock and sign it again',
  );
}

export function sign(draft: Draft, key: KeyPair, createdAt: number = draft.created_at ?? nowSeconds()): NostrEvent {
  const { kind, tags, content } = draft;
  const unsigned = { pubkey: key.pubkey, created_at: createdAt, kind, tags, content };
  const id = sha256Hex(serializeEvent(unsigned));
  return { id, ...unsigned, sig: signSchnorr(id, key) };
}

export function tagValue(event: Pick<Draft, 'tags'>, name: string): string | undefined {
  return event.tags.find((tag) => tag[0] === name)?.[1];
}

/** The distinct values of all the tags with this name. */
export function tagValues(event: Pick<Draft, 'tags'>, name: string): string[] {
  const values = new Set<string>();
  for (const [tagName, value] of event.tags) if (tagName === name && value !== undefined) values.add(value);
  return [...values];
}
