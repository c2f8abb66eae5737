import { expect, test } from 'vitest';
import { startHookServer } from '../support/hook-server.ts';
import { startRelay } from '../support/relay.ts';

test("Miniflare's routing headers do not make a local relay a proxy", async () => {
  const hooks = await startHookServer();
  const relay = await startRelay({ SPROUT_PRIVATE_HOSTS: hooks.host });
  const headers = { 'MF-Route-Override': 'outbound', 'MF-Original-URL': `${hooks.url}/inside` };
  expect((await fetch(`${relay.url}/health`, { headers })).status).toBe(404);
  expect(hooks.callsTo('/inside')).toEqual([]);
});

test('a request cannot pose as one to another relay, whose signatures it could then use', async () => {
  const { url } = await startRelay();
  const posing = await fetch(`${url}/api/version`, {
    headers: { 'MF-Original-URL': 'https://elsewhere.example/api/version' },
  });
  expect([posing.status, (await fetch(`${url}/api/version`)).status]).toEqual([403, 200]);
});
