import { join } from 'node:path';
import * as newest from '@modelcontextprotocol/client';
import { UnauthorizedError } from '@modelcontextprotocol/sdk/client/auth.js';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { beforeAll, describe, expect, test } from 'vitest';
import { DEFAULT_SCOPES } from '../../protocol/identity.ts';
import { PHONE, signedIn, violationsOn, visit } from '../support/browser.ts';
import { startHookServer } from '../support/hook-server.ts';
import { appAsking, oauthProvider, REDIRECT, whoamiAtMcp } from '../support/oauth.ts';
import { startRelay, unique } from '../support/relay.ts';

const INFO = { name: 'test', version: '1.0.0' };

const SDKS = {
  'the required SDK': {
    newClient: () => new Client(INFO),
    Transport: StreamableHTTPClientTransport,
    UnauthorizedError,
  },
  'the SDK of 2026-07-28': {
    newClient: () => new newest.Client(INFO, { versionNegotiation: { mode: { pin: '2026-07-28' } } }),
    Transport: newest.StreamableHTTPClientTransport,
    UnauthorizedError: newest.UnauthorizedError,
  },
};

let owner, origin, app;

beforeAll(async () => {
  [{ owner }, app] = await Promise.all([startRelay(), startHookServer()]);
  origin = owner.url;
});

/** A client that has only the relay's URL, up to the point where it opens a browser. */
async function begin({ newClient, Transport, UnauthorizedError }, name) {
  const path = `/${unique('callback')}`;
  const authProvider = oauthProvider(app.url + path, name);
  const transport = () => new Transport(new URL('/mcp', origin), { authProvider });
  const first = transport();
  await expect(newClient().connect(first)).rejects.toThrow(UnauthorizedError);
  return {
    kept: authProvider.kept,
    browser: { prepare: (context) => context.route(`${app.url}/**`, (route) => route.continue()) },
    async answer(page) {
      await page.waitForURL((url) => url.pathname === path);
      return new URL(page.url()).searchParams;
    },
    async connect(answer) {
      await first.finishAuth(Transport === StreamableHTTPClientTransport ? answer.get('code') : answer);
      const client = newClient();
      await client.connect(transport());
      return client;
    },
  };
}

const consentPage = (person, url, options) => signedIn(person, String(url).slice(origin.length), options);
const handles = async () => (await owner.call('list_members', { limit: 500 })).members.map(({ name }) => name);

test.each(Object.entries(SDKS))('%s connects by URL, posts, and fails once revoked', async (_name, sdk) => {
  const [person, channel] = [await owner.mint({ person: true }), await owner.channel()];
  const flow = await begin(sdk, 'My Editor');
  const page = await visit(flow.kept.sentTo, flow.browser);
  await page.field('Private key').fill(person.nsec);
  await page.button('Sign in').click();
  await page.sees('My Editor asks to work here');
  await page.sees(`Access goes to ${app.host}, a program on this computer`);
  expect(await page.field('admin:users').count()).toBe(0);
  await page.field('channels:write').uncheck();
  await page.button('Allow').click();
  const client = await flow.connect(await flow.answer(page));
  expect(await page.context().cookies()).toEqual([]);
  const tool = async (name, input) => (await client.callTool({ name, arguments: input })).structuredContent;

  const agent = await tool('whoami');
  expect(agent).toMatchObject({ type: 'agent', owner: person.pubkey, name: `${person.name}-my-editor` });
  expect(agent.scopes).toEqual(DEFAULT_SCOPES.filter((scope) => scope !== 'channels:write'));
  const { event_id } = await tool('send_message', { channel_id: channel.id, content: 'From the editor' });
  expect(await owner.call('get_event', { event_id })).toMatchObject({ pubkey: agent.pubkey });
  expect(await tool('create_channel', { name: 'unticked' })).toMatchObject({ code: 'missing_scope' });

  const { refresh_token } = flow.kept.tokens;
  flow.kept.tokens.access_token = 'lapsed';
  expect(await tool('whoami')).toEqual(agent);
  expect(flow.kept.tokens.refresh_token).not.toBe(refresh_token);

  const { tokens } = await person.call('list_tokens');
  await person.call('revoke_token', { token_id: tokens.find(({ pubkey }) => pubkey === agent.pubkey).token_id });
  await expect(tool('send_message', { channel_id: channel.id, content: 'Too late' })).rejects.toThrow(
    sdk.UnauthorizedError,
  );
  const { messages } = await owner.call('get_channel_history', { channel_id: channel.id });
  expect(messages.filter(({ pubkey }) => pubkey === agent.pubkey)).toMatchObject([{ content: 'From the editor' }]);
});

