import { env, exports } from 'cloudflare:workers';
import { afterEach, expect, test, vi } from 'vitest';
import { SproutClient } from '../../client/client.ts';
import { parseSecretKey } from '../../protocol/keys.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { appAsking, REDIRECT, whoamiAtMcp } from '../support/oauth.ts';

const ORIGIN = 'https://relay.test';
const DOCUMENT = 'https://app.example/client.json';

const fetched = [];

// Nothing leaves the isolate: the app's site is this function, and all else is the Worker.
globalThis.fetch = async (...given) => {
  const request = new Request(given[0], given[1] && { ...given[1], cache: undefined });
  if (!request.url.startsWith('https://app.example/')) return exports.default.fetch(request);
  fetched.push(request.url);
  const document = { client_id: DOCUMENT, client_name: 'App', redirect_uris: [REDIRECT] };
  return Response.json({ ...document, token_endpoint_auth_method: 'none' });
};

const owner = new SproutClient({ url: ORIGIN, credential: { key: parseSecretKey(env.OWNER_SECRET) } });
const storedNames = async () => (await env.OAUTH_KV.list()).keys.map(({ name }) => name);

const register = (more, origin = ORIGIN) =>
  fetch(`${origin}/oauth/register`, { method: 'POST', body: JSON.stringify({ redirect_uris: [REDIRECT], ...more }) });

afterEach(() => vi.restoreAllMocks());

test("only an access token reads KV, which holds neither it nor the agent's token in the clear", async () => {
  const asking = await appAsking(ORIGIN);
  const { access_token, refresh_token } = await asking.redeem(await asking.allowedBy(owner));
  const stored = await Promise.all((await storedNames()).map(async (name) => name + (await env.OAUTH_KV.get(name))));
  expect(stored).toHaveLength(3);
  for (const secret of ['sprout_', access_token, refresh_token]) expect(stored.join()).not.toContain(secret);

  const { token } = await owner.call('mint_token', { name: 'plain' });
  const reads = vi.spyOn(Object.getPrototypeOf(env.OAUTH_KV), 'get');
  expect(await whoamiAtMcp(ORIGIN, token)).toMatchObject({ name: 'plain' });
  expect(reads).toHaveBeenCalledTimes(0);
  expect(await whoamiAtMcp(ORIGIN, access_token)).toMatchObject({ status: 200 });
  expect(reads).toHaveBeenCalledTimes(1);
  expect(await whoamiAtMcp('https://other.test', access_token)).toEqual({ status: 401 });
});

test('a client may name itself by a document, which a stranger cannot make the relay fetch', async () => {
  const asking = await appAsking(ORIGIN, { client_id: DOCUMENT });
  expect(await asking.redeem(`${crypto.randomUUID()}:made:up`)).toMatchObject({ error: 'invalid_grant' });
  await fetch(asking.url);
  expect(fetched).toEqual([]);

  expect(await owner.call('describe_authorization', { query: asking.url.search })).toMatchObject({
    client_name: 'App',
    client_domain: 'app.example',
  });
  const { access_token } = await asking.redeem(await asking.allowedBy(owner));
  expect(await whoamiAtMcp(ORIGIN, access_token)).toMatchObject({ status: 200, type: 'agent' });

  asking.url.searchParams.set('client_id', 'https://app.example/another.json');
  expect(await owner.call('describe_authorization', { query: asking.url.search })).toMatchObject({
    message: expect.stringContaining('no valid metadata document'),
  });
});

test('a registration that is too large, redirects unsafely or comes over plain http stores nothing', async () => {
  const before = await storedNames();
  expect((await register({ client_name: 'x'.repeat(LIMITS.registrationBytes) })).status).toBe(413);
  for (const uri of ['javascript:alert(1)', 'http://app.example/callback'])
    expect((await register({ redirect_uris: [uri] })).status).toBe(400);
  expect(await (await register({}, 'http://relay.test')).json()).toMatchObject({
    error: expect.stringContaining('OAuth needs https'),
  });
  expect(await storedNames()).toEqual(before);
});

test("registrations stop at the day's allowance, and each expires", async () => {
  const now = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 86_400_000);
  const before = await storedNames();
  const replies = await Promise.all(Array.from({ length: LIMITS.registrationsPerDay + 20 }, () => register()));
  expect(replies.filter(({ status }) => status === 429)).toHaveLength(20);
  const added = (await env.OAUTH_KV.list()).keys.filter(({ name }) => !before.includes(name));
  expect(added.map(({ expiration }) => expiration > 0)).toEqual(Array(LIMITS.registrationsPerDay).fill(true));
  now.mockReturnValue(Date.now() + 86_400_000);
  expect((await register()).status).toBe(201);
});
