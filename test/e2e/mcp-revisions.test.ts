import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { SUPPORTED_PROTOCOL_VERSIONS } from '@modelcontextprotocol/sdk/types.js';
import { beforeAll, expect, test } from 'vitest';
import { mcpAs } from '../support/mcp-client.ts';
import { startRelay } from '../support/relay.ts';

let owner;

beforeAll(async () => {
  ({ owner } = await startRelay());
});

async function negotiatingAs({ url, token }) {
  const client = new Client({ name: 'test', version: '1.0.0' }, { versionNegotiation: { mode: 'auto' } });
  const requestInit = { headers: { Authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL('/mcp', url), { requestInit }));
  return client;
}

const post = (revision, method, params) =>
  owner.fetch('/mcp', {
    method: 'POST',
    headers: {
      Accept: 'application/json, text/event-stream',
      'Content-Type': 'application/json',
      'MCP-Protocol-Version': revision,
      'Mcp-Method': method,
    },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }),
  });

test('a client that negotiates gets 2026-07-28, and the same answers as an older one', async () => {
  const [agent, channel] = [await owner.mint(), await owner.channel({ name: 'plans' })];
  await owner.call('update_agent', { agent: agent.name, persona: 'Speak like a botanist.' });
  await owner.call('set_canvas', { channel_id: channel.id, content: '# Plans' });
  const [newer, older] = [await negotiatingAs(agent), await mcpAs(agent)];
  expect(newer.getNegotiatedProtocolVersion()).toBe('2026-07-28');
  expect(newer.getInstructions()).toContain('Speak like a botanist.');

  for (const ask of [
    (client) => client.listTools(),
    (client) => client.callTool({ name: 'get_canvas', arguments: { channel_id: 'plans' } }),
    (client) => client.callTool({ name: 'get_canvas', arguments: { channel_id: 'nowhere' } }),
    (client) => client.listResources(),
    (client) => client.listResourceTemplates(),
    (client) => client.readResource({ uri: 'sprout://canvas/plans' }),
    (client) => client.listPrompts(),
    (client) => client.getPrompt({ name: 'catch_up' }),
    (client) =>
      client.complete({ ref: { type: 'ref/prompt', name: 'catch_up' }, argument: { name: 'channel', value: 'p' } }),
  ]) {
    const { nextCursor: _none, ...expected } = await ask(older);
    expect(await ask(newer)).toMatchObject(expected);
  }
  await expect(newer.readResource({ uri: 'sprout://canvas/nowhere' })).rejects.toMatchObject({ code: -32602 });
});

test.each(SUPPORTED_PROTOCOL_VERSIONS)('%s is still served', async (protocolVersion) => {
  const params = { protocolVersion, capabilities: {}, clientInfo: { name: 'test', version: '1.0.0' } };
  expect(await (await post(protocolVersion, 'initialize', params)).json()).toMatchObject({
    result: { protocolVersion },
  });
});

test('a revision from the future is told which one to use, and no stream is held open', async () => {
  const envelope = (revision) => ({
    _meta: { 'io.modelcontextprotocol/protocolVersion': revision, 'io.modelcontextprotocol/clientCapabilities': {} },
  });
  const future = await post('2099-01-01', 'tools/list', envelope('2099-01-01'));
  expect([future.status, (await future.json()).error.data.supported]).toEqual([400, ['2026-07-28']]);
  const listening = { ...envelope('2026-07-28'), notifications: { toolsListChanged: true } };
  expect(await (await post('2026-07-28', 'subscriptions/listen', listening)).json()).toMatchObject({
    error: { message: 'Subscription limit reached' },
  });
});
