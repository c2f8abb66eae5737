import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { followChannel } from '../../client/follow-channel.ts';
import { endedRun, script, startHarness } from '../support/harness.ts';
import { message, NostrSocket } from '../support/nostr-socket.ts';
import { scratchFolder } from '../support/processes.ts';
import { startRelay } from '../support/relay.ts';

let relay, owner;

beforeAll(async () => {
  relay = await startRelay({ SPROUT_RATE_LIMITS: 'off' });
  ({ owner } = relay);
});

/** Streams events with a window of them in flight, and kills the relay once `count` are acknowledged. */
async function killInMidStream(events, count) {
  const socket = await NostrSocket.connect(relay.url, owner.key);
  const unsent = [...events];
  const acknowledged = [];
  const sendOn = async () => {
    for (let event = unsent.shift(); event; event = unsent.shift()) {
      expect((await socket.publish(event)).ok).toBe(true);
      if (acknowledged.push(event) === count) void relay.kill();
    }
  };
  await Promise.allSettled(Array.from({ length: 16 }, sendOn));
  await relay.process.exited;
  await relay.restart();
  expect(acknowledged.length).toBeGreaterThanOrEqual(count);
  expect(unsent.length).toBeGreaterThan(0);
  return acknowledged;
}

test('every acknowledged message is there after kill -9, and a follower sees each once, in order', async () => {
  const channel = await owner.channel();
  const followed = [];
  const stop = new AbortController();
  const onEntry = (entry) => followed.push(entry);
  const following = followChannel(owner.client.relay, {
    channelId: channel.id,
    after: 0,
    signal: stop.signal,
    onEntry,
  });
  const events = Array.from({ length: 600 }, (_, n) => message(owner.key, channel.id, `message ${n}`));

  const ids = (await killInMidStream(events, 200)).map(({ id }) => id);

  const socket = await NostrSocket.connect(relay.url, owner.key);
  const inChannel = await socket.query({ '#h': [channel.id], kinds: [9] });
  expect(inChannel.map(({ id }) => id)).toEqual(expect.arrayContaining(ids));
  expect(await socket.query({ ids })).toHaveLength(ids.length);
  const last = await owner.post(channel, 'After the restart');
  await expect.poll(() => followed.at(-1)?.seq).toBe(last.seq);
  expect(followed.map(({ seq }) => seq)).toEqual(Array.from({ length: last.seq }, (_, n) => n + 1));
  stop.abort();
  await following;
});

test('every acknowledged mention is answered once, though the kill empties the Queue', async () => {
  const [agent, channel] = [await owner.mint(), await owner.channel()];
  await startHarness(agent);
  const events = Array.from({ length: 200 }, (_, n) =>
    message(owner.key, channel.id, script({ say: `${n}` }), ['p', agent.pubkey]),
  );

  const asks = await killInMidStream(events, 20);

  for (const { id } of asks) {
    const ask = { channel_id: channel.id, event_id: id, seq: 0 };
    const ending = await owner.ending(ask, agent);
    const run = await endedRun(owner, ending);
    expect(ending.answer).toBe(`${events.findIndex((event) => event.id === run.ask_event_id)}`);
    expect(run.ask_event_ids).toContain(id);
    expect((await owner.thread(ask)).replies).toHaveLength(1);
  }
});

test.each(['SIGKILL', 'SIGTERM'])('a run whose harness gets %s goes to the next harness', async (signal) => {
  const [agent, channel] = [await owner.mint(), await owner.channel()];
  const first = await startHarness(agent);
  const marker = join(scratchFolder(), 'hung');
  const steps = [{ once: [marker, { hang: true }] }, { say: 'four' }];
  const receipt = await owner.post(channel, script(...steps), { mentions: [agent.pubkey] });
  await expect.poll(() => existsSync(marker)).toBe(true);

  await first.stop(signal);
  await startHarness(agent);

  const ending = await owner.ending(receipt, agent);
  expect((await owner.thread(receipt)).replies).toMatchObject([{ content: 'four' }]);
  expect(await endedRun(owner, ending)).toMatchObject({ status: 'succeeded', attempts: 2 });
});
