// A whole ACP agent with a script in place of a model. It adds numbers, and lists channels with one of Sprout's tools.
import { Readable, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';

const INFO = { name: 'scripted-agent', version: '1.0.0' };
const toolServers = new Map<string, acp.McpServer | undefined>();

async function listChannels(server: acp.McpServerHttp): Promise<string> {
  const headers = Object.fromEntries(server.headers.map(({ name, value }) => [name, value]));
  const tools = new Client(INFO);
  await tools.connect(new StreamableHTTPClientTransport(new URL(server.url), { requestInit: { headers } }));
  const { structuredContent } = await tools.callTool({ name: 'list_channels', arguments: {} });
  await tools.close();
  const { channels } = structuredContent as { channels: { name: string }[] };
  return `I can see ${channels.map(({ name }) => `#${name}`).join(', ')}.`;
}

async function answer(prompt: string, server: acp.McpServer | undefined): Promise<string> {
  const request = prompt.trimEnd().split('\n').at(-1) ?? '';
  const [, left, right] = /(\d+)\s*(?:\+|plus)\s*(\d+)/.exec(request) ?? [];
  if (left && right) return String(BigInt(left) + BigInt(right));
  if (/channels/i.test(request) && server && 'url' in server) return listChannels(server);
  return 'I am only a script. Ask me to add two numbers, or which channels I can see.';
}

acp
  .agent({ name: INFO.name })
  .onRequest('initialize', () => ({
    protocolVersion: acp.PROTOCOL_VERSION,
    agentInfo: INFO,
    agentCapabilities: { mcpCapabilities: { http: true } },
  }))
  .onRequest('session/new', ({ params }) => {
    const sessionId = crypto.randomUUID();
    toolServers.set(sessionId, params.mcpServers[0]);
    return { sessionId };
  })
  .onRequest('session/prompt', async ({ params: { sessionId, prompt }, client }) => {
    const asked = prompt.map((block) => (block.type === 'text' ? block.text : '')).join('\n');
    const text = await answer(asked, toolServers.get(sessionId));
    const update: acp.SessionUpdate = { sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } };
    await client.notify('session/update', { sessionId, update });
    return { stopReason: 'end_turn' };
  })
  .connect(
    acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>),
  );
