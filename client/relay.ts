import { httpAuthHeader } from '../protocol/auth-events.ts';
import { type Draft, type NostrEvent, sign } from '../protocol/event.ts';
import type { KeyPair } from '../protocol/keys.ts';
import { type Outcome, REFUSAL_TABLE, type Refusal, type RefusalBody, refuse } from '../protocol/refusal.ts';
import type { Incoming, Transport } from './transport.ts';

/** A key that may be held elsewhere, such as in a browser's extension. */
export interface Signer {
  pubkey: string;
  sign(draft: Draft): Promise<Outcome<NostrEvent>>;
}

/** `session` is a signed session event, in base64url. */
export type Credential = { key: KeyPair } | { token: string } | { session: string };

export const signerOf = (key: KeyPair): Signer => ({ pubkey: key.pubkey, sign: async (draft) => sign(draft, key) });

/** A relay, and who we are there. */
export interface Relay {
  /** In its http form, without a trailing slash. */
  url: string;
  credential: Credential;
  /** How calls are sent. The default is `fetch`. */
  transport?: Transport;
}

type Address = Pick<Relay, 'url'>;

/** Takes the ws or the http form. */
export function parseRelayUrl(text: string): string | undefined {
  const httpForm = text.trim().replace(/^ws/i, 'http');
  if (!/^https?:\/\//i.test(httpForm) || !URL.canParse(httpForm)) return undefined;
  return new URL(httpForm).origin;
}

export function authorization({ credential }: Relay, url: string, method: string, body?: string): string {
  if ('session' in credential) return `Nostr ${credential.session}`;
  return 'token' in credential ? `Bearer ${credential.token}` : httpAuthHeader(credential.key, url, method, body);
}

export function unreachable({ url }: Address, error: unknown): Refusal {
  const { code, cause } = error as { code?: string; cause?: { code?: string } };
  const detail = cause?.code ?? code;
  const message = `the relay at ${url} could not be reached${typeof detail === 'string' ? ` (${detail})` : ''}`;
  return refuse('unavailable', message, 'Check that it is running, and SPROUT_RELAY_URL');
}

/** HTTP gives the hint as seconds or as a date. */
function secondsToWait(retryAfter: string | null | undefined): number | undefined {
  const seconds = /^\d+$/.test(retryAfter ?? '')
    ? Number(retryAfter)
    : (Date.parse(retryAfter ?? '') - Date.now()) / 1000;
  return Number.isNaN(seconds) ? undefined : Math.max(0, Math.ceil(seconds));
}

/** Something between us and the relay can answer too, in words of its own. */
export function refusalFromResponse(
  { url }: Address,
  status: number,
  body: string,
  retryHeader?: string | null,
): Refusal {
  const retryAfter = secondsToWait(retryHeader);
  const hinted = (refusal: Refusal): Refusal => (retryAfter === undefined ? refusal : { ...refusal, retryAfter });
  try {
    const { code, error, hint } = JSON.parse(body) as RefusalBody;
    if (Object.hasOwn(REFUSAL_TABLE, code)) return hinted(refuse(code, error, hint));
  } catch {}
  if (status === 429) return hinted(refuse('rate_limited', `${url} answered with status 429`, 'Wait, and try again'));
  return hinted(
    refuse('unavailable', `${url} answered with status ${status}, not as a relay does`, 'Check SPROUT_RELAY_URL'),
  );
}

export async function refusalOf(relay: Relay, response: Incoming): Promise<Refusal> {
  return refusalFromResponse(relay, response.status, await response.text(), response.headers.get('Retry-After'));
}
