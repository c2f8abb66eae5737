import { isInitializeRequest } from '@modelcontextprotocol/sdk/types.js';
import { Hono } from 'hono';
import { createMiddleware } from 'hono/factory';
import { serveMcp } from '../../mcp/server.ts';
import type { CallOperation } from '../../mcp/tools.ts';
import { instructionsFor } from '../../operations/instructions.ts';
import { findPersona } from '../../platform/d1/agents.ts';
import { logFault } from '../../platform/log.ts';
import { refusalResponse } from '../../platform/refusal-response.ts';
import { settingsOf } from '../../platform/settings.ts';
import { quoted, RELAY_FAULT, refuse } from '../../protocol/refusal.ts';
import { perform } from '../ports/ports.ts';
import { type AppEnv, authenticated } from '../request-context.ts';

/** MCP's guard against DNS rebinding, by which a web page could reach a relay on its visitor's own machine. */
const fromKnownHosts = createMiddleware<AppEnv>(async ({ req, env }, next) => {
  const { hosts } = settingsOf(env);
  const addresses = [`http://${req.header('Host') ?? new URL(req.url).host}`, req.header('Origin')];
  const foreign = addresses.find(
    (address) => address !== undefined && !hosts.includes(URL.parse(address)?.hostname ?? ''),
  );
  if (hosts.length === 0 || foreign === undefined) return next();
  const message = `the Host or Origin ${quoted(foreign)} is not one that this relay answers to`;
  return refusalResponse(refuse('forbidden', message, 'Its operator can add it to SPROUT_HOSTS'));
});

export const mcpRoute = new Hono<AppEnv>().all('/', fromKnownHosts, authenticated(), async ({ req, var: { call } }) => {
  const callOperation: CallOperation = (operation, input) =>
    perform(call, operation, input).catch((error: unknown) => {
      logFault('serving a tool call', error, { tool: operation.name });
      return RELAY_FAULT;
    });
  // The body has been read already. Text that is not JSON becomes null, which the SDK refuses in its own terms.
  const body: unknown = await req.json().catch(() => null);
  const { identity } = call.caller;
  const hasPersona = identity.type === 'agent' && isInitializeRequest(body);
  const persona = hasPersona ? await findPersona(call.env, identity.pubkey) : null;
  const session = { caller: identity, instructions: instructionsFor(identity, persona), call: callOperation };
  return serveMcp(req.raw, session, body);
});
