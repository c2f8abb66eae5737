import { evictDurableObject, runDurableObjectAlarm, runInDurableObject } from 'cloudflare:test';
import { env } from 'cloudflare:workers';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { CloseCode } from '../../protocol/link.ts';
import { Index, Workspace } from '../../workers/index.ts';
import { message } from '../support/nostr-socket.ts';
import { breakMethod, channelStub, goIdle, indexStub, owner, rowsOf, workspaceStub } from '../support/workerd.ts';

const contents = (events) => events.map(({ content }) => content);
const submissionOf = (event, { id }) => ({ event, log: id, writer: { pubkey: event.pubkey, type: 'person' } });

/** Resets an object as a deploy or a crash would. */
const reset = (stub) =>
  runInDurableObject(stub, (_instance, state) => state.abort('reset by the test')).catch(() => {});

test('events that arrive together commit together, and feed the index in one call', async () => {
  const channel = await owner.channel();
  const { seq: before } = await owner.post(channel, 'Before');
  const feeds = vi.spyOn(Index.prototype, 'apply');
  onTestFinished(() => feeds.mockRestore());
  const events = Array.from({ length: 20 }, (_, n) => message(owner.key, channel.id, `${n}`));

  const published = await runInDurableObject(channelStub(channel), (instance) =>
    Promise.all(events.map((event) => instance.publish([submissionOf(event, channel)]))),
  );

  expect(published.map(({ receipts }) => receipts[0].seq)).toEqual(events.map((_, n) => before + n + 1));
  expect(feeds.mock.calls.map(([{ entries }]) => entries.length)).toEqual([20]);
});

test('a plain message on a warm socket makes no D1 query', async () => {
  const [channel, socket] = [await owner.channel(), await owner.nostr()];
  const prepare = vi.spyOn(Object.getPrototypeOf(env.DB), 'prepare');
  onTestFinished(() => prepare.mockRestore());
  expect((await socket.publish(message(owner.key, channel.id, 'Plain'))).ok).toBe(true);
  expect(prepare).not.toHaveBeenCalled();
  await owner.call('list_channels');
  expect(prepare).toHaveBeenCalled();
});

test('naming a channel that does not exist stores nothing', async () => {
  const nowhere = { id: crypto.randomUUID() };
  const socket = await owner.nostr();
  expect((await socket.publish(message(owner.key, nowhere.id, 'Hello'))).ok).toBe(false);
  expect((await socket.subscribe({ '#h': [nowhere.id] })).refusal).toMatch(/not found/);
  expect(await rowsOf(channelStub(nowhere), 'SELECT name FROM sqlite_master')).toEqual([]);
});

describe.each([
  ['one channel', (channel) => ({ kinds: [9], '#h': [channel.id] })],
  ['the workspace', () => ({ kinds: [9], limit: 0 })],
])('a subscription to %s misses nothing and repeats nothing', (_name, filterFor) => {
  test.each([
    ['goes idle', goIdle],
    ['hibernates', (channel) => evictDurableObject(channelStub(channel))],
    ['loses its links', (channel) => evictDurableObject(channelStub(channel), { webSockets: 'close' })],
    ['is reset', (channel) => reset(channelStub(channel))],
  ])('when the channel %s', async (_what, upset) => {
    const [channel, socket] = [await owner.channel(), await owner.nostr()];
    const subscription = await socket.subscribe(filterFor(channel));
    for (const content of ['one', 'two', 'three']) {
      const event = message(owner.key, channel.id, content);
      expect(await socket.publish(event)).toEqual({ ok: true, reason: '' });
      await subscription.receives(event.id);
      await upset(channel);
    }
    expect(contents(subscription.live())).toEqual(['one', 'two', 'three']);
  });

  test('when it begins on an idle channel whose announcement fails at first', async () => {
    const [channel, socket] = [await owner.channel(), await owner.nostr()];
    await goIdle(channel);
    const subscription = await socket.subscribe(filterFor(channel));
    const mend = breakMethod(Workspace, 'announce');
    const posted = [await owner.post(channel, 'one'), await owner.post(channel, 'two')];
    mend();

    await runDurableObjectAlarm(channelStub(channel));

    await subscription.receives(posted[1].event_id);
    expect(contents(subscription.live())).toEqual(['one', 'two']);
  });
});

