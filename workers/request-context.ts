import type { Context } from 'hono';
import { createMiddleware } from 'hono/factory';
import { authenticateKey, authenticateToken } from '../platform/authenticate.ts';
import { spendSignature } from '../platform/d1/spent-signatures.ts';
import { directRunners } from '../platform/direct-runners.ts';
import { dispatchInline } from '../platform/dispatch.ts';
import type { Env } from '../platform/env.ts';
import { Objects } from '../platform/objects.ts';
import type { Call } from '../platform/ports/call.ts';
import { refusalResponse } from '../platform/refusal-response.ts';
import {
  decodeAuthHeader,
  SOCKET_PROTOCOL,
  verifyBlossomAuth,
  verifyHttpAuth,
  verifySession,
} from '../protocol/auth-events.ts';
import { type NostrEvent, nowSeconds } from '../protocol/event.ts';
import { RUN_HEADER, runBindingSchema } from '../protocol/harness.ts';
import { Kind } from '../protocol/kinds.ts';
import { isRefusal, type Outcome, parseWith, refuse } from '../protocol/refusal.ts';
import { authenticateAccessToken, tokenIdIn } from './oauth/grants.ts';

/** One authenticated request. */
export interface HttpCall extends Call {
  /** The event that authenticated the request, unless a token did. */
  proof: NostrEvent | undefined;
}

export interface AppEnv {
  Bindings: Env;
  Variables: { call: HttpCall };
}

export interface Entrance {
  /** The Blossom action for which a kind 24242 event serves too. The body is then left unread, to be streamed. */
  blossom?: 'upload' | 'get' | 'delete';
  /** A key that is no member passes, with no scopes. */
  strangersToo?: boolean;
  /** An OAuth access token serves too. */
  oauth?: boolean;
}

type Proven = Outcome<Pick<HttpCall, 'caller' | 'proof'>>;

async function authenticateSignature(
  { req, env }: Context<AppEnv>,
  encoded: string,
  entrance: Entrance,
): Promise<Proven> {
  const decoded = decodeAuthHeader(encoded);
  if (isRefusal(decoded)) return decoded;
  const { value } = decoded;
  const isBlossom = entrance.blossom !== undefined && (value as NostrEvent | null)?.kind === Kind.blossomAuth;
  const isSession = (value as NostrEvent | null)?.kind === Kind.sessionAuth;
  const body = entrance.blossom ? undefined : new Uint8Array(await req.arrayBuffer());
  const proof = isSession
    ? verifySession(value, new URL(req.url).origin, nowSeconds())
    : isBlossom
      ? verifyBlossomAuth(value, entrance.blossom ?? '', req.url, nowSeconds())
      : verifyHttpAuth(value, { url: req.url, method: req.method, body }, nowSeconds());
  if (isRefusal(proof)) return proof;
  // In this order, so that a stranger's request writes nothing.
  const caller = await authenticateKey(env, proof.pubkey, !entrance.strangersToo);
  if (isRefusal(caller)) {
    if (!entrance.strangersToo || caller.refused !== 'not_invited') return caller;
    return { caller: { identity: { pubkey: proof.pubkey, name: '', type: 'person', owner: null, scopes: [] } }, proof };
  }
  if (isBlossom || isSession || (await spendSignature(env, proof))) return { caller, proof };
  return refuse('unauthenticated', 'authentication failed: this event was already used', 'Sign one for each request');
}

export function sessionOfSocket({ req }: Context): string | undefined {
  const [protocol, session] = req.header('Sec-WebSocket-Protocol')?.split(/\s*,\s*/) ?? [];
  return protocol === SOCKET_PROTOCOL ? session : undefined;
}

async function authenticate(c: Context<AppEnv>, entrance: Entrance): Promise<Proven> {
  const session = sessionOfSocket(c);
  if (session) return authenticateSignature(c, session, entrance);
  const [scheme = '', credential = ''] = c.req.header('Authorization')?.trim().split(/\s+/) ?? [];
  if (scheme.toLowerCase() === 'nostr') return authenticateSignature(c, credential, entrance);
  if (scheme.toLowerCase() !== 'bearer') {
    return refuse(
      'unauthenticated',
      'this request has no credential',
      'Send "Authorization: Bearer TOKEN", or sign it (NIP-98)',
    );
  }
  const caller = await (entrance.oauth && tokenIdIn(credential)
    ? authenticateAccessToken(c.env, new URL(c.req.url).origin, credential)
    : authenticateToken(c.env, credential));
  return isRefusal(caller) ? caller : { caller, proof: undefined };
}

export const authenticated = (entrance: Entrance = {}) =>
  createMiddleware<AppEnv>(async (c, next) => {
    // First, so that a sender who holds its body back cannot outlast a revocation.
    if (!entrance.blossom) await c.req.arrayBuffer();
    const proven = await authenticate(c, entrance);
    if (isRefusal(proven)) return refusalResponse(proven);
    const header = c.req.header(RUN_HEADER);
    const binding = header === undefined ? undefined : parseWith(runBindingSchema, header, `${RUN_HEADER} header`);
    if (isRefusal(binding)) return refusalResponse(binding);
    const { origin, hostname: host } = new URL(c.req.url);
    const [{ env }, objects] = [c, new Objects(c.env)];
    c.set('call', {
      ...proven,
      env,
      objects,
      runners: directRunners(env, objects),
      origin,
      host,
      binding,
      dispatch: (wakes) => dispatchInline(env, objects, wakes),
      waitUntil: (work) => c.executionCtx.waitUntil(work),
      notePresence: (status) =>
        objects.gateway(0, (gateway) => gateway.notePresence(proven.caller.identity.pubkey, status)),
    });
    return next();
  });
