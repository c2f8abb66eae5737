import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { ErrorCode, isJSONRPCRequest } from '@modelcontextprotocol/sdk/types.js';
import { invokeAt } from '../client/invoke.ts';
import { createServer } from '../mcp/server.ts';
import { instructionsFor } from '../operations/instructions.ts';
import { isRefusal, type Refusal } from '../protocol/refusal.ts';
import type { CommandClient } from './command-client.ts';

/** Serves the catalogue under the caller's own credential. A key stays here, and signs locally. */
export async function serveCatalogue(client: CommandClient): Promise<Refusal | undefined> {
  const caller = await client.call('whoami', {});
  if (isRefusal(caller)) return caller;
  const kept = caller.type === 'agent' ? await client.call('get_persona', { agent: caller.pubkey }) : { persona: null };
  if (isRefusal(kept)) return kept;
  const instructions = instructionsFor(caller, kept.persona);
  await createServer({
    caller,
    instructions,
    call: (operation, input) => invokeAt(client.relay, operation, input, {}),
  }).connect(new StdioServerTransport());
  return undefined;
}

/** Passes messages between standard streams and a harness's tool server. */
export async function bridgeTo(url: string, authorization: string): Promise<void> {
  const local = new StdioServerTransport();
  const remote = new StreamableHTTPClientTransport(new URL(url), {
    requestInit: { headers: { Authorization: authorization } },
  });
  remote.onmessage = (message) => void local.send(message);
  local.onmessage = (message) =>
    void remote.send(message).catch(() => {
      const error = { code: ErrorCode.ConnectionClosed, message: 'the harness has closed this session' };
      return isJSONRPCRequest(message) ? local.send({ jsonrpc: '2.0', id: message.id, error }) : undefined;
    });
  await remote.start();
  await local.start();
}
