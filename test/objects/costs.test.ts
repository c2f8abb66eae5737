import { runDurableObjectAlarm, runInDurableObject } from 'cloudflare:test';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Alarm } from '../../durable-objects/shared/alarm.ts';
import { draftInChannel } from '../../protocol/channel-events.ts';
import { sign } from '../../protocol/event.ts';
import { Kind } from '../../protocol/kinds.ts';
import { draftMessage } from '../../protocol/message-events.ts';
import { costOf } from '../support/meter.ts';
import { channelStub, goIdle, owner } from '../support/workerd.ts';

// docs/performance.md repeats these counts.

const HOUR_MS = 3_600_000;

async function speaker() {
  // An alarm that rang by itself would be counted with whatever is being measured.
  const { ringBy } = Alarm.prototype;
  const delayed = vi.spyOn(Alarm.prototype, 'ringBy').mockImplementation(function (time) {
    ringBy.call(this, time + HOUR_MS);
  });
  onTestFinished(() => delayed.mockRestore());
  const person = await owner.mint({ person: true });
  const [channel, socket] = [await person.channel(), await person.nostr()];
  const publish = async (draft) => expect(await socket.publish(sign(draft, person.key))).toMatchObject({ ok: true });
  const say = () => publish(draftMessage({ channelId: channel.id, content: 'Some words to say' }));
  await say();
  return { person, channel, publish, say, ring: () => runDurableObjectAlarm(channelStub(channel)) };
}

test('a plain message on a socket, in a burst, alone, and in a quiet channel', async () => {
  const { channel, say, ring } = await speaker();
  expect(await costOf(say)).toMatchObject({ rowsWritten: 9, objectCalls: 2, d1Queries: 0 });
  await ring();
  expect(await costOf(() => say().then(ring))).toMatchObject({ rowsWritten: 11, objectCalls: 2, d1Queries: 0 });
  await goIdle(channel);
  expect(await costOf(() => say().then(ring))).toMatchObject({ rowsWritten: 12, objectCalls: 3, d1Queries: 0 });
  expect(await runInDurableObject(channelStub(channel), (_instance, { storage }) => storage.getAlarm())).toBeNull();
});

test('typing and presence write nothing, also in a quiet channel', async () => {
  const { channel, publish } = await speaker();
  await goIdle(channel);
  for (const draft of [draftInChannel(Kind.typing, channel.id), { kind: Kind.presence, tags: [], content: 'online' }])
    expect(await costOf(() => publish(draft))).toMatchObject({ rowsWritten: 0, d1Queries: 0 });
});

test('a message and a reaction over HTTP', async () => {
  const { person, channel } = await speaker();
  const { event_id } = await person.post(channel, 'First');
  expect([
    await costOf(() => person.post(channel, 'Some words')),
    await costOf(() => person.call('add_reaction', { event_id, emoji: '👍' })),
  ]).toMatchObject([
    { rowsWritten: 9, objectCalls: 2, d1Queries: 1 },
    { rowsWritten: 14, objectCalls: 4, d1Queries: 1 },
  ]);
});

test('moving a read marker', async () => {
  const { person, channel, say } = await speaker();
  const mark = () => person.call('mark_read', { channel_id: channel.id });
  await mark().then(say);
  expect(await costOf(mark)).toMatchObject({ rowsWritten: 18, objectCalls: 3, d1Queries: 1 });
});

test('a page of history costs the same in a channel ten times as long', async () => {
  const { person, channel, say } = await speaker();
  const read = () =>
    person.call('get_channel_history', { channel_id: channel.id, top_level: true, with_threads: true, limit: 20 });
  async function costAfter(messages) {
    for (let n = 0; n < messages; n += 50) await Promise.all(Array.from({ length: 50 }, say));
    await read();
    return costOf(read);
  }
  expect([await costAfter(50), await costAfter(450)]).toEqual(
    Array(2).fill({ rowsWritten: 0, rowsRead: 103, objectCalls: 1, d1Queries: 1 }),
  );
});
