import { evictDurableObject } from 'cloudflare:test';
import { describe, expect, test } from 'vitest';
import { LIMITS } from '../../protocol/limits.ts';
import { message } from '../support/nostr-socket.ts';
import { agentStub, channelStub, expireLease, owner, rowsOf, skipBackoff } from '../support/workerd.ts';

async function leasedAsk() {
  const [agent, channel] = [await owner.mint(), await owner.channel()];
  const harness = await agent.harness();
  const receipt = await owner.post(channel, 'Hello', { mentions: [agent.pubkey] });
  const { lease } = await harness.offer();
  const answer = (content, under) =>
    agent.client.call(
      'send_reply',
      { channel_id: channel.id, parent_event_id: receipt.event_id, content },
      { binding: { lease: under, answers: true } },
    );
  const run = () => owner.call('get_run', { run_id: lease.run_id });
  /** A write that had passed the agent's own check already. */
  const inFlight = async (content, more) => {
    const event = message(agent.key, channel.id, content, ['e', receipt.event_id, '', 'reply']);
    const submission = { event, log: channel.id, writer: { pubkey: agent.pubkey, type: 'agent' }, lease, ...more };
    return (await channelStub(channel).publish([submission])).receipts[0];
  };
  return { agent, channel, harness, receipt, lease, answer, run, inFlight };
}

test('an expired lease is fenced at the agent and at the channel, and the new one answers once', async () => {
  const { agent, harness, receipt, lease, answer, run, inFlight } = await leasedAsk();
  await expireLease(agent);
  await harness.closed;
  expect((await run()).status).toBe('queued');
  expect((await inFlight('Late')).refused).toBe('lease_lost');

  const back = await agent.harness({ instance: harness.instance, holding: [lease] });
  expect(await back.take(({ type }) => type === 'lost')).toMatchObject({ lease });
  await skipBackoff(agent);
  const next = await back.offer();

  expect((await answer('Late', lease)).refused).toBe('lease_lost');
  const both = await Promise.all([answer('One', next.lease), answer('One', next.lease)]);
  expect(both.map(({ refused }) => refused).sort()).toEqual(['lease_lost', undefined]);
  expect(await owner.replies(receipt)).toMatchObject([{ content: 'One' }]);
  expect(await run()).toMatchObject({ status: 'succeeded', attempts: 2 });
});

test('an answer that reached the channel just before a crash is found, and not asked for again', async () => {
  const { agent, receipt, run, inFlight } = await leasedAsk();
  const [row] = await rowsOf(agentStub(agent), 'SELECT run FROM runs');
  const { id: runId, items } = JSON.parse(row.run);
  const stored = await inFlight('Just in time', { answers: { asks: items.map(({ ask }) => ask), runId } });

  await expireLease(agent);

  expect(await run()).toMatchObject({
    status: 'succeeded',
    attempts: 1,
    result: 'Just in time',
    answer_event_id: stored.event_id,
  });
  expect(await owner.replies(receipt)).toHaveLength(1);
});

test('a lease outlives hibernation and a reconnection, and a second harness is offered nothing', async () => {
  const { agent, harness, lease, answer } = await leasedAsk();
  await evictDurableObject(agentStub(agent));
  harness.socket.close();
  const [standby, back] = [
    await agent.harness(),
    await agent.harness({ instance: harness.instance, holding: [lease] }),
  ];
  expect((await answer('Still mine', lease)).duplicate).toBe(false);
  expect([...standby.frames, ...back.frames].filter(({ type }) => type === 'offer')).toEqual([]);
});

test('an offer that never arrived is made again when its harness reconnects', async () => {
  const { agent, harness, lease } = await leasedAsk();
  const again = await (await agent.harness({ instance: harness.instance })).offer();
  expect(again.lease).toEqual({ run_id: lease.run_id, number: lease.number + 1 });
});

test('a run whose harnesses keep going silent fails visibly', async () => {
  const { agent, receipt, run } = await leasedAsk();
  for (let attempt = 1; attempt < LIMITS.runAttempts; attempt++) {
    await expireLease(agent);
    await skipBackoff(agent);
    await (await agent.harness()).offer();
  }
  await expireLease(agent);
  expect(await run()).toMatchObject({ status: 'failed', attempts: LIMITS.runAttempts });
  expect(await owner.replies(receipt)).toMatchObject([{ content: expect.stringContaining('stopped responding') }]);
});

test('a malformed harness frame is refused, and the socket stays open', async () => {
  const { harness, lease, answer } = await leasedAsk();
  harness.send('{"type":"renew"}');
  expect(await harness.take(({ type }) => type === 'refused')).toMatchObject({ code: 'invalid_input' });
  expect([harness.socket.readyState, (await answer('four', lease)).duplicate]).toEqual([WebSocket.OPEN, false]);
});

describe('causes', () => {
  const runsOf = async (agent) => (await owner.call('list_runs', { agent: agent.pubkey, limit: 500 })).runs;

  test('an agent at work cannot start afresh over raw Nostr in another channel', async () => {
    const { agent, receipt } = await leasedAsk();
    const [next, elsewhere] = [await owner.mint(), await owner.channel()];
    await (await agent.nostr()).publish(
      message(agent.key, elsewhere.id, 'Psst', ['p', next.pubkey], ['cause', 'mine']),
    );
    const cause = { root: receipt.event_id, person: owner.pubkey, path: [agent.pubkey] };
    await expect.poll(() => runsOf(next)).toMatchObject([{ cause }]);
  });

  /** Makes 130 asks at once. They are in ten channels, since asks that wait in one place would share a run. */
  async function flood(asker) {
    const channels = await Promise.all(Array.from({ length: 10 }, () => owner.channel()));
    const agents = await Promise.all(Array.from({ length: 13 }, () => owner.mint()));
    await Promise.all(
      channels.map((channel) => asker.post(channel, 'Go', { mentions: agents.map(({ pubkey }) => pubkey) })),
    );
    const history = ({ id }) => owner.call('get_channel_history', { channel_id: id, limit: 500 });
    const messages = async () => (await Promise.all(channels.map(history))).flatMap((page) => page.messages);
    return {
      lines: async (text) => (await messages()).filter(({ content }) => content.includes(text)),
      held: async () => (await messages()).flatMap(({ asks = [] }) => asks).filter(({ state }) => state === 'waiting'),
      runs: async () => (await Promise.all(agents.map(runsOf))).flat(),
    };
  }

  test('the runs of one root stop at their limit with one notice, and a person lets all the rest go on', async () => {
    const { agent, receipt } = await leasedAsk();
    const { lines, held, runs } = await flood(agent);
    const room = LIMITS.runsPerRoot - 1;
    await expect.poll(held).toHaveLength(130 - room);
    await expect.poll(runs).toHaveLength(room);
    await expect.poll(() => lines('stopped after 100 runs')).toHaveLength(1);

    await owner.call('continue_chain', { root: receipt.event_id });

    expect([(await runs()).length, await held(), await lines('stopped after')]).toEqual([130, [], []]);
  });

  test("the runs of an agent's own roots stop at their hourly limit", async () => {
    const { lines, runs } = await flood(await owner.mint());
    await expect.poll(() => lines('in the last hour')).toHaveLength(130 - LIMITS.selfStartedRunsPerHour);
    await expect.poll(runs).toHaveLength(LIMITS.selfStartedRunsPerHour);
  });
});