test('a link replays from any sequence number, a page at a time', async () => {
  const [channel, reader] = [await owner.channel(), await owner.mint()];
  const { seq: before } = await owner.post(channel, 'Before');
  for (let n = 0; n < 12; n++) await owner.post(channel, `${n}`.padEnd(250_000, '.'));

  const first = await reader.link(channel, before);
  expect(await first.closed).toBe(CloseCode.behind);
  const second = await reader.link(channel, first.frames.at(-1).entries.at(-1).seq);
  await second.take(({ type }) => type === 'live');

  const seqs = [...first.frames, ...second.frames].flatMap(({ entries = [] }) => entries.map(({ seq }) => seq));
  expect(seqs).toEqual(Array.from({ length: 12 }, (_, n) => before + n + 1));
});

describe('the index', () => {
  test('can be down without losing a write: reads that need it are refused, and the alarm catches it up', async () => {
    const [channel, socket] = [await owner.channel(), await owner.nostr()];
    const mend = breakMethod(Index, 'apply');
    const { event_id } = await owner.post(channel, 'While it was down');
    expect((await socket.subscribe({ ids: [event_id] })).refusal).toMatch(/^error:/);
    mend();

    await runDurableObjectAlarm(channelStub(channel));

    expect(await rowsOf(indexStub(channel), `SELECT 1 FROM events WHERE id = '${event_id}'`)).toHaveLength(1);
  });

  test('is fed again from the start by a log that finds it empty', async () => {
    const [member, outsider] = [await owner.mint(), await owner.mint()];
    const channel = await owner.channel({ visibility: 'private' });
    await owner.call('add_channel_member', { channel_id: channel.id, pubkey: member.pubkey });
    const before = await owner.post(channel, 'Before');
    await runInDurableObject(indexStub(channel), (_instance, { storage }) => storage.deleteAll());
    await evictDurableObject(indexStub(channel));

    await owner.post(channel, 'After');

    expect(await (await member.nostr()).query({ ids: [before.event_id] })).toHaveLength(1);
    expect(await (await outsider.nostr()).query({ ids: [before.event_id] })).toEqual([]);
  });
});

test('a gateway that loses its link to the workspace closes its clients, and serves the next', async () => {
  const socket = await owner.nostr();
  await reset(workspaceStub());
  expect(await socket.closed).toBe(CloseCode.restart);
  expect(await (await owner.nostr()).query({ ids: ['0'.repeat(64)] })).toEqual([]);
});

test('a gateway lets go of its links with its last client, so that it can sleep', async () => {
  const links = () => runInDurableObject(workspaceStub(), (_instance, state) => state.getWebSockets().length);
  const socket = await owner.nostr();
  expect(await links()).toBeGreaterThan(0);
  socket.socket.close();
  await expect.poll(links).toBe(0);
});

test('a channel that stays awake and keeps talking is followed for hours, also by gateways that start meanwhile', async () => {
  const [channel, other] = [await owner.channel(), await owner.channel()];
  const { now } = Date;
  let ahead = 0;
  const clock = vi.spyOn(Date, 'now').mockImplementation(() => now() + ahead);
  onTestFinished(() => clock.mockRestore());
  for (const minutes of [4, 4, 17, 4, 1.5, 4, 40, 2, 27, 4]) {
    ahead += minutes * 60_000;
    const socket = await owner.nostr();
    const subscription = await socket.subscribe({ kinds: [9], '#h': [channel.id], limit: 0 });
    // Another channel's announcement is when a gateway lets go of those that have run out.
    await owner.post(other, 'Elsewhere');
    await subscription.receives((await owner.post(channel, `After ${ahead} ms`)).event_id);
    socket.socket.close();
    await socket.closed;
  }
});
