import type { Context } from 'hono';
import { createMiddleware } from 'hono/factory';
import { authenticateKey, authenticateToken, type Caller } from '../platform/authenticate.ts';
import { spendSignature } from '../platform/d1/spent-signatures.ts';
import type { Env } from '../platform/env.ts';
import { Objects } from '../platform/objects.ts';
import { refusalResponse } from '../platform/refusal-response.ts';
import { verifyHttpAuth } from '../protocol/auth-events.ts';
import { nowSeconds } from '../protocol/event.ts';
import { RUN_HEADER, type RunBinding, runBindingSchema } from '../protocol/harness.ts';
import { isRefusal, type Outcome, parseWith, refuse } from '../protocol/refusal.ts';

/** One authenticated request. */
export interface Call {
  env: Env;
  objects: Objects;
  caller: Caller;
  binding: RunBinding | undefined;
  waitUntil(work: Promise<unknown>): void;
}

export interface AppEnv {
  Bindings: Env;
  Variables: { call: Call };
}

async function authenticateSignature({ req, env }: Context<AppEnv>, encoded: string): Promise<Outcome<Caller>> {
  const body = new Uint8Array(await req.arrayBuffer());
  const event = verifyHttpAuth(encoded, { url: req.url, method: req.method, body }, nowSeconds());
  if (isRefusal(event)) return event;
  // In this order, so that a stranger's request writes nothing.
  const caller = await authenticateKey(env, event.pubkey);
  if (isRefusal(caller) || (await spendSignature(env, event))) return caller;
  return refuse('unauthenticated', 'authentication failed: this event was already used', 'Sign one for each request');
}

function authenticate(c: Context<AppEnv>): Promise<Outcome<Caller>> | Outcome<Caller> {
  const [scheme = '', credential = ''] = c.req.header('Authorization')?.trim().split(/\s+/) ?? [];
  if (scheme.toLowerCase() === 'bearer') return authenticateToken(c.env, credential);
  if (scheme.toLowerCase() === 'nostr') return authenticateSignature(c, credential);
  return refuse(
    'unauthenticated',
    'this request has no credential',
    'Send "Authorization: Bearer TOKEN", or sign it (NIP-98)',
  );
}

export const authenticated = createMiddleware<AppEnv>(async (c, next) => {
  // First, so that a sender who holds its body back cannot outlast a revocation.
  await c.req.arrayBuffer();
  const caller = await authenticate(c);
  if (isRefusal(caller)) return refusalResponse(caller);
  const header = c.req.header(RUN_HEADER);
  const binding = header === undefined ? undefined : parseWith(runBindingSchema, header, `${RUN_HEADER} header`);
  if (isRefusal(binding)) return refusalResponse(binding);
  const waitUntil = (work: Promise<unknown>): void => c.executionCtx.waitUntil(work);
  c.set('call', { env: c.env, objects: new Objects(c.env), caller, binding, waitUntil });
  return next();
});
