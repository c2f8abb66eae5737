import { utf8ToBytes } from '@noble/hashes/utils.js';
import { base64, utf8 } from '@scure/base';
import { checkClock, type NostrEvent, parseEvent, sign, tagValue } from './event.ts';
import { type KeyPair, sha256Hex } from './keys.ts';
import { Kind } from './kinds.ts';
import { LIMITS } from './limits.ts';
import { isRefusal, type Outcome, type Refusal, refuse } from './refusal.ts';
import { checkSignature } from './signature.ts';

export interface HttpRequestFacts {
  url: string;
  method: string;
  body: Uint8Array;
}

function failed(reason: string): Refusal {
  return refuse('unauthenticated', `authentication failed: ${reason}`, 'Sign a new authentication event');
}

/** One spelling for an address: no scheme, no trailing slash, and localhost as 127.0.0.1. */
function canonicalAddress(address: string | undefined): string | undefined {
  if (address === undefined || !URL.canParse(address)) return undefined;
  const { hostname, port, pathname, search } = new URL(address);
  return `${hostname === 'localhost' ? '127.0.0.1' : hostname}:${port}${pathname.replace(/\/$/, '')}${search}`;
}

function parseAuthEvent(value: unknown, kind: number, now: number): Outcome<NostrEvent> {
  const event = parseEvent(value);
  if (isRefusal(event)) return failed(event.message);
  if (event.kind !== kind) return failed(`the event's kind must be ${kind}`);
  const fault = checkClock(event, now, LIMITS.authClockSeconds) ?? checkSignature(event);
  return fault ? failed(fault.message) : event;
}

/** NIP-42. */
export function verifySocketAuth(
  value: unknown,
  relayUrl: string,
  challenge: string,
  now: number,
): Outcome<NostrEvent> {
  const event = parseAuthEvent(value, Kind.socketAuth, now);
  if (isRefusal(event)) return event;
  if (tagValue(event, 'challenge') !== challenge) return failed("the challenge tag is not this socket's challenge");
  if (canonicalAddress(tagValue(event, 'relay')) !== canonicalAddress(relayUrl)) {
    return failed('the relay tag names another relay');
  }
  return event;
}

/** NIP-98. `encoded` is what follows "Nostr " in the header. */
export function verifyHttpAuth(encoded: string, request: HttpRequestFacts, now: number): Outcome<NostrEvent> {
  let value: unknown;
  try {
    value = JSON.parse(utf8.encode(base64.decode(encoded)));
  } catch {
    return failed('the Authorization header does not hold an event in base64');
  }
  const event = parseAuthEvent(value, Kind.httpAuth, now);
  if (isRefusal(event)) return event;
  if (canonicalAddress(tagValue(event, 'u')) !== canonicalAddress(request.url)) {
    return failed("the u tag is not this request's URL");
  }
  if (tagValue(event, 'method')?.toUpperCase() !== request.method) {
    return failed("the method tag is not this request's method");
  }
  const payload = tagValue(event, 'payload');
  if (payload !== undefined && payload !== sha256Hex(request.body)) {
    return failed("the payload tag is not the hash of this request's body");
  }
  return event;
}

export function httpAuthHeader(key: KeyPair, url: string, method: string, body?: string): string {
  const tags = [
    ['u', url],
    ['method', method],
  ];
  if (body !== undefined) tags.push(['payload', sha256Hex(body)]);
  const event = sign({ kind: Kind.httpAuth, tags, content: '' }, key);
  return `Nostr ${base64.encode(utf8ToBytes(JSON.stringify(event)))}`;
}
