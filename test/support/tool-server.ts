import { once } from 'node:events';
import { createServer } from 'node:http';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { CallToolRequestSchema, ListToolsRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { afterAll } from 'vitest';

const servers = [];

afterAll(() => {
  for (const server of servers.splice(0)) server.close().closeAllConnections();
});

/** A real MCP server. Each of its `tools` gives a text, and one whose name begins with `read` says that it only reads. */
export async function startToolServer() {
  const served = { tools: {}, calls: [], headers: {} };
  const http = createServer(async (request, response) => {
    served.headers = request.headers;
    if (request.method !== 'POST') return void response.writeHead(405).end();
    const server = new Server({ name: 'extra', version: '1' }, { capabilities: { tools: {} } });
    server.setRequestHandler(ListToolsRequestSchema, () => ({
      tools: Object.keys(served.tools).map((name) => ({
        name,
        inputSchema: { type: 'object' },
        annotations: { readOnlyHint: name.startsWith('read') },
      })),
    }));
    server.setRequestHandler(CallToolRequestSchema, async ({ params }) => {
      served.calls.push(params.name);
      return { content: [{ type: 'text', text: await served.tools[params.name](params.arguments) }] };
    });
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined, enableJsonResponse: true });
    await server.connect(transport);
    await transport.handleRequest(request, response);
  });
  servers.push(http);
  await once(http.listen(0, '127.0.0.1'), 'listening');
  const host = `127.0.0.1:${http.address().port}`;
  return Object.assign(served, {
    host,
    url: `http://${host}/mcp`,
    offer: (tools) => Object.assign(served, { tools, calls: [] }),
  });
}
