import { beforeAll, describe, expect, test } from 'vitest';
import { httpAuthHeader } from '../../protocol/auth-events.ts';
import { nowSeconds } from '../../protocol/event.ts';
import { newKeyPair } from '../../protocol/keys.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { connectMcp, mcpAs } from '../support/mcp-client.ts';
import { message, NostrSocket, signed } from '../support/nostr-socket.ts';
import { startRelay } from '../support/relay.ts';

let relay, owner, channel, socket;

beforeAll(async () => {
  relay = await startRelay();
  ({ owner } = relay);
  channel = await owner.channel();
  socket = await NostrSocket.connect(relay.url, owner.key);
});

/** The socket still answers, and the channel holds only what it began with. */
async function expectNothingStored() {
  expect((await socket.query({ '#h': [channel.id] })).map(({ kind }) => kind).sort()).toEqual([40099, 9007]);
}

describe('a bad event is refused by name, over the socket and over HTTP', () => {
  const good = (...tags) => message(owner.key, channel.id, 'Hello', ...tags);
  const dated = (offset) => signed(owner.key, 9, [['h', channel.id]], 'Hello', nowSeconds() + offset);
  test.each([
    ['altered content', () => ({ ...good(), content: 'Goodbye' }), /^invalid: bad event id/, 400],
    ["another event's signature", () => ({ ...good(), sig: good(['t', 'other']).sig }), /^invalid: bad signature/, 400],
    ['no signature', () => ({ ...good(), sig: '' }), /^invalid: malformed event: sig/, 400],
    ["someone else's event", () => message(newKeyPair(), channel.id, 'Hello'), /^restricted: .*pubkey/, 403],
    ['an old date', () => dated(-1000), /^invalid: stale event.*past/, 400],
    ['a future date', () => dated(1000), /^invalid: stale event.*future/, 400],
    [
      'large content',
      () => message(owner.key, channel.id, 'é'.repeat(LIMITS.contentBytes / 2 + 1)),
      /^invalid: .*too large/,
      413,
    ],
    [
      'a huge frame',
      () => message(owner.key, channel.id, 'x'.repeat(LIMITS.requestBytes)),
      /^invalid: .*too large/,
      413,
    ],
    ['a fractional kind', () => ({ ...good(), kind: 9.5 }), /^invalid: malformed event: kind/, 400],
    ['a tag that is a number', () => ({ ...good(), tags: [['h', 7]] }), /^invalid: malformed event: tags/, 400],
    ['an unknown kind', () => signed(owner.key, 40001, [['h', channel.id]]), /^restricted: .*kind 40001/, 400],
    [
      "the relay's own kind",
      () => signed(owner.key, 40099, [['h', channel.id]], '{}'),
      /^restricted: .*kind 40099/,
      400,
    ],
    ['no channel', () => signed(owner.key, 9, [], 'Hello'), /^invalid: .*h tag/, 400],
    ['two channels', () => good(['h', crypto.randomUUID()]), /^invalid: .*h tag/, 400],
    [
      'an unknown channel',
      () => message(owner.key, crypto.randomUUID(), 'Hello'),
      /^restricted: channel .* not found/,
      404,
    ],
    ['an unknown parent', () => good(['e', 'a'.repeat(64), '', 'reply']), /^invalid: message .* not found/, 404],
    ['a mention of no key', () => good(['p', 'ada']), /^invalid: malformed mentions/, 400],
    [
      'a taken channel id',
      () =>
        signed(owner.key, 9007, [
          ['h', channel.id],
          ['name', 'again'],
        ]),
      /^duplicate:/,
      409,
    ],
    ['a channel without a name', () => signed(owner.key, 9007), /^invalid: malformed channel: name/, 400],
    ['a profile that is not JSON', () => signed(owner.key, 0, [], 'Ada'), /^invalid: malformed profile/, 400],
  ])('%s', async (_name, makeEvent, reason, status) => {
    const event = makeEvent();
    const overSocket = await socket.publish(event);
    expect(overSocket).toEqual({ ok: false, reason: expect.stringMatching(reason) });
    const response = await owner.fetch('/api/events', { method: 'POST', body: JSON.stringify({ event }) });
    expect(response.status).toBe(status);
    expect(overSocket.reason).toContain((await response.json()).error.replace(/\d+ s in.*/, ''));
    await expectNothingStored();
  });
});

test.each([
  'not json',
  '{}',
  '[]',
  'null',
  '["WHAT"]',
  '["EVENT"]',
  '["EVENT",7]',
  '["REQ"]',
  '["CLOSE",7]',
  '{"refused":1}',
])('the frame %s gets a NOTICE', async (frame) => {
  socket.send(frame);
  expect((await socket.take(([type]) => type === 'NOTICE'))[1]).toMatch(/^invalid: malformed/);
  await expectNothingStored();
});

