import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { WebStandardStreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js';
import { CallToolRequestSchema, ListToolsRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { CfWorkerJsonSchemaValidator } from '@modelcontextprotocol/sdk/validation/cfworker';
import type { Identity } from '../protocol/identity.ts';
import { SOFTWARE } from '../protocol/software.ts';
import { serveExtras } from './extras.ts';
import { type CallOperation, callTool, toolsFor } from './tools.ts';

export interface McpSession {
  caller: Identity;
  instructions: string;
  call: CallOperation;
  /** It serves Sprout's own agent. */
  isBuiltIn?: boolean;
}

// The default validator compiles code, which workerd forbids, and building one for each request is slow.
const jsonSchemaValidator = new CfWorkerJsonSchemaValidator();

export function createServer(session: McpSession): Server {
  const server = new Server(SOFTWARE, {
    capabilities: { tools: {}, resources: {}, prompts: {}, completions: {}, logging: {} },
    instructions: session.instructions,
    jsonSchemaValidator,
  });
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: toolsFor(session.caller, session.isBuiltIn) }));
  server.setRequestHandler(CallToolRequestSchema, ({ params }) =>
    callTool(params.name, params.arguments, session.call, session.isBuiltIn),
  );
  serveExtras(server, session.call);
  return server;
}

/** Answers one request of stateless Streamable HTTP. The SDK wants a new server and transport for each. */
export async function serveMcp(request: Request, session: McpSession, parsedBody?: unknown): Promise<Response> {
  // A stateless server has no stream to offer and no session to end.
  if (request.method !== 'POST') return new Response(null, { status: 405, headers: { Allow: 'POST' } });
  const transport = new WebStandardStreamableHTTPServerTransport({
    sessionIdGenerator: undefined,
    enableJsonResponse: true,
  });
  await createServer(session).connect(transport);
  return transport.handleRequest(request, { parsedBody });
}
