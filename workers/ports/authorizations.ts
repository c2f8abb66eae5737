import {
  AuthorizationError,
  type AuthRequest,
  authorizationErrorRedirect,
  CimdFetchError,
  type OAuthHelpers,
} from '@cloudflare/workers-oauth-provider';
import type { Ports } from '../../operations/ports.ts';
import type { Call } from '../../platform/ports/call.ts';
import { SCOPES } from '../../protocol/identity.ts';
import { exceedsBytes } from '../../protocol/limits.ts';
import { CONSENT_PATH } from '../../protocol/oauth.ts';
import { isRefusal, type Outcome, type Refusal, refuse } from '../../protocol/refusal.ts';
import { authorizationServer, type GrantProperties } from '../oauth/server.ts';

// A client's id is part of a key in KV, which holds 512 bytes.
const CLIENT_ID_BYTES = 500;

const unusable = (cause: string): Refusal =>
  refuse('invalid_input', `the app's request is not valid: ${cause.replace(/\.$/, '')}`, 'Connect again from the app');

/** A faulty request is never sent back to its redirect URI, since anyone can register one. */
async function withRequest<Result>(
  { env, origin }: Call,
  query: string,
  use: (request: AuthRequest, oauth: OAuthHelpers) => Promise<Outcome<Result>>,
): Promise<Outcome<Result>> {
  const server = authorizationServer(env, origin);
  if (isRefusal(server)) return server;
  const url = Object.assign(new URL(CONSENT_PATH, origin), { search: query });
  if (exceedsBytes(url.searchParams.get('client_id') ?? '', CLIENT_ID_BYTES)) return unusable('client_id is too long');
  const oauth = server.getOAuthApi(env);
  try {
    const request = await oauth.parseAuthRequest(new Request(url));
    // The library lets a client with a secret do without.
    return request.codeChallenge ? await use(request, oauth) : unusable('PKCE is required');
  } catch (error) {
    if (error instanceof AuthorizationError) return unusable(error.description);
    if (error instanceof CimdFetchError) return unusable('its client_id gives no valid metadata document');
    throw error;
  }
}

export function authorizationPorts(call: Call): Ports['authorizations'] {
  return {
    describe: (query) =>
      withRequest(call, query, async (request, oauth) => {
        const { clientName, clientDomain, redirectIsLoopback } = await oauth.describeConsent(request);
        return {
          client_name: clientName,
          client_domain: clientDomain ?? null,
          redirect_uri: request.redirectUri,
          is_loopback: redirectIsLoopback,
          scopes: SCOPES.filter((scope) => request.scope.includes(scope)),
          denial_url: authorizationErrorRedirect(request, 'access_denied'),
        };
      }),
    grant: (query, mint) =>
      withRequest(call, query, async (request, oauth) => {
        const minted = await mint();
        if (isRefusal(minted)) return minted;
        const { redirectTo } = await oauth.completeAuthorization({
          request,
          userId: minted.token_id,
          scope: minted.scopes,
          props: { token: minted.token } satisfies GrantProperties,
          metadata: {},
          // The agent is new, so it has none.
          revokeExistingGrants: false,
        });
        return { redirect_to: redirectTo };
      }),
  };
}
