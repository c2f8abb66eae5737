import { Hono } from 'hono';
import { serveMcp } from '../../mcp/server.ts';
import type { CallOperation } from '../../mcp/tools.ts';
import { WORKSPACE_INSTRUCTIONS } from '../../operations/instructions.ts';
import { invoke } from '../../operations/operation.ts';
import { logFault } from '../../platform/log.ts';
import { RELAY_FAULT } from '../../protocol/refusal.ts';
import { portsFor } from '../ports/ports.ts';
import { type AppEnv, authenticated } from '../request-context.ts';

export const mcpRoute = new Hono<AppEnv>().all('/', authenticated, async ({ req, var: { call } }) => {
  const ports = portsFor(call);
  const callOperation: CallOperation = (operation, input) =>
    invoke(operation, input, ports).catch((error: unknown) => {
      logFault('serving a tool call', error, { tool: operation.name });
      return RELAY_FAULT;
    });
  // NIP-98 has read the body already. Text that is not JSON becomes null, which the SDK refuses in its own terms.
  const body: unknown = await req.json().catch(() => null);
  return serveMcp(req.raw, { caller: ports.caller, instructions: WORKSPACE_INSTRUCTIONS, call: callOperation }, body);
});