describe('the consent page', () => {
  test('tells the client of a denial, and mints nothing', async () => {
    const before = await handles();
    const flow = await begin(SDKS['the required SDK'], 'Unwanted');
    const page = await consentPage(owner, flow.kept.sentTo, flow.browser);
    await page.button('Deny').click();
    expect(Object.fromEntries(await flow.answer(page))).toEqual({
      error: 'access_denied',
      state: 'the state',
      iss: origin,
    });
    expect(await handles()).toEqual(before);
  });

  test('goes nowhere for a redirect that the client did not register', async () => {
    const { url } = await appAsking(origin);
    url.searchParams.set('redirect_uri', 'https://elsewhere.example/callback');
    const page = await consentPage(owner, url);
    await page.sees('Invalid redirect URI');
    expect([await page.button('Allow').count(), await violationsOn(page)]).toEqual([0, []]);
  });

  test('ticks what was asked for, but no admin scope, and keeps the form when it is refused', async () => {
    const { url } = await appAsking(origin, { scope: 'messages:read admin:users unheard:of' });
    const page = await consentPage(owner, url);
    await page.field('admin:users').waitFor();
    expect(await page.locator(':checked').evaluateAll((all) => all.map(({ value }) => value))).toEqual([
      'messages:read',
    ]);
    await page.field("The agent's handle").fill('owner');
    await page.button('Allow').click();
    await page.sees('is taken');
    await page.field('messages:read').uncheck();
    await page.button('Allow').click();
    await page.sees('Tick at least one scope');
  });

  test.each([
    ['wide', 'light', {}],
    ['narrow', 'dark', PHONE],
  ])("%s and %s, shows a client's name as text and has no serious violation", async (width, colorScheme, screen) => {
    const client_name = `<img src=x onerror=alert(1)>${'W'.repeat(2000)}`;
    const page = await consentPage(owner, (await appAsking(origin, { client_name })).url, { colorScheme, ...screen });
    await page.sees('<img src=x onerror=alert(1)>');
    if (process.env.SCREENSHOTS)
      await page.screenshot({
        path: join(process.env.SCREENSHOTS, `consent-${width}-${colorScheme}.png`),
        fullPage: true,
      });
    const destination = await page.getByText('app.example', { exact: true }).boundingBox();
    expect(destination.y).toBeLessThan(page.viewportSize().height);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(page.viewportSize().width);
    expect(await violationsOn(page)).toEqual([]);
  });

  test('cannot be framed', async () => {
    const { headers } = await fetch((await appAsking(origin)).url);
    expect(headers.get('Content-Security-Policy')).toContain("frame-ancestors 'none'");
  });
});

describe('a request is refused, and mints nothing,', () => {
  test.each([
    ['for a foreign redirect', { redirect_uri: `${REDIRECT}/../other` }, /Invalid redirect URI/],
    ['for an unknown client', { client_id: 'nobody' }, /Invalid client_id/],
    ['for an endless client id', { client_id: 'é'.repeat(400) }, /client_id is too long/],
    ['without PKCE', { code_challenge: '', code_challenge_method: '' }, /PKCE is required/],
    ['with plain PKCE', { code_challenge_method: 'plain' }, /plain|S256/],
    ['for another resource', { resource: 'https://elsewhere.example/mcp' }, /resource/],
  ])('%s', async (_name, changes, cause) => {
    const asking = await appAsking(origin, { token_endpoint_auth_method: 'client_secret_post' });
    const before = await handles();
    for (const [name, value] of Object.entries(changes)) asking.url.searchParams.set(name, value);
    await expect(asking.allowedBy(owner)).rejects.toThrow(cause);
    expect(await handles()).toEqual(before);
  });

  test('for a scope that the person lacks, or when an agent allows it', async () => {
    const [asking, person, agent] = [await appAsking(origin), await owner.mint({ person: true }), await owner.mint()];
    const before = await handles();
    await expect(asking.allowedBy(person, ['admin:users'])).rejects.toThrow(/scope that you lack/);
    await expect(asking.allowedBy(agent)).rejects.toThrow(/only people/);
    expect(await handles()).toEqual(before);
  });
});

