import { fetchRelayInformation } from 'nostr-tools/nip11';
import { getToken } from 'nostr-tools/nip98';
import { finalizeEvent, verifyEvent } from 'nostr-tools/pure';
import { Relay } from 'nostr-tools/relay';
import { beforeAll, describe, expect, test } from 'vitest';
import { nowSeconds } from '../../protocol/event.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { mcpAs } from '../support/mcp-client.ts';
import { message, NostrSocket, signed } from '../support/nostr-socket.ts';
import { startRelay } from '../support/relay.ts';

let relay, owner, person;

beforeAll(async () => {
  relay = await startRelay({ SPROUT_GATEWAYS: '2' });
  ({ owner } = relay);
  person = await owner.mint({ person: true });
});

const ids = (events) => events.map((event) => event.id ?? event.event_id);

test("nostr-tools and the MCP SDK's client each see the other's message", async () => {
  const channel = await owner.channel();
  const signer = (template) => finalizeEvent(template, person.key.secret);
  const nostr = await Relay.connect(relay.url.replace('http', 'ws'));
  await expect.poll(() => nostr.challenge).toBeTruthy();
  await nostr.auth(signer);
  const seen = [];
  await new Promise((oneose) =>
    nostr.subscribe([{ kinds: [9], '#h': [channel.id] }], { onevent: (event) => seen.push(event), oneose }),
  );
  const mcp = await mcpAs(owner);

  await nostr.publish(signer({ kind: 9, created_at: nowSeconds(), tags: [['h', channel.id]], content: 'From Nostr' }));
  await mcp.callTool({ name: 'send_message', arguments: { channel_id: channel.id, content: 'From MCP' } });

  const both = [
    { pubkey: person.pubkey, content: 'From Nostr' },
    { pubkey: owner.pubkey, content: 'From MCP' },
  ];
  await expect.poll(() => seen).toMatchObject(both);
  const history = await mcp.callTool({ name: 'get_channel_history', arguments: { channel_id: channel.id } });
  expect(history.structuredContent.messages.toReversed()).toMatchObject(both);
  nostr.close();
});

describe('a subscription gets every permitted match, stored and live alike', () => {
  test.each([
    ['two #h values', (a, b) => ({ kinds: [9], '#h': [a, b] })],
    ['one filter for each', (a, b) => [a, b].map((id) => ({ kinds: [9], '#h': [id] }))],
    ['since', (a, b) => ({ kinds: [9], '#h': [a, b], since: nowSeconds() - 5 })],
    ['no #h', (_a, _b, author) => ({ kinds: [9], authors: [author] })],
    [
      'a private and an unknown channel as well',
      (a, b, _author, hidden) => ({ kinds: [9], '#h': [hidden, a, crypto.randomUUID(), b] }),
    ],
  ])('%s', async (_name, filtersFor) => {
    const author = await owner.mint({ person: true });
    const [a, b, hidden] = [
      await author.channel(),
      await author.channel(),
      await author.channel({ visibility: 'private' }),
    ];
    const filters = filtersFor(a.id, b.id, author.pubkey, hidden.id);
    const socket = await NostrSocket.connect(relay.url, person.key);
    const subscription = await socket.subscribe(filters);

    await author.post(hidden, 'Not for you');
    const posted = ids([await author.post(a, 'In a'), await author.post(b, 'In b')]).sort();

    await Promise.all(posted.map(subscription.receives));
    expect(ids(await socket.query(filters)).sort()).toEqual(posted);
    expect(ids([...subscription.stored, ...subscription.live()]).sort()).toEqual(posted);
  });

  test('under an id that was closed before AUTH', async () => {
    const [a, b] = [await owner.channel(), await owner.channel()];
    const filter = { kinds: [9], '#h': [a.id, b.id] };
    const socket = await NostrSocket.connect(relay.url);
    expect((await socket.subscribe(filter, 'again')).refusal).toMatch(/^auth-required:/);
    // Sent without waiting for the OK, as clients do.
    const [, subscription] = await Promise.all([socket.authenticate(person.key), socket.subscribe(filter, 'again')]);

    const posted = ids([await owner.post(a, 'In a'), await owner.post(b, 'In b')]);

    await Promise.all(posted.map(subscription.receives));
    expect(subscription.live()).toHaveLength(2);
  });

  test('from a channel that is created, and a private one that is joined, after it began', async () => {
    const socket = await NostrSocket.connect(relay.url, person.key);
    const subscription = await socket.subscribe({ kinds: [9], limit: 0 });
    const secret = await owner.channel({ visibility: 'private' });
    const open = await owner.post(await owner.channel(), 'In a new channel');
    await subscription.receives(open.event_id);
    await owner.call('add_channel_member', { channel_id: secret.id, pubkey: person.pubkey });
    const added = await owner.post(secret, 'Welcome');
    await subscription.receives(added.event_id);
    expect(ids([...subscription.stored, ...subscription.live()])).toEqual(ids([open, added]));
  });

  test('with no gap and no duplicate when it begins in mid-stream', async () => {
    const channels = [await owner.channel(), await owner.channel()].map(({ id }) => id);
    const [writer, reader] = [
      await NostrSocket.connect(relay.url, owner.key),
      await NostrSocket.connect(relay.url, person.key),
    ];
    const events = Array.from({ length: 200 }, (_, n) => message(owner.key, channels[n % 2], `${n}`, ['t', 'race']));
    const filters = [{ '#h': [channels[0]] }, { '#h': channels }, {}].map((scope) => ({ ...scope, '#t': ['race'] }));
    const opening = [];
    for (const [n, event] of events.entries()) {
      const acknowledged = writer.publish(event);
      if (n % 10 === 0) opening.push(reader.subscribe(filters[opening.length % 3]));
      if (n % 3 === 1) await acknowledged;
    }

    for (const [n, { stored, live }] of (await Promise.all(opening)).entries()) {
      const expected = ids(n % 3 === 0 ? events.filter((_, at) => at % 2 === 0) : events).sort();
      await expect.poll(() => ids([...stored, ...live()]).sort()).toEqual(expected);
    }
  });

  test('and nothing after CLOSE, or for the filter that a REQ replaced', async () => {
    const [a, b] = [await owner.channel(), await owner.channel()];
    const socket = await NostrSocket.connect(relay.url, person.key);
    const closed = await socket.subscribe({ '#h': [b.id], kinds: [9] });
    socket.send(['CLOSE', closed.id]);
    await socket.subscribe({ '#h': [a.id], kinds: [9] }, 'reused');
    const replaced = await socket.subscribe({ '#h': [b.id], kinds: [9] }, 'reused');
    await owner.post(a, 'Unwanted');
    const wanted = await owner.post(b, 'Wanted');
    await replaced.receives(wanted.event_id);
    expect([ids(replaced.live()), closed.live()]).toEqual([[wanted.event_id], []]);
  });
});

