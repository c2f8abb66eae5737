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
