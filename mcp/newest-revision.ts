import { createMcpHandler, isLegacyRequest, type RequestMethod, Server } from '@modelcontextprotocol/server';
import { SOFTWARE } from '../protocol/software.ts';
import { CAPABILITIES, handlersFor, type McpSession, serveMcp } from './server.ts';

function createServer(session: McpSession): Server {
  const server = new Server(SOFTWARE, { capabilities: CAPABILITIES, instructions: session.instructions });
  for (const [method, handler] of Object.entries(handlersFor(session)))
    server.setRequestHandler(method as RequestMethod, handler as never);
  return server;
}

/** Revision 2026-07-28 has no handshake, and only the second line of the SDK speaks it. */
export async function serveNewestRevision(
  request: Request,
  session: McpSession,
  parsedBody: unknown,
): Promise<Response> {
  if (await isLegacyRequest(request, parsedBody)) return serveMcp(request, session, parsedBody);
  // Nothing is ever announced, and an open stream would outlast a revocation.
  const handler = createMcpHandler(() => createServer(session), { legacy: 'reject', maxSubscriptions: 0 });
  return handler.fetch(request, { parsedBody });
}