test.each([
  [[], /1 to 10 filters/],
  [Array(11).fill({}), /1 to 10 filters/],
  [[7], /malformed filter/],
  [[{ ids: ['abc'] }], /ids/],
  [[{ kinds: 9 }], /kinds/],
  [[{ limit: -1 }], /limit/],
  [[{ '#e': 'x' }], /#e/],
  [[{ '#topic': ['x'] }], /"#topic" is not supported/],
  [[{ '#h': ['no-such-channel'] }], /^restricted: channel .* not found/],
])('the filters %j are refused openly', async (filters, reason) => {
  expect((await socket.subscribe(filters)).refusal).toMatch(reason);
});

test('a filter with every searchable tag is served', async () => {
  const letters = [...'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ'].filter((letter) => letter !== 'h');
  expect(await socket.query(Object.fromEntries(letters.map((letter) => [`#${letter}`, ['x', 'y']])))).toEqual([]);
});

test.each([
  ['another challenge', () => [owner.key, { challenge: 'other' }], /^auth-required: .*challenge/],
  ['another relay', () => [owner.key, { relay: 'wss://relay.example' }], /^auth-required: .*another relay/],
  ['an old date', () => [owner.key, { createdAt: nowSeconds() - 120 }], /^auth-required: .*stale/],
  ['an uninvited key', () => [newKeyPair()], /^restricted: .*not a member/],
])('AUTH with %s fails, and the socket can try again', async (_name, attempt, reason) => {
  const fresh = await NostrSocket.connect(relay.url);
  expect(await fresh.authenticate(...attempt())).toEqual({ ok: false, reason: expect.stringMatching(reason) });
  expect((await fresh.publish(message(owner.key, channel.id, 'Hello'))).reason).toMatch(/^auth-required:/);
  expect(
    (await fresh.authenticate(owner.key, { relay: relay.url.replace('http://127.0.0.1', 'ws://localhost') })).ok,
  ).toBe(true);
});

describe('over HTTP', () => {
  const url = () => `${relay.url}/api/users/me`;
  test.each([
    ['no credential', () => ({}), /no credential/],
    ['X-Pubkey', () => ({ 'X-Pubkey': owner.pubkey }), /no credential/],
    ['a wrong token', () => ({ Authorization: `Bearer ${owner.token}0` }), /invalid token/],
    ['NIP-98 that is not base64', () => ({ Authorization: 'Nostr ???' }), /base64/],
    ['NIP-98 for another URL', () => ({ Authorization: httpAuthHeader(owner.key, `${url()}?x`, 'GET') }), /u tag/],
    ['NIP-98 for another method', () => ({ Authorization: httpAuthHeader(owner.key, url(), 'PUT') }), /method tag/],
    [
      'NIP-98 for another body',
      () => ({ Authorization: httpAuthHeader(owner.key, url(), 'GET', '{}') }),
      /payload tag/,
    ],
  ])('%s gets 401', async (_name, headers, error) => {
    const response = await fetch(url(), { headers: headers() });
    expect([response.status, (await response.json()).error]).toEqual([401, expect.stringMatching(error)]);
  });

  test('a NIP-98 event serves once, and two equal requests are two', async () => {
    const [one, other] = [0, 1].map(() => ({ Authorization: httpAuthHeader(owner.key, url(), 'GET') }));
    const statuses = [];
    for (const headers of [one, other, one]) statuses.push((await fetch(url(), { headers })).status);
    expect(statuses).toEqual([200, 200, 401]);
  });

  test.each([
    ['{', /not valid JSON/],
    ['[]', /JSON object/],
    ['{}', /content/],
    ['{"content":" "}', /must not be empty/],
    ['{"content":"Hi","contnet":"x"}', /contnet/],
    ['{"content":"Hi","kind":1}', /kind/],
  ])('the body %s gets 400', async (body, error) => {
    const response = await owner.fetch(`/api/channels/${channel.id}/messages`, { method: 'POST', body });
    expect([response.status, (await response.json()).error]).toEqual([400, expect.stringMatching(error)]);
    await expectNothingStored();
  });
});

test('a wrong token is named by MCP and by the CLI', async () => {
  await expect(connectMcp(`${relay.url}/mcp`, 'Bearer sprout_wrong')).rejects.toThrow(/invalid token/);
  const { code, stderr } = await owner.cli(['list-channels'], { SPROUT_TOKEN: 'sprout_wrong' });
  expect([code, stderr]).toEqual([3, expect.stringContaining('invalid token')]);
});

test('MCP refuses an unknown tool and oversized content as results, and text that is not JSON as an error', async () => {
  const mcp = await mcpAs(owner);
  expect(await mcp.callTool({ name: 'publish_event' })).toMatchObject({
    isError: true,
    structuredContent: { code: 'not_found' },
  });
  const oversized = { channel_id: channel.id, content: 'x'.repeat(LIMITS.contentBytes + 1) };
  expect((await mcp.callTool({ name: 'send_message', arguments: oversized })).structuredContent.code).toBe('too_large');
  const headers = { Accept: 'application/json, text/event-stream', 'Content-Type': 'application/json' };
  const response = await owner.fetch('/mcp', { method: 'POST', headers, body: '{' });
  expect([response.status, (await response.json()).error.code]).toEqual([400, -32700]);
  await expectNothingStored();
});
