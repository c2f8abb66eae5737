import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { McpServer } from '@agentclientprotocol/sdk';
import { getRequestListener } from '@hono/node-server';
import { type McpSession, serveMcp } from '../mcp/server.ts';
import { TOOL_SERVER_NAME } from './permissions.ts';

export interface ToolAccess {
  server: McpServer;
  revoke(): void;
}

/** Serves the catalogue on loopback. Each conversation has a credential of its own, which says whose call it is. */
export class ToolServer {
  readonly #sessions = new Map<string, McpSession>();
  readonly #http = createServer(
    getRequestListener((request) => this.#serve(request), { overrideGlobalObjects: false }),
  );

  async listen(): Promise<void> {
    await once(this.#http.listen(0, '127.0.0.1'), 'listening');
  }

  grant(session: McpSession): ToolAccess {
    const value = `Bearer ${randomBytes(32).toString('hex')}`;
    const url = `http://127.0.0.1:${(this.#http.address() as AddressInfo).port}/mcp`;
    this.#sessions.set(value, session);
    return {
      server: { type: 'http', name: TOOL_SERVER_NAME, url, headers: [{ name: 'Authorization', value }] },
      revoke: () => this.#sessions.delete(value),
    };
  }

  close(): void {
    this.#http.close();
    this.#http.closeAllConnections();
  }

  async #serve(request: Request): Promise<Response> {
    if (new URL(request.url).pathname !== '/mcp') return new Response(null, { status: 404 });
    const session = this.#sessions.get(request.headers.get('Authorization') ?? '');
    return session ? serveMcp(request, session) : new Response('unknown credential', { status: 401 });
  }
}