test('a private channel shows by no filter', async () => {
  const secret = await owner.channel({ visibility: 'private' });
  const { event_id } = await owner.post(secret, 'Hush', { mentions: [person.pubkey] });
  const socket = await NostrSocket.connect(relay.url, person.key);
  for (const filter of [{ ids: [event_id] }, { '#p': [person.pubkey] }, { authors: [owner.pubkey] }, {}]) {
    expect(JSON.stringify(await socket.query(filter))).not.toContain(secret.id);
  }
  const unknown = crypto.randomUUID();
  const refusalFor = async (id) => (await socket.subscribe({ '#h': [id] })).refusal.replace(id, 'ID');
  expect(await refusalFor(secret.id)).toBe(await refusalFor(unknown));
});

test('a resend is acknowledged and stored once', async () => {
  const channel = await owner.channel();
  const socket = await NostrSocket.connect(relay.url, owner.key);
  const event = message(owner.key, channel.id, 'Once');
  expect(await socket.publish(event)).toEqual({ ok: true, reason: '' });
  expect(await socket.publish(event)).toEqual({ ok: true, reason: expect.stringMatching(/^duplicate:/) });
  expect(await socket.query({ '#h': [channel.id], kinds: [9] })).toEqual([event]);
});

test('a profile is replaced by a newer one, and by no older one', async () => {
  const socket = await NostrSocket.connect(relay.url, person.key);
  const filter = { kinds: [0], authors: [person.pubkey] };
  const subscription = await socket.subscribe(filter);
  const [old, middle, latest] = [3, 2, 1].map((age) =>
    signed(person.key, 0, [], `{"name":"${age}"}`, nowSeconds() - age),
  );
  for (const profile of [old, latest, middle]) expect((await socket.publish(profile)).ok).toBe(true);
  expect(await socket.query(filter)).toEqual([latest]);
  expect(subscription.live()).toEqual([old, latest]);
});

test('NIP-11 gives the limits, and the key that signs for a NIP-98 caller who brings no event', async () => {
  const information = await fetchRelayInformation(relay.url.replace('http', 'ws'));
  expect(information.limitation).toMatchObject({ max_content_length: LIMITS.contentBytes, auth_required: true });
  const channel = await owner.channel();
  const [url, body] = [`${relay.url}/api/channels/${channel.id}/messages`, { content: 'Unsigned' }];
  const Authorization = await getToken(
    url,
    'post',
    (template) => finalizeEvent(template, person.key.secret),
    true,
    body,
  );

  const response = await fetch(url, { method: 'POST', headers: { Authorization }, body: JSON.stringify(body) });

  const socket = await NostrSocket.connect(relay.url, owner.key);
  const [event] = await socket.query({ ids: [(await response.json()).event_id] });
  expect(event).toMatchObject({ pubkey: information.pubkey, tags: expect.arrayContaining([['actor', person.pubkey]]) });
  expect(verifyEvent(event)).toBe(true);
  await socket.publish(message(owner.key, channel.id, 'Posing', ['actor', person.pubkey]));
  const { messages } = await owner.call('get_channel_history', { channel_id: channel.id });
  expect(messages.map(({ pubkey }) => pubkey)).toEqual([owner.pubkey, person.pubkey]);
});
