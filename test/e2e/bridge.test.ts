import { getToken } from 'nostr-tools/nip98';
import { finalizeEvent, verifyEvent } from 'nostr-tools/pure';
import { beforeAll, expect, test } from 'vitest';
import { nowSeconds } from '../../protocol/event.ts';
import { newKeyPair } from '../../protocol/keys.ts';
import { message, NostrSocket, signed } from '../support/nostr-socket.ts';
import { startRelay, unique } from '../support/relay.ts';

let relay, owner, ada, bob;

beforeAll(async () => {
  relay = await startRelay();
  ({ owner } = relay);
  [ada, bob] = [await owner.mint({ person: true }), await owner.mint({ person: true })];
});

/** As Buzz's tools call: NIP-98, here by nostr-tools, with a nonce so that equal requests are two. */
async function bridge({ key }, path, payload) {
  const sign = (draft) => finalizeEvent({ ...draft, tags: [...draft.tags, ['nonce', unique('n')]] }, key.secret);
  const Authorization = await getToken(relay.url + path, 'POST', sign, true, payload);
  const body = JSON.stringify(payload);
  const response = await fetch(relay.url + path, { method: 'POST', headers: { Authorization }, body });
  return response.ok ? response.json() : { status: response.status, ...(await response.json()) };
}

const contents = (events) => events.map(({ content }) => content);
const responseOf = (text) => JSON.parse(/^response:(.*)$/.exec(text)[1]);

test('a tool finds its channels and a name, posts, and reads and counts what was said', async () => {
  const channel = await owner.channel({ visibility: 'private' });
  await owner.call('add_channel_member', { channel_id: channel.id, pubkey: ada.pubkey });
  await bob.call('set_profile', { display_name: 'Bob B' });

  const [{ tags }] = await bridge(ada, '/query', [{ kinds: [39002], '#p': [ada.pubkey] }]);
  const [, id] = tags.find(([name]) => name === 'd');
  expect((await bridge(ada, '/query', [{ kinds: [39000], '#d': [id] }]))[0].tags).toContainEqual([
    'name',
    channel.name,
  ]);
  expect(await bridge(ada, '/query', [{ kinds: [0], search: 'bob' }])).toMatchObject([{ pubkey: bob.pubkey }]);

  const event = message(ada.key, id, 'Déjà vu');
  expect(await bridge(ada, '/events', event)).toEqual({ event_id: event.id, accepted: true, message: '' });
  expect(await bridge(ada, '/events', event)).toMatchObject({
    accepted: true,
    message: expect.stringMatching(/^duplicate:/),
  });

  for (const filter of [{ kinds: [9], '#h': [id] }, { ids: [event.id] }, { kinds: [9], search: 'deja' }]) {
    expect(await bridge(owner, '/query', [filter])).toEqual([JSON.parse(JSON.stringify(event))]);
    expect(await bridge(owner, '/count', [filter])).toEqual({ count: 1 });
  }
  for (const filter of [{ kinds: [9], authors: [ada.pubkey] }, { ids: [event.id] }, { search: 'deja' }]) {
    expect(await bridge(bob, '/query', [filter])).toEqual([]);
    expect(await bridge(bob, '/count', [filter])).toEqual({ count: 0 });
  }
});

test("a DM's id comes back in a `response:`, over HTTP and on the socket", async () => {
  const opened = responseOf((await bridge(ada, '/events', signed(ada.key, 41010, [['p', bob.pubkey]]))).message);
  expect(opened).toEqual({ channel_id: (await bob.call('list_dms')).dms[0].channel_id, created: true });

  const socket = await NostrSocket.connect(relay.url, bob.key);
  const again = await socket.publish(signed(bob.key, 41010, [['p', ada.pubkey]]));
  expect(responseOf(again.reason)).toEqual({ ...opened, created: false });
  const wider = await socket.publish(
    signed(bob.key, 41011, [
      ['h', opened.channel_id],
      ['p', owner.pubkey],
    ]),
  );
  expect(responseOf(wider.reason)).toEqual({
    channel_id: (await owner.call('list_dms')).dms[0].channel_id,
    created: true,
  });
});

