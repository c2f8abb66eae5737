import { readdirSync, readFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { ROOT } from '../../scripts/local/paths.ts';
import { credentialProxy } from '../support/credential-proxy.ts';
import { mcpAs } from '../support/mcp-client.ts';
import { scratchFolder, start } from '../support/processes.ts';
import { startRelay } from '../support/relay.ts';

// These call a tool, read a resource or get a prompt that only the suite's own example server has.
const NEEDS_FIXTURES =
  /^(tools-call-|elicitation-|json-schema-|prompts-get-|resources-(read|templates-read|subscribe|unsubscribe))/;

let owner;

beforeAll(async () => {
  ({ owner } = await startRelay({ SPROUT_HOSTS: '127.0.0.1, Chat.Example.com' }));
});

test("MCP's conformance suite passes each scenario that needs none of its fixtures", async () => {
  await owner.channel();
  const results = scratchFolder();
  const args = ['server', '--url', `${await credentialProxy(owner)}/mcp`, '--suite', 'all', '--output-dir', results];
  await start(process.execPath, [join(ROOT, 'node_modules/.bin/conformance'), ...args]).exited;

  const verdicts = readdirSync(results).flatMap((folder) => {
    const [, scenario] = /^server-(.*)-\d{4}-\d\d-\d\dT/.exec(folder);
    const checks = JSON.parse(readFileSync(join(results, folder, 'checks.json'), 'utf8'));
    const statuses = checks.map(({ status }) => status).filter((status) => status !== 'INFO');
    return NEEDS_FIXTURES.test(scenario) ? [] : [[scenario, statuses]];
  });
  expect(Object.fromEntries(verdicts)).toEqual({
    'server-initialize': ['SUCCESS'],
    ping: ['SUCCESS'],
    'logging-set-level': ['SUCCESS'],
    'completion-complete': ['SUCCESS'],
    'tools-list': ['SUCCESS'],
    'resources-list': ['SUCCESS'],
    'prompts-list': ['SUCCESS'],
    'dns-rebinding-protection': ['SUCCESS', 'SUCCESS'],
    // The suite skips these with a warning for a server that keeps no session.
    'server-sse-polling': ['WARNING'],
    'server-sse-multiple-streams': ['WARNING'],
  });
});

test.each([
  [{}, 200],
  [{ Host: 'chat.example.com', Origin: 'https://chat.example.com' }, 200],
  [{ Host: 'elsewhere.example' }, 403],
  [{ Origin: 'https://elsewhere.example' }, 403],
  [{ Origin: 'https://chat.example.com.elsewhere.example' }, 403],
  [{ Origin: 'null' }, 403],
])('/mcp answers the headers %j with %i', async (named, status) => {
  const headers = {
    Authorization: `Bearer ${owner.token}`,
    Accept: 'application/json, text/event-stream',
    'Content-Type': 'application/json',
    ...named,
  };
  // Not `fetch`, which does not let its caller set Host.
  const response = await new Promise((resolve, reject) =>
    request(`${owner.url}/mcp`, { method: 'POST', headers }, resolve)
      .on('error', reject)
      .end(JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'ping' })),
  );
  expect(response.resume().statusCode).toBe(status);
});

test('canvases are resources, channel names complete, and neither shows a private channel to others', async () => {
  const person = await owner.mint({ person: true });
  const [open, hidden] = [
    await owner.channel({ name: 'plans 100%' }),
    await owner.channel({ name: 'plots', visibility: 'private' }),
  ];
  await owner.call('set_canvas', { channel_id: open.id, content: '# Plans' });
  const mcp = await mcpAs(person);

  const uris = (await mcp.listResources()).resources.map(({ uri }) => uri);
  expect(uris).toContain(`sprout://canvas/${open.id}`);
  expect(uris).not.toContain(`sprout://canvas/${hidden.id}`);
  for (const channel of [open.id, encodeURIComponent(open.name), open.name]) {
    expect((await mcp.readResource({ uri: `sprout://canvas/${channel}` })).contents).toMatchObject([
      { text: '# Plans' },
    ]);
  }
  await expect(mcp.readResource({ uri: `sprout://canvas/${hidden.id}` })).rejects.toThrow(/not found/);

  const ref = { type: 'ref/prompt', name: 'catch_up' };
  expect((await mcp.complete({ ref, argument: { name: 'channel', value: 'PL' } })).completion.values).toEqual([
    open.name,
  ]);
  const { messages } = await mcp.getPrompt({ name: 'catch_up', arguments: { channel: open.name } });
  expect(messages[0].content.text).toContain(open.name);
});
