import { authenticateToken, type Caller } from '../../platform/authenticate.ts';
import type { Env } from '../../platform/env.ts';
import { isRefusal, type Outcome, refuse } from '../../protocol/refusal.ts';
import { authorizationServer, type GrantProperties, resourceAt } from './server.ts';

const UNKNOWN = refuse(
  'unauthenticated',
  'this access token is unknown or has expired',
  'Refresh it, or connect again',
);

/** The library's codes and tokens begin with their grant's user, which here is the id of the agent's token. */
export function tokenIdIn(credential: string): string | undefined {
  return /^([0-9a-f-]{36}):[\w-]{1,64}:[\w-]{1,64}$/.exec(credential)?.[1];
}

/** KV only unwraps the agent's token. D1 decides, so a revocation does not wait for KV's caches. */
export async function authenticateAccessToken(env: Env, origin: string, accessToken: string): Promise<Outcome<Caller>> {
  const server = authorizationServer(env, origin);
  if (isRefusal(server)) return server;
  const access = await server.validateToken<GrantProperties>(resourceAt(origin), accessToken, env);
  if (!access) return UNKNOWN;
  const caller = await authenticateToken(env, access.props.token);
  if (isRefusal(caller)) return caller;
  const scopes = caller.identity.scopes.filter((scope) => access.scope.includes(scope));
  return { ...caller, identity: { ...caller.identity, scopes } };
}
