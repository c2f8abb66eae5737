import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { McpServer } from '@agentclientprotocol/sdk';
import { getRequestListener } from '@hono/node-server';
import { BRIDGE_VARIABLES } from '../client/settings.ts';
import { type McpSession, serveMcp } from '../mcp/server.ts';
import { TOOL_SERVER_NAME } from '../protocol/hosting.ts';
import { programPath } from './reaper.ts';

export interface ToolAccess {
  server: McpServer;
  /** Whether the agent has connected to it, and so has been given its instructions. */
  isUsed(): boolean;
  revoke(): void;
}

/** Serves the catalogue on loopback. Each conversation has a credential of its own, which says whose call it is. */
export class ToolServer {
  readonly #sessions = new Map<string, { session: McpSession; isUsed: boolean }>();
  readonly #http = createServer(
    getRequestListener((request) => this.#serve(request), { overrideGlobalObjects: false }),
  );

  async listen(): Promise<void> {
    await once(this.#http.listen(0, '127.0.0.1'), 'listening');
  }

  grant(session: McpSession, transport: 'http' | 'stdio'): ToolAccess {
    const value = `Bearer ${randomBytes(32).toString('hex')}`;
    const url = `http://127.0.0.1:${(this.#http.address() as AddressInfo).port}/mcp`;
    const granted = { session, isUsed: false };
    this.#sessions.set(value, granted);
    const name = TOOL_SERVER_NAME;
    const env = [
      { name: BRIDGE_VARIABLES.url, value: url },
      { name: BRIDGE_VARIABLES.authorization, value },
    ];
    return {
      server:
        transport === 'http'
          ? { type: 'http', name, url, headers: [{ name: 'Authorization', value }] }
          : { name, command: process.execPath, args: [programPath('sprout'), 'mcp'], env },
      isUsed: () => granted.isUsed,
      revoke: () => this.#sessions.delete(value),
    };
  }

  close(): void {
    this.#http.close();
    this.#http.closeAllConnections();
  }

  async #serve(request: Request): Promise<Response> {
    if (new URL(request.url).pathname !== '/mcp') return new Response(null, { status: 404 });
    const granted = this.#sessions.get(request.headers.get('Authorization') ?? '');
    if (!granted) return new Response('unknown credential', { status: 401 });
    granted.isUsed = true;
    return serveMcp(request, granted.session);
  }
}
