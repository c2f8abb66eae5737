import { runDurableObjectAlarm, runInDurableObject } from 'cloudflare:test';
import { expect, test, vi } from 'vitest';
import { Index } from '../../workers/index.ts';
import { message } from '../support/nostr-socket.ts';
import { breakMethod, channelStub, indexStub, owner, rowsOf } from '../support/workerd.ts';

const [HOUR_MS, DAY_MS] = [3_600_000, 86_400_000];

const { now } = Date;
let ahead = 0;
vi.spyOn(Date, 'now').mockImplementation(() => now() + ahead);

function skip(ms) {
  ahead += ms;
}

const ring = (channel) => runDurableObjectAlarm(channelStub(channel));
const alarmOf = (channel) => runInDurableObject(channelStub(channel), (_instance, { storage }) => storage.getAlarm());
const history = async ({ id }, more) => (await owner.call('get_channel_history', { channel_id: id, ...more })).messages;
const copiesOf = async (channel, word) =>
  (
    await Promise.all(
      [channelStub(channel), indexStub(channel)].map((stub) =>
        rowsOf(stub, `SELECT 1 FROM events WHERE json LIKE '%${word}%'`),
      ),
    )
  ).flat();

test('what is older than the setting goes from everywhere, and newer replies, the canvas and other channels stay', async () => {
  const [channel, other, agent] = [await owner.channel(), await owner.channel(), await owner.mint()];
  const channel_id = channel.id;
  expect(channel.retention_days).toBeNull();
  await owner.post(other, 'An okapi elsewhere');
  const { event_id } = await owner.post(channel, 'An old narwhal and an okapi');
  await owner.call('add_reaction', { event_id, emoji: 'narwhal' });
  await owner.call('set_canvas', { channel_id, content: 'Kept' });
  await owner.post(channel, 'Which narwhal?', { mentions: [agent.pubkey] });
  const { lease } = await (await agent.harness()).offer();
  await agent.call('report_turn', { result: 'finished', text: 'That narwhal' }, { binding: { lease } });
  const resultOfRun = async () => (await owner.call('get_run', { run_id: lease.run_id })).result;
  expect(await resultOfRun()).toBe('That narwhal');
  expect(await owner.call('set_channel_retention', { channel_id, days: 7 })).toMatchObject({ retention_days: 7 });

  skip(6 * DAY_MS);
  await owner.call('send_reply', { channel_id, parent_event_id: event_id, content: 'A newer reply' });
  await ring(channel);
  expect(await history(channel)).toHaveLength(4);
  expect((await alarmOf(channel)) - Date.now()).toBeGreaterThan(DAY_MS);

  skip(DAY_MS + 2 * HOUR_MS);
  await ring(channel);

  expect(await history(channel)).toMatchObject([{ content: 'A newer reply' }]);
  expect(await history(channel, { top_level: true })).toMatchObject([{ event_id, deleted: true }]);
  expect(await copiesOf(channel, 'narwhal')).toEqual([]);
  expect((await owner.call('search', { q: 'okapi' })).hits).toMatchObject([{ channel_id: other.id }]);
  expect(await resultOfRun()).toBeNull();
  expect(await owner.call('get_canvas', { channel_id })).toMatchObject({ content: 'Kept' });
  expect(await owner.call('get_channel', { channel_id })).toMatchObject({ role: 'owner' });
});

test('a long backlog goes in rounds, once the index is there to follow, and then the alarm rests', async () => {
  const [channel, socket] = [await owner.channel(), await owner.nostr()];
  await owner.call('set_channel_retention', { channel_id: channel.id, days: 1 });
  await Promise.all(
    Array.from({ length: 450 }, (_, n) => socket.publish(message(owner.key, channel.id, `quokka ${n}`))),
  );
  const mend = breakMethod(Index, 'apply');
  await owner.post(channel, 'The last quokka');
  skip(2 * DAY_MS);
  await ring(channel);
  expect(await history(channel, { limit: 500 })).toHaveLength(451);
  mend();

  while (await ring(channel));

  expect(await copiesOf(channel, 'quokka')).toEqual([]);
  expect(await rowsOf(channelStub(channel), 'SELECT pos FROM gone')).toHaveLength(0);
});

test('only an owner sets it, and 0 keeps everything again', async () => {
  const [channel, admin] = [await owner.channel(), await owner.mint({ person: true })];
  const channel_id = channel.id;
  await owner.call('add_channel_member', { channel_id, pubkey: admin.pubkey, role: 'admin' });
  await owner.post(channel, 'Kept');
  await expect(admin.call('set_channel_retention', { channel_id, days: 1 })).rejects.toThrow(
    /only the channel's owners/,
  );
  await owner.call('set_channel_retention', { channel_id, days: 1 });
  expect(await owner.call('set_channel_retention', { channel_id, days: 0 })).toMatchObject({ retention_days: null });
  skip(400 * DAY_MS);
  while (await ring(channel));
  expect(await history(channel)).toHaveLength(1);
});
