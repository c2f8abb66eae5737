import { exceedsBytes, LIMITS } from './limits.ts';
import { isRefusal, oversizedRequest, parseJson, type Refusal, refuse } from './refusal.ts';
import type { Receipt } from './views.ts';

/** What a Nostr client sends (NIP-01, NIP-42, NIP-45). Events and filters are checked later, each for its own answer. */
export type ClientFrame =
  | { type: 'EVENT' | 'AUTH'; eventId: string | undefined; event: unknown }
  | { type: 'REQ' | 'COUNT'; subscriptionId: string; filters: unknown[] }
  | { type: 'CLOSE'; subscriptionId: string }
  /** With an id, the refusal is that event's `OK` or that subscription's `CLOSED`. Otherwise it is a `NOTICE`. */
  | { type: 'bad'; refusal: Refusal; eventId?: string; subscriptionId?: string };

const malformed = (fault: string): Refusal => refuse('invalid_input', `malformed frame: ${fault}`, 'See NIP-01');

/** The frame is not parsed, but its sender is waiting for an answer that names it. */
function oversized(text: string): ClientFrame {
  const isEvent = /^\s*\[\s*"EVENT"/.test(text.slice(0, 32));
  return {
    type: 'bad',
    refusal: oversizedRequest(LIMITS.requestBytes),
    eventId: isEvent ? /"id"\s*:\s*"([0-9a-f]{64})"/.exec(text)?.[1] : undefined,
    subscriptionId: /^\s*\[\s*"(?:REQ|COUNT)"\s*,\s*"([^"\\]+)"/.exec(
      text.slice(0, 2 * LIMITS.subscriptionIdLength),
    )?.[1],
  };
}

export function parseClientFrame(data: unknown): ClientFrame {
  if (typeof data !== 'string') return { type: 'bad', refusal: malformed('it must be text') };
  if (exceedsBytes(data, LIMITS.requestBytes)) return oversized(data);
  const json = parseJson(data, 'frame');
  if (isRefusal(json)) return { type: 'bad', refusal: json };
  const [type, first, ...rest]: unknown[] = Array.isArray(json.value) ? json.value : [];
  if (type === 'EVENT' || type === 'AUTH') {
    const id = (first as { id?: unknown } | null | undefined)?.id;
    return { type, eventId: typeof id === 'string' ? id.slice(0, 128) : undefined, event: first };
  }
  if (type !== 'REQ' && type !== 'COUNT' && type !== 'CLOSE') {
    return { type: 'bad', refusal: malformed('it must be an array that starts with EVENT, REQ, COUNT, CLOSE or AUTH') };
  }
  if (typeof first !== 'string' || first === '' || first.length > LIMITS.subscriptionIdLength) {
    const refusal = malformed(`a subscription's id is a string of 1 to ${LIMITS.subscriptionIdLength} characters`);
    return { type: 'bad', refusal, subscriptionId: typeof first === 'string' ? first : undefined };
  }
  return type === 'CLOSE' ? { type, subscriptionId: first } : { type, subscriptionId: first, filters: rest };
}

/** The text of an event's `OK`. Buzz's clients read a DM's id from it. */
export function acceptance({ channel, duplicate, response }: Receipt): string {
  if (response) return `response:${JSON.stringify(response)}`;
  if (channel?.channel_type !== 'dm') return duplicate ? 'duplicate: the relay already has this' : '';
  return `response:${JSON.stringify({ channel_id: channel.id, created: !duplicate })}`;
}
