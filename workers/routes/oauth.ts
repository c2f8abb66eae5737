import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { createMiddleware } from 'hono/factory';
import { findToken } from '../../platform/d1/tokens.ts';
import { refusalResponse } from '../../platform/refusal-response.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { CONSENT_PATH } from '../../protocol/oauth.ts';
import { isRefusal } from '../../protocol/refusal.ts';
import { fromKnownHosts } from '../known-hosts.ts';
import { tokenIdIn } from '../oauth/grants.ts';
import {
  authorizationServer,
  REGISTRATION_PATH,
  RESOURCE_METADATA_PATH,
  resourceAt,
  TOKEN_PATH,
} from '../oauth/server.ts';
import type { AppEnv } from '../request-context.ts';
import { webClient } from './web.ts';

const oauthError = (error: string, error_description: string, status = 400): Response =>
  Response.json({ error, error_description }, { status });

async function byLibrary({ env, req, executionCtx }: Context<AppEnv>): Promise<Response> {
  const server = authorizationServer(env, new URL(req.url).origin);
  return isRefusal(server) ? refusalResponse(server) : server.fetch(req.raw, env, executionCtx as ExecutionContext);
}

function resourceMetadata(c: Context<AppEnv>): Response {
  const { origin } = new URL(c.req.url);
  return c.json({
    resource: resourceAt(origin),
    resource_name: 'Sprout Edge',
    authorization_servers: [origin],
    bearer_methods_supported: ['header'],
  });
}

const smallRegistration = bodyLimit({
  maxSize: LIMITS.registrationBytes,
  onError: () =>
    oauthError('invalid_client_metadata', `A registration holds at most ${LIMITS.registrationBytes} bytes`, 413),
});

/** The library checks the client before the grant, which can mean a fetch and a write. A stranger or a revoked app gets neither. */
const namingAGrant = createMiddleware<AppEnv>(async ({ req, env }, next) => {
  const form = new URLSearchParams(await req.raw.clone().text());
  const tokenId = tokenIdIn(form.get('code') ?? form.get('refresh_token') ?? form.get('token') ?? '');
  const token = tokenId ? await findToken(env, 'id', tokenId) : undefined;
  if (token?.sealedKey && !token.identity.disabled) return next();
  // RFC 7009: revoking an unknown token succeeds.
  if (form.has('token') && !form.has('grant_type')) return new Response();
  return oauthError(
    'invalid_grant',
    token ? 'this token has been revoked' : 'The form holds no code or refresh_token that this relay issued',
  );
});

async function consentPage(c: Context<AppEnv>): Promise<Response> {
  const page = await webClient(c);
  // A client that opens this in a pop-up hears back through `window.opener`, which that policy would cut.
  page.headers.delete('Cross-Origin-Opener-Policy');
  return page;
}

export const oauthRoutes = new Hono<AppEnv>()
  .get(RESOURCE_METADATA_PATH, fromKnownHosts, resourceMetadata)
  .get('/.well-known/oauth-authorization-server', fromKnownHosts, byLibrary)
  .post(REGISTRATION_PATH, fromKnownHosts, smallRegistration, byLibrary)
  .post(TOKEN_PATH, fromKnownHosts, namingAGrant, byLibrary)
  .get(CONSENT_PATH, consentPage);
