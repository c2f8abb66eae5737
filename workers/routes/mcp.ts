import { SUPPORTED_PROTOCOL_VERSIONS } from '@modelcontextprotocol/sdk/types.js';
import { Hono } from 'hono';
import { createMiddleware } from 'hono/factory';
import { serveMcp } from '../../mcp/server.ts';
import type { CallOperation } from '../../mcp/tools.ts';
import { instructionsFor } from '../../operations/instructions.ts';
import { findPersona } from '../../platform/d1/agents.ts';
import { faultWhile } from '../../platform/log.ts';
import { fromKnownHosts } from '../known-hosts.ts';
import { RESOURCE_METADATA_PATH } from '../oauth/server.ts';
import { perform } from '../ports/ports.ts';
import { type AppEnv, authenticated } from '../request-context.ts';

const GIVE_INSTRUCTIONS: unknown[] = ['initialize', 'server/discover'];

/** RFC 9728: this is how a client that has only the URL finds its way to a token. */
const pointingToOAuth = createMiddleware<AppEnv>(async (c, next) => {
  await next();
  if (c.res.status !== 401) return;
  const error = /^bearer /i.test(c.req.header('Authorization') ?? '') ? ', error="invalid_token"' : '';
  const metadata = new URL(RESOURCE_METADATA_PATH, c.req.url);
  c.res.headers.set('WWW-Authenticate', `Bearer resource_metadata="${metadata}"${error}, Nostr`);
});

export const mcpRoute = new Hono<AppEnv>().all(
  '/',
  fromKnownHosts,
  pointingToOAuth,
  authenticated({ oauth: true }),
  async ({ req, var: { call } }) => {
    const callOperation: CallOperation = (operation, input) =>
      perform(call, operation, input).catch((error: unknown) =>
        faultWhile('serving a tool call', error, { tool: operation.name }),
      );
    // The body has been read already. Text that is not JSON becomes null, which the SDK refuses in its own terms.
    const body = await req.json<{ method?: unknown } | null>().catch(() => null);
    const { identity } = call.caller;
    const hasPersona = identity.type === 'agent' && GIVE_INSTRUCTIONS.includes(body?.method);
    const persona = hasPersona ? await findPersona(call.env, identity.pubkey) : null;
    const session = { caller: identity, instructions: instructionsFor(identity, persona), call: callOperation };
    const revision = req.header('MCP-Protocol-Version');
    if (revision === undefined || SUPPORTED_PROTOCOL_VERSIONS.includes(revision))
      return serveMcp(req.raw, session, body);
    // Only now, so that no other request waits for a second SDK to start.
    const { serveNewestRevision } = await import('../../mcp/newest-revision.ts');
    return serveNewestRevision(req.raw, session, body);
  },
);