test('`until` and `before_id` page through one second with no gap or repeat', async () => {
  const [{ id }, now] = [await ada.channel(), nowSeconds()];
  const events = [0, 0, 0, 0, 0, 1, 1].map((age, index) => signed(ada.key, 9, [['h', id]], `${index}`, now - age));
  for (const event of events) await bridge(ada, '/events', event);
  const inOrder = events.toSorted((one, other) => other.created_at - one.created_at || (one.id < other.id ? -1 : 1));

  for (const channels of [[id], [id, crypto.randomUUID()]]) {
    const read = [];
    for (const _page of [1, 2, 3, 4]) {
      const cursor = read.length > 0 ? { until: read.at(-1).created_at, before_id: read.at(-1).id } : {};
      read.push(...(await bridge(ada, '/query', [{ kinds: [9], '#h': channels, limit: 2, ...cursor }])));
    }
    expect(contents(read)).toEqual(contents(inOrder));
  }
});

test('`depth_limit` reads a thread, `feed_types` the feed, and kind 40902 presence', async () => {
  const [channel, reader] = [await ada.channel(), await owner.mint({ person: true })];
  const root = await ada.post(channel, `For @${reader.name}`);
  const reply = await bob.post(channel, 'Reply', { parent_event_id: root.event_id });
  await ada.post(channel, 'Deeper', { parent_event_id: reply.event_id });
  await reader.call('join_channel', { channel_id: channel.id });
  await bob.call('set_presence', { status: 'away' });
  const read = async (filter) => contents(await bridge(reader, '/query', [filter])).sort();

  const thread = { kinds: [9], '#h': [channel.id], '#e': [root.event_id] };
  expect(await read({ ...thread, depth_limit: 1 })).toEqual(['Reply']);
  expect(await read({ ...thread, depth_limit: 2 })).toEqual(['Deeper', 'Reply']);
  expect(await read({ '#p': [reader.pubkey], feed_types: ['mentions'] })).toEqual([`For @${reader.name}`]);
  expect(await read({ '#p': [reader.pubkey], feed_types: ['needs_action'] })).toEqual([]);
  expect(await read({ '#p': [reader.pubkey], feed_types: ['activity'] })).toContain('Reply');

  const [presence] = await bridge(reader, '/query', [{ kinds: [40902], authors: [bob.pubkey] }]);
  expect(presence).toMatchObject({ kind: 20001, content: 'away', tags: [['p', bob.pubkey]] });
  expect([verifyEvent(presence), presence.pubkey]).toEqual([true, (await (await owner.fetch('/info')).json()).self]);
});

test('a refusal has its status, and the prefix that the socket would give', async () => {
  const [open, hidden] = [await owner.channel(), await owner.channel({ visibility: 'private' })];
  for (const [caller, path, payload, status, error] of [
    [ada, '/events', message(bob.key, open.id, 'Forged'), 403, /^restricted: /],
    [ada, '/events', { ...message(ada.key, open.id, 'Signed'), content: 'Changed' }, 400, /^invalid: /],
    [ada, '/events', message(ada.key, hidden.id, 'Let me in'), 404, /^restricted: .*not found/],
    [ada, '/query', [{ '#h': [hidden.id] }], 404, /^restricted: .*not found/],
    [ada, '/count', [{ '#h': [hidden.id] }], 404, /^restricted: .*not found/],
    [ada, '/query', { kinds: [9] }, 400, /^invalid: .*list of filters/],
    [ada, '/query', [{ before_id: 'a'.repeat(64) }], 400, /^invalid: .*until/],
    [{ key: newKeyPair() }, '/query', [{}], 403, /not a member/],
  ]) {
    expect(await bridge(caller, path, payload)).toMatchObject({ status, error: expect.stringMatching(error) });
  }
  const unsigned = { method: 'POST', headers: { 'X-Pubkey': owner.pubkey }, body: '[{}]' };
  expect((await fetch(`${relay.url}/query`, unsigned)).status).toBe(401);
});
