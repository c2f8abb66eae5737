import { beforeAll, expect, test } from 'vitest';
import { partOf } from '../../platform/index/parts.ts';
import { nowSeconds } from '../../protocol/event.ts';
import { NostrSocket, signed } from '../support/nostr-socket.ts';
import { startRelay } from '../support/relay.ts';

const PARTS = 3;
const MESSAGES = 260;

let owner, reader, socket, channels, hidden, sent;

async function channelIn(part) {
  for (;;) {
    const channel = await owner.channel({ visibility: 'private' });
    if (partOf(channel.id, PARTS) === part) return channel;
  }
}

beforeAll(async () => {
  ({ owner } = await startRelay({ SPROUT_INDEXES: `${PARTS}` }));
  reader = await owner.mint({ person: true });
  channels = [await channelIn(0), await channelIn(1), await channelIn(2)];
  hidden = await channelIn(1);
  for (const { id } of channels) await owner.call('add_channel_member', { channel_id: id, pubkey: reader.pubkey });
  const writer = await NostrSocket.connect(owner.url, owner.key);
  const start = nowSeconds() - 300;
  const say = ({ id }, n) =>
    signed(
      owner.key,
      9,
      [
        ['h', id],
        ['p', reader.pubkey],
      ],
      `${'walrus '.repeat(1 + (n % 7))}number ${n}`,
      start + Math.floor(n / 4),
    );
  sent = Array.from({ length: MESSAGES }, (_, n) => say(channels[(n % 5) % PARTS], n));
  await Promise.all([...sent, say(hidden, 0)].map((event) => writer.publish(event)));
  socket = await NostrSocket.connect(owner.url, reader.key);
});

const idsOf = (events) => events.map((event) => event.event_id ?? event.id);
const inNostrOrder = (events) =>
  events.toSorted((one, other) => other.created_at - one.created_at || (one.id < other.id ? -1 : 1));

async function allPages(name, input, listOf) {
  const pages = [];
  for (let cursor; cursor !== null;) {
    const page = listOf(await reader.call(name, { ...input, limit: 37, cursor }));
    pages.push(page.items);
    cursor = page.next_cursor ?? null;
  }
  return pages.flat();
}

test('a request and a count join the parts, within each limit', async () => {
  const two = channels.slice(1).map(({ id }) => id);
  const inTwo = sent.filter(({ tags }) => two.includes(tags[0][1]));
  expect(idsOf(await socket.query({ kinds: [9], limit: 50 }))).toEqual(idsOf(inNostrOrder(sent).slice(0, 50)));
  expect(idsOf(await socket.query({ kinds: [9], '#h': [...two, hidden.id], limit: 9 }))).toEqual(
    idsOf(inNostrOrder(inTwo).slice(0, 9)),
  );
  expect(idsOf(await socket.query([{ ids: [sent[1].id] }, { kinds: [9], limit: 2 }]))).toEqual(
    idsOf([...inNostrOrder(sent).slice(0, 2), sent[1]]),
  );
  expect(await socket.count({ kinds: [9] })).toBe(MESSAGES);
  await expect(socket.query({ '#h': [hidden.id, (await channelIn(2)).id] })).rejects.toThrow(/^restricted/);
});

test('the feed gives each mention once, newest first', async () => {
  const items = await allPages('get_feed_mentions', {}, (page) => page);
  expect(idsOf(items).sort()).toEqual(idsOf(sent).sort());
  expect(items.map(({ created_at }) => created_at)).toEqual(inNostrOrder(sent).map(({ created_at }) => created_at));
});

test('a search ranks the latest matches of all parts together, and then the older ones', async () => {
  const hits = await allPages('search', { q: 'walrus' }, ({ hits: items, next_cursor }) => ({
    items,
    next_cursor,
  }));
  expect(idsOf(hits).sort()).toEqual(idsOf(sent).sort());
  expect(idsOf(hits.slice(0, 200)).sort()).toEqual(idsOf(sent.slice(-200)).sort());
  const scores = hits.slice(0, 200).map(({ score }) => score);
  expect(scores).toEqual(scores.toSorted((one, other) => other - one));
});

test("a read marker and a mute count in their channel's part, and show once", async () => {
  const [, { id: channel_id }] = channels;
  await reader.call('mark_read', { channel_id });
  await reader.call('set_mute', { channel_id, muted: true });
  const listed = (await reader.call('list_channels')).channels;
  expect(channels.map(({ id }) => listed.find((each) => each.id === id).unread_count)).toEqual([100, 0, 52]);
  expect((await reader.call('get_notifications')).muted).toEqual([channel_id]);
  expect(await socket.count({ authors: [reader.pubkey] })).toBe(2);
});
