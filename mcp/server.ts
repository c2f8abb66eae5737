import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { WebStandardStreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js';
import { type CallToolRequest, ClientRequestSchema, type Result } from '@modelcontextprotocol/sdk/types.js';
import { CfWorkerJsonSchemaValidator } from '@modelcontextprotocol/sdk/validation/cfworker';
import type { Identity } from '../protocol/identity.ts';
import { SOFTWARE } from '../protocol/software.ts';
import { extrasFor } from './extras.ts';
import { type CallOperation, callTool, toolsFor } from './tools.ts';

export interface McpSession {
  caller: Identity;
  instructions: string;
  call: CallOperation;
  /** It serves Sprout's own agent. */
  isBuiltIn?: boolean;
}

/** An SDK has checked the request against its method's schema by then. */
type Handler = (request: never) => Result | Promise<Result>;

export const CAPABILITIES = { tools: {}, resources: {}, prompts: {}, completions: {} };

/** By method, for every revision of the protocol. */
export function handlersFor({ caller, call, isBuiltIn }: McpSession): Record<string, Handler> {
  return {
    'tools/list': () => ({ tools: toolsFor(caller, isBuiltIn) }),
    'tools/call': ({ params }: CallToolRequest) => callTool(params.name, params.arguments, call, isBuiltIn),
    ...extrasFor(call),
  };
}

// The default validator compiles code, which workerd forbids, and building one for each request is slow.
const jsonSchemaValidator = new CfWorkerJsonSchemaValidator();

export function createServer(session: McpSession): Server {
  const server = new Server(SOFTWARE, {
    capabilities: { ...CAPABILITIES, logging: {} },
    instructions: session.instructions,
    jsonSchemaValidator,
  });
  const handlers = handlersFor(session);
  for (const schema of ClientRequestSchema.options) {
    const handler = handlers[schema.shape.method.value];
    if (handler) server.setRequestHandler(schema, (request) => handler(request as never));
  }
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
