import { utf8ToBytes } from '@noble/hashes/utils.js';
import { base64, base64nopad, utf8 } from '@scure/base';
import { checkClock, type Draft, type NostrEvent, parseEvent, sign, tagValue, tagValues } from './event.ts';
import { type KeyPair, sha256Hex } from './keys.ts';
import { Kind } from './kinds.ts';
import { LIMITS } from './limits.ts';
import { isRefusal, type Outcome, type Refusal, refuse } from './refusal.ts';
import { checkSignature } from './signature.ts';

export interface HttpRequestFacts {
  url: string;
  method: string;
  body?: Uint8Array;
}

const BLOSSOM_AUTH_SECONDS = 86_400;
export const SESSION_SECONDS = 12 * 3600;

/** A browser cannot give a socket headers, so it offers this subprotocol and then its session as another. */
export const SOCKET_PROTOCOL = 'sprout';

function failed(reason: string): Refusal {
  return refuse('unauthenticated', `authentication failed: ${reason}`, 'Sign a new authentication event');
}

/** One spelling for an address: no scheme, no trailing slash, and localhost as 127.0.0.1. */
function canonicalAddress(address: string | undefined): string | undefined {
  if (address === undefined || !URL.canParse(address)) return undefined;
  const { hostname, port, pathname, search } = new URL(address);
  return `${hostname === 'localhost' ? '127.0.0.1' : hostname}:${port}${pathname.replace(/\/$/, '')}${search}`;
}

function parseAuthEvent(
  value: unknown,
  kind: number,
  now: number,
  oldest = LIMITS.authClockSeconds,
): Outcome<NostrEvent> {
  const event = parseEvent(value);
  if (isRefusal(event)) return failed(event.message);
  if (event.kind !== kind) return failed(`the event's kind must be ${kind}`);
  const fault = checkClock(event, now, LIMITS.authClockSeconds, oldest) ?? checkSignature(event);
  return fault ? failed(fault.message) : event;
}

function checkRelayTag(event: NostrEvent, relayUrl: string): Refusal | undefined {
  const isOurs = canonicalAddress(tagValue(event, 'relay')) === canonicalAddress(relayUrl);
  return isOurs ? undefined : failed('the relay tag names another relay');
}

/** NIP-42, or a session in its place. */
export function verifySocketAuth(
  value: unknown,
  relayUrl: string,
  challenge: string,
  now: number,
): Outcome<NostrEvent> {
  if ((value as NostrEvent | null)?.kind === Kind.sessionAuth) return verifySession(value, relayUrl, now);
  const event = parseAuthEvent(value, Kind.socketAuth, now);
  if (isRefusal(event)) return event;
  if (tagValue(event, 'challenge') !== challenge) return failed("the challenge tag is not this socket's challenge");
  return checkRelayTag(event, relayUrl) ?? event;
}

/** `encoded` is what follows "Nostr " in the header. NIP-98 pads it, and Blossom uses the URL alphabet. */
export function decodeAuthHeader(encoded: string): Outcome<{ value: unknown }> {
  try {
    return {
      value: JSON.parse(
        utf8.encode(base64nopad.decode(encoded.replace(/==?$/, '').replaceAll('-', '+').replaceAll('_', '/'))),
      ),
    };
  } catch {
    return failed('the Authorization header does not hold an event in base64');
  }
}

/** Blossom's BUD-01. The event serves for one action until it expires, and its `x` tags limit it to those files. */
export function verifyBlossomAuth(value: unknown, action: string, url: string, now: number): Outcome<NostrEvent> {
  const event = parseAuthEvent(value, Kind.blossomAuth, now, BLOSSOM_AUTH_SECONDS);
  if (isRefusal(event)) return event;
  if (!(Number(tagValue(event, 'expiration')) > now)) return failed('the expiration tag is missing or has passed');
  if (tagValue(event, 't') !== action) return failed(`the t tag must be ${action}`);
  const hostOf = (address: string): string | undefined =>
    canonicalAddress(address.includes('://') ? address : `https://${address}`)?.split(':')[0];
  const servers = tagValues(event, 'server').map(hostOf);
  return servers.length === 0 || servers.includes(hostOf(url)) ? event : failed('the server tag names another server');
}

/** A session serves for every request to one relay until it is too old, so that a browser need not sign each. */
export const draftSession = (relayUrl: string): Draft => ({
  kind: Kind.sessionAuth,
  tags: [['relay', relayUrl]],
  content: 'Sign in to this workspace',
});

export function verifySession(value: unknown, relayUrl: string, now: number): Outcome<NostrEvent> {
  const event = parseAuthEvent(value, Kind.sessionAuth, now, SESSION_SECONDS);
  return isRefusal(event) ? event : (checkRelayTag(event, relayUrl) ?? event);
}

/** NIP-98. Without `body`, the caller compares the payload tag itself. */
export function verifyHttpAuth(value: unknown, request: HttpRequestFacts, now: number): Outcome<NostrEvent> {
  const event = parseAuthEvent(value, Kind.httpAuth, now);
  if (isRefusal(event)) return event;
  if (canonicalAddress(tagValue(event, 'u')) !== canonicalAddress(request.url)) {
    return failed("the u tag is not this request's URL");
  }
  if (tagValue(event, 'method')?.toUpperCase() !== request.method) {
    return failed("the method tag is not this request's method");
  }
  const payload = tagValue(event, 'payload');
  if (payload !== undefined && request.body && payload !== sha256Hex(request.body)) {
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