describe('codes and tokens', () => {
  const INVALID = { status: 400, error: 'invalid_grant' };

  async function connected(person = owner) {
    const asking = await appAsking(origin);
    return { ...asking, ...(await asking.redeem(await asking.allowedBy(person))) };
  }

  test('a code needs its verifier, its redirect and its client, and serves once', async () => {
    const [asking, other] = [await appAsking(origin), await appAsking(origin)];
    const code = await asking.allowedBy(owner);
    expect(await asking.redeem(code, { code_verifier: 'x'.repeat(43) })).toMatchObject(INVALID);
    expect(await asking.redeem(code, { redirect_uri: 'https://elsewhere.example/' })).toMatchObject(INVALID);
    expect(await asking.redeem(code, { client_id: other.url.searchParams.get('client_id') })).toMatchObject(INVALID);
    const { access_token } = await asking.redeem(code);
    expect(await whoamiAtMcp(origin, access_token)).toMatchObject({ status: 200 });
    expect(await asking.redeem(code)).toMatchObject(INVALID);
    expect(await whoamiAtMcp(origin, access_token)).toEqual({ status: 401 });
  });

  test('removing the person ends calls and refreshing at once', async () => {
    const person = await owner.mint({ person: true });
    const { access_token, refresh_token, refresh } = await connected(person);
    expect(await whoamiAtMcp(origin, access_token)).toMatchObject({ owner: person.pubkey });
    await owner.call('revoke_identity', { pubkey: person.pubkey });
    expect(await whoamiAtMcp(origin, access_token)).toEqual({ status: 401 });
    expect(await refresh(refresh_token)).toMatchObject({
      ...INVALID,
      error_description: 'this token has been revoked',
    });
  });

  test('a refresh narrows scopes and cannot widen them', async () => {
    const { refresh_token, refresh } = await connected();
    const { access_token } = await refresh(refresh_token, { scope: 'channels:read messages:write' });
    expect((await whoamiAtMcp(origin, access_token)).scopes).toEqual(['channels:read']);
  });

  test("refreshing spends the agent's allowance of writes, and a refusal for that keeps the grant", async () => {
    const { owner: limited } = await startRelay({ SPROUT_RATE_LIMITS: 'on', SPROUT_RATE_MESSAGES: '1' });
    const { redeem, refresh, allowedBy } = await appAsking(limited.url);
    const { access_token, refresh_token } = await redeem(await allowedBy(limited));
    expect(await refresh(refresh_token)).toMatchObject({ status: 429, error: 'temporarily_unavailable' });
    expect(await whoamiAtMcp(limited.url, access_token)).toMatchObject({ status: 200 });
  });

  test('an access token serves only /mcp, until its client gives the grant up', async () => {
    const { access_token, refresh_token, post } = await connected();
    const rest = await fetch(`${origin}/api/users/me`, { headers: { Authorization: `Bearer ${access_token}` } });
    expect([rest.status, (await whoamiAtMcp(origin, refresh_token)).status]).toEqual([401, 401]);
    expect(await whoamiAtMcp(origin, access_token)).toMatchObject({ status: 200 });
    expect([await post({ token: 'unknown' }), await post({ token: refresh_token })]).toEqual([
      { status: 200 },
      { status: 200 },
    ]);
    expect(await whoamiAtMcp(origin, access_token)).toEqual({ status: 401 });
  });
});

test('a page on another origin can read the challenge', async () => {
  const { status, headers } = await fetch(`${origin}/mcp`, { method: 'POST', headers: { Origin: app.url } });
  expect([status, headers.get('WWW-Authenticate'), headers.get('Access-Control-Expose-Headers')]).toEqual([
    401,
    `Bearer resource_metadata="${origin}/.well-known/oauth-protected-resource/mcp", Nostr`,
    expect.stringContaining('WWW-Authenticate'),
  ]);
});
