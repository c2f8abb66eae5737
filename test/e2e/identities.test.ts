import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { SproutClient } from '../../client/client.ts';
import { followChannel } from '../../client/follow-channel.ts';
import { DEFAULT_SCOPES } from '../../protocol/identity.ts';
import { newKeyPair } from '../../protocol/keys.ts';
import { endedRun, script, startHarness } from '../support/harness.ts';
import { mcpAs } from '../support/mcp-client.ts';
import { message, NostrSocket } from '../support/nostr-socket.ts';
import { ok, startRelay } from '../support/relay.ts';

let relay, owner, channel;

beforeAll(async () => {
  relay = await startRelay({ SPROUT_GATEWAYS: '3' });
  ({ owner } = relay);
  channel = await owner.channel();
});

const clientWith = (credential) => new SproutClient({ url: relay.url, credential });
const codeOf = async (member, name, input) => (await member.client.call(name, input)).refused;

describe('minting', () => {
  test('makes an agent owned by the caller, with all scopes but admin', async () => {
    const agent = await owner.mint({ name: 'Ada' });
    const identity = {
      pubkey: agent.key.pubkey,
      name: 'ada',
      type: 'agent',
      owner: owner.pubkey,
      scopes: DEFAULT_SCOPES,
    };
    expect(await agent.call('whoami')).toEqual(identity);
    expect(await codeOf(owner, 'mint_token', { name: 'ADA' })).toBe('conflict');
    expect(await codeOf(owner, 'mint_token', { name: 'Ada L' })).toBe('invalid_input');
  });

  test('is for people, and nobody grants what they lack', async () => {
    const person = await owner.mint({ person: true, scopes: ['users:write', 'messages:read'] });
    expect(await codeOf(person, 'mint_token', { name: 'x', person: true })).toBe('missing_scope');
    expect(await codeOf(person, 'mint_token', { name: 'x', scopes: ['messages:write'] })).toBe('missing_scope');
    const agent = await person.mint();
    expect(agent.scopes).toEqual(['messages:read', 'users:write']);
    expect(await codeOf(agent, 'mint_token', { name: 'x' })).toBe('forbidden');
    const { tools } = await (await mcpAs(agent)).listTools();
    expect(tools.map(({ name }) => name)).toEqual(expect.arrayContaining(['get_thread', 'whoami']));
    expect(tools.filter(({ name }) => ['mint_token', 'send_message'].includes(name))).toEqual([]);
  });

  test('leaves neither the token nor the key in the store', async () => {
    const agent = await owner.mint();
    const store = join(relay.stateDir, 'store');
    const files = readdirSync(store, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    const bytes = Buffer.concat(files.map((file) => readFileSync(join(file.parentPath, file.name))));
    const secret = Buffer.from(agent.key.secret);
    expect(bytes.includes(agent.pubkey)).toBe(true);
    expect([agent.token, agent.nsec, secret, secret.toString('hex')].filter((each) => bytes.includes(each))).toEqual(
      [],
    );
  });
});

test("scopes bind an identity's key, and a token can only narrow them", async () => {
  const writer = await owner.mint({ person: true, scopes: ['messages:write', 'users:write'] });
  const socket = await NostrSocket.connect(relay.url, writer.key);
  expect((await socket.subscribe({})).refusal).toMatch(/^restricted: .*messages:read/);
  expect((await socket.publish(message(writer.key, channel.id, 'Hello'))).ok).toBe(true);

  const narrow = clientWith(await writer.call('create_token', { scopes: ['users:write'] }));
  expect((await narrow.call('send_message', { channel_id: channel.id, content: 'Hello' })).refused).toBe(
    'missing_scope',
  );
  expect((await narrow.call('create_token', { scopes: ['messages:write'] })).refused).toBe('missing_scope');
});

describe('revoking', () => {
  test("a minted identity's last token disables its key, and closes its sockets and links", async () => {
    const person = await owner.mint({ person: true });
    const sockets = await Promise.all(Array.from({ length: 8 }, () => NostrSocket.connect(relay.url, person.key)));
    const seen = [];
    const onEntry = ({ event }) => seen.push(event.content);
    const following = followChannel(person.client.relay, {
      channelId: channel.id,
      after: 0,
      signal: new AbortController().signal,
      onEntry,
    });
    await expect.poll(() => seen).not.toEqual([]);

    expect(await owner.call('revoke_token', { token_id: person.token_id })).toEqual({
      revoked: true,
      disabled: [person.pubkey],
    });
    await owner.post(channel, 'Too late');

    expect(await Promise.all(sockets.map(({ closed }) => closed))).toEqual(Array(8).fill(4003));
    expect((await following).message).toContain('revoked');
    expect(seen).not.toContain('Too late');
    expect(await codeOf(person, 'whoami', {})).toBe('unauthenticated');
    expect((await clientWith({ key: person.key }).call('whoami', {})).message).toContain('revoked');
    await expect(NostrSocket.connect(relay.url, person.key)).rejects.toThrow(/revoked/);
  });

  test('one token of two leaves the other and the key', async () => {
    const agent = await owner.mint();
    const second = await agent.call('create_token');
    expect((await owner.call('list_tokens')).tokens.filter(({ name }) => name === agent.name)).toHaveLength(2);
    expect((await owner.call('revoke_token', { token_id: agent.token_id })).disabled).toEqual([]);
    expect(await codeOf(agent, 'whoami', {})).toBe('unauthenticated');
    for (const credential of [second, { key: agent.key }])
      expect(ok(await clientWith(credential).call('whoami', {})).name).toBe(agent.name);
  });

  test("a person disables their agents, ends the agents' runs and stops their harnesses", async () => {
    const person = await owner.mint({ person: true });
    const agent = await person.mint();
    const harness = await startHarness(agent);
    const running = await person.post(channel, script({ hang: true }), { mentions: [agent.name] });
    await harness.printed(/prompting agent/);
    const waiting = await person.post(channel, script({ say: 'four' }), { mentions: [agent.name] });
    await expect.poll(async () => (await owner.call('list_runs', { agent: agent.name })).runs).toHaveLength(2);

    const { disabled } = await owner.call('revoke_identity', { pubkey: person.name });

    expect(disabled.sort()).toEqual([person.pubkey, agent.pubkey].sort());
    for (const receipt of [running, waiting]) {
      expect((await endedRun(owner, await owner.ending(receipt, agent))).status).toBe('cancelled');
    }
    expect(await harness.exited).toBe(3);
    expect((await owner.ask(channel, agent, 'Anyone there?')).ending.text).toContain('revoked');
  });

  test('stops a request whose body was held back until afterwards', async () => {
    const person = await owner.mint({ person: true });
    const body = JSON.stringify({ name: 'born-too-late' });
    const headers = { Authorization: `Bearer ${person.token}`, 'Content-Length': body.length };
    const held = request(`${relay.url}/api/identities`, { method: 'POST', headers });
    const answered = once(held, 'response');
    await new Promise((resolve) => held.write(body.slice(0, 1), resolve));
    await person.call('whoami');

    await owner.call('revoke_identity', { pubkey: person.name });
    held.end(body.slice(1));

    expect((await answered)[0].statusCode).toBe(401);
  });

  test("is for one's own and one's agents' credentials, and never takes the owner's key", async () => {
    const [person, other] = [await owner.mint({ person: true }), await owner.mint({ person: true })];
    expect(await codeOf(person, 'revoke_token', { token_id: other.token_id })).toBe('not_found');
    expect(await codeOf(person, 'revoke_identity', { pubkey: other.name })).toBe('forbidden');
    expect((await person.call('list_tokens')).tokens).toMatchObject([{ name: person.name }]);
    expect(await codeOf(owner, 'revoke_identity', { pubkey: 'owner' })).toBe('forbidden');
  });
});

test('with open membership, any key that authenticates is a person without admin scopes', async () => {
  const { url } = await startRelay({ SPROUT_MEMBERSHIP: 'open' });
  const key = newKeyPair();
  expect((await clientWith({ key }).call('whoami', {})).refused).toBe('not_invited');
  const self = await new SproutClient({ url, credential: { key } }).call('whoami', {});
  expect(self).toMatchObject({ pubkey: key.pubkey, type: 'person', scopes: DEFAULT_SCOPES });
});
