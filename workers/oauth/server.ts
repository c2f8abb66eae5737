import { OAuthAuthorizationServer, OAuthError } from '@cloudflare/workers-oauth-provider';
import { authenticateToken } from '../../platform/authenticate.ts';
import { countRegistration } from '../../platform/d1/registrations.ts';
import type { Env } from '../../platform/env.ts';
import { checkRate } from '../../platform/rate-limit.ts';
import { SCOPES } from '../../protocol/identity.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { CONSENT_PATH } from '../../protocol/oauth.ts';
import { isRefusal, type Outcome, refuse } from '../../protocol/refusal.ts';

export const RESOURCE_METADATA_PATH = '/.well-known/oauth-protected-resource/mcp';
export const TOKEN_PATH = '/oauth/token';
export const REGISTRATION_PATH = '/oauth/register';

/** KV holds these encrypted, under a key that only the client's own tokens unwrap. */
export interface GrantProperties {
  /** Of the agent that the consent minted. */
  token: string;
}

const IDLE_SECONDS = LIMITS.idleGrantDays * 86_400;
const LOOPBACK = /^http:\/\/(localhost|127(\.\d+){3}|\[::1\])(:\d+)?$/;
const NEEDS_HTTPS = refuse(
  'forbidden',
  'OAuth needs https, or a loopback address',
  'Reach the relay so, or send a token',
);
const NO_MORE_TODAY = {
  code: 'temporarily_unavailable',
  description: `This relay registers ${LIMITS.registrationsPerDay} clients a day. Try again after midnight UTC`,
  status: 429,
};

export const resourceAt = (origin: string): string => `${origin}/mcp`;

/** A relay has no configured address, so each origin by which it is reached is an issuer of its own. */
export function authorizationServer(env: Env, origin: string): Outcome<OAuthAuthorizationServer<Env>> {
  if (!origin.startsWith('https:') && !LOOPBACK.test(origin)) return NEEDS_HTTPS;
  return new OAuthAuthorizationServer<Env>({
    issuer: origin,
    resources: [resourceAt(origin)],
    authorizeEndpoint: CONSENT_PATH,
    tokenEndpoint: TOKEN_PATH,
    clientRegistrationEndpoint: REGISTRATION_PATH,
    scopesSupported: [...SCOPES],
    accessTokenTTL: LIMITS.accessTokenSeconds,
    refreshTokenTTL: IDLE_SECONDS,
    refreshTokenIdleTTL: IDLE_SECONDS,
    // A registration is renewed only in the second half of its life, and must outlast its grants.
    clientRegistrationTTL: 2 * IDLE_SECONDS,
    clientIdMetadataDocumentEnabled: true,
    // A copy of each document would be a write to KV that no allowance counts.
    clientIdMetadataDocumentFallback: false,
    clientRegistrationCallback: async () => ((await countRegistration(env)) ? undefined : NO_MORE_TODAY),
    async tokenExchangeCallback({ props }) {
      const caller = await authenticateToken(env, (props as GrantProperties).token);
      // The library erases the grant on this error.
      if (isRefusal(caller)) throw new OAuthError('invalid_grant', { description: caller.message });
      // Each exchange writes to KV.
      const limited = checkRate(env, caller.identity.pubkey, 'messages');
      if (!limited) return;
      const headers = { 'Retry-After': String(limited.retryAfter) };
      throw new OAuthError('temporarily_unavailable', { description: limited.message, statusCode: 429, headers });
    },
    // By default every client's mistake is logged.
    onError: () => {},
  });
}
