import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { WebSocket } from 'ws';
import { CloseCode } from '../../protocol/link.ts';
import { Frames, message, NostrSocket } from '../support/nostr-socket.ts';
import { startRelay } from '../support/relay.ts';

let owner;

beforeAll(async () => {
  ({ owner } = await startRelay());
});

const large = (channel, n) => message(owner.key, channel.id, `${n}`.padEnd(250_000, '.'));

/** Unlike Node's own, this client can stop reading. */
function pausable(path, headers, url = owner.url) {
  const socket = new WebSocket(url + path, { headers, perMessageDeflate: false });
  onTestFinished(() => socket.terminate());
  return socket;
}

test('a Nostr client and a link that stop reading are cut off with no gap before it, and others get everything', async () => {
  const channel = await owner.channel();
  const filter = { kinds: [9], '#h': [channel.id] };
  const stalled = await new NostrSocket(pausable('/')).greet(owner.url, owner.key);
  const link = new Frames(pausable(`/api/channels/${channel.id}/live`, { Authorization: `Bearer ${owner.token}` }));
  const reader = await NostrSocket.connect(owner.url, owner.key);
  const [missed, heard] = [await stalled.subscribe(filter), await reader.subscribe(filter)];
  await link.take(({ type }) => type === 'live');
  for (const { socket } of [stalled, link]) socket.pause();

  const ids = [];
  for (let n = 0; n < 160; n++) {
    const event = large(channel, n);
    expect((await reader.publish(event)).ok).toBe(true);
    ids.push(event.id);
  }
  await heard.receives(ids.at(-1));
  for (const { socket } of [stalled, link]) socket.resume();

  expect([await stalled.closed, await link.closed]).toEqual([CloseCode.behind, CloseCode.behind]);
  expect(heard.live().map(({ id }) => id)).toEqual(ids);
  const linked = link.frames.flatMap(({ entries = [] }) => entries.map(({ event }) => event));
  for (const events of [missed.live(), linked]) {
    expect(events.length).toBeLessThan(ids.length);
    expect(events.map(({ id }) => id)).toEqual(ids.slice(0, events.length));
  }
});

test('a client that asks for pages faster than it reads them is told to wait, and stays connected', async () => {
  const channel = await owner.channel();
  const client = await new NostrSocket(pausable('/')).greet(owner.url, owner.key);
  const witness = await NostrSocket.connect(owner.url, owner.key);
  for (let n = 0; n < 30; n++) await client.publish(large(channel, n));
  const filter = { kinds: [9], '#h': [channel.id] };
  const last = message(owner.key, channel.id, 'Sent behind the requests');
  const witnessed = await witness.subscribe({ ...filter, limit: 0 });
  client.socket.pause();

  const pages = Array.from({ length: 8 }, () => client.subscribe(filter));
  client.send(['EVENT', last]);
  await witnessed.receives(last.id);
  client.socket.resume();

  const refusals = (await Promise.all(pages)).map(({ refusal }) => refusal);
  expect(refusals[0]).toBeUndefined();
  expect(refusals.at(-1)).toMatch(/^rate-limited: /);
  expect(await client.query({ ids: [last.id] })).toHaveLength(1);
});

test('many clients that each leave one page unread cannot fill the gateway', async () => {
  const { owner: alone } = await startRelay({ SPROUT_GATEWAYS: '1' });
  const [channel, witness] = [await alone.channel(), await NostrSocket.connect(alone.url, alone.key)];
  for (let n = 0; n < 32; n++) await witness.publish(message(alone.key, channel.id, `${n}`.padEnd(250_000, '.')));
  const filter = { kinds: [9], '#h': [channel.id] };
  const witnessed = await witness.subscribe({ ...filter, limit: 0 });
  const pages = [];
  const clients = [];
  for (let n = 0; n < 12; n++) {
    const client = await new NostrSocket(pausable('/', {}, alone.url)).greet(alone.url, alone.key);
    const behind = message(alone.key, channel.id, `Behind request ${n}`);
    client.socket.pause();
    clients.push(client);
    pages.push(client.subscribe(filter));
    client.send(['EVENT', behind]);
    await witnessed.receives(behind.id);
  }
  for (const { socket } of clients) socket.resume();

  const refusals = (await Promise.all(pages)).map(({ refusal }) => refusal);
  expect(refusals[0]).toBeUndefined();
  expect(refusals.at(-1)).toMatch(/^rate-limited: the relay has more work/);
});
