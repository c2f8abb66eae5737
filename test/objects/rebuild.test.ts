import { evictDurableObject, runDurableObjectAlarm, runInDurableObject } from 'cloudflare:test';
import { env } from 'cloudflare:workers';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Index } from '../../workers/index.ts';
import { message } from '../support/nostr-socket.ts';
import { channelStub, indexStub, owner, rowsOf, workspaceStub } from '../support/workerd.ts';

const isDone = async () => (await owner.call('get_status')).pending_effects === 0;

test('a rebuild mends the index and the list of channels, and keeps what is written meanwhile', async () => {
  const [member, outsider] = [await owner.mint({ person: true }), await owner.mint({ person: true })];
  const channels = await Promise.all(Array.from({ length: 23 }, () => owner.channel({ visibility: 'private' })));
  const [channel, busy] = channels;
  for (const each of channels) {
    await owner.call('add_channel_member', { channel_id: each.id, pubkey: member.pubkey });
    await owner.post(each, 'A lemur', { mentions: [member.pubkey] });
  }
  const { event_id } = await owner.post(channel, 'A draft');
  await owner.call('edit_message', { event_id, content: 'An edited lemur' });
  await member.call('mark_read', { channel_id: channel.id });
  const reads = (reader) =>
    Promise.all([
      reader.call('search', { q: 'lemur', limit: 50 }),
      reader.call('get_feed_mentions'),
      reader.call('list_channels'),
    ]).then(([{ hits }, { items }, listed]) => ({
      hits: hits.map(({ event_id, content }) => event_id + content).sort(),
      items,
      channels: listed.channels.filter(({ id }) => id !== busy.id),
    }));
  const before = [await reads(member), await reads(outsider)];
  expect(before.map(({ hits }) => hits.length)).toEqual([24, 0]);

  await rowsOf(indexStub(channel), 'DELETE FROM notices; UPDATE logs SET open = 1');
  await env.DB.exec(`DELETE FROM memberships WHERE pubkey = '${member.pubkey}'`);
  expect([await reads(member), await reads(outsider)]).not.toEqual(before);
  await expect(member.call('rebuild_index')).rejects.toThrow(/missing_scope/);
  await owner.call('rebuild_index');
  let written = 0;
  do await owner.post(busy, `Meanwhile ${written++}`);
  while (!(await isDone()));

  expect([await reads(member), await reads(outsider)]).toEqual(before);
  expect((await member.call('search', { q: 'meanwhile' })).found).toBe(Math.min(written, 200));
});

test('a rebuild that a reset interrupts goes on by the alarm', async () => {
  const channel = await owner.channel();
  await owner.post(channel, 'A tapir');
  await rowsOf(indexStub(channel), "UPDATE events SET listing = NULL WHERE json LIKE '%tapir%'");
  await runInDurableObject(channelStub(channel), async (instance, state) => {
    await instance.rebuild('interrupted');
    await state.storage.sync();
    state.abort('reset by the test');
  }).catch(() => {});
  await expect.poll(async () => (await owner.call('search', { q: 'tapir' })).found).toBe(1);
});

test('another number of parts fills the new ones and erases the old', async () => {
  const channel = await owner.channel();
  await owner.post(channel, 'An ibex');
  const former = env.INDEX.getByName('index-1-of-5');
  await rowsOf(former, "INSERT INTO logs (name) VALUES ('left behind')");
  await runInDurableObject(indexStub(channel), (instance) => instance.erase());
  await runInDurableObject(workspaceStub(), (_instance, { storage }) => storage.kv.put('index-parts', 5));
  await evictDurableObject(workspaceStub());

  await owner.nostr();
  await runDurableObjectAlarm(workspaceStub());

  await expect.poll(async () => (await owner.call('search', { q: 'ibex' })).found).toBe(1);
  expect(await rowsOf(former, 'SELECT * FROM logs')).toEqual([]);
  await expect.poll(isDone).toBe(true);
});

test('while a channel is being rebuilt, writes and reads go on, and a removal is confirmed only once the index has it', async () => {
  const [channel, member] = [await owner.channel({ visibility: 'private' }), await owner.mint({ person: true })];
  const membership = { channel_id: channel.id, pubkey: member.pubkey };
  await owner.call('add_channel_member', membership);
  const socket = await owner.nostr();
  await socket.subscribe({ kinds: [9], limit: 0 });
  await owner.post(channel, 'A gnu');
  const held = vi.spyOn(Index.prototype, 'forgetSome').mockImplementation(() => scheduler.wait(20).then(() => true));
  onTestFinished(() => held.mockRestore());
  await channelStub(channel).rebuild('held up');

  expect((await socket.publish(message(owner.key, channel.id, 'Another gnu'))).ok).toBe(true);
  expect(await socket.query({ kinds: [9], limit: 1 })).toHaveLength(1);
  await expect(owner.call('remove_channel_member', membership, { patienceMs: 0 })).rejects.toThrow(/unavailable/);
  held.mockRestore();
  await channelStub(channel).awaitIndexed();

  expect(
    await Promise.all([owner, member].map(async (each) => (await each.call('search', { q: 'gnu' })).found)),
  ).toEqual([2, 0]);
});
