// The harness's acceptance scenarios, with the log phrases that operators grep for.
import { beforeAll, expect, test } from 'vitest';
import { nowSeconds } from '../../protocol/event.ts';
import { contents, endedRun, latch, script, staffed, standing, startHarness, told } from '../support/harness.ts';
import { NostrSocket, signed } from '../support/nostr-socket.ts';
import { startProxy } from '../support/proxy.ts';
import { startRelay } from '../support/relay.ts';

let relay, owner;

beforeAll(async () => {
  relay = await startRelay();
  ({ owner } = relay);
});

const inOrder = (...phrases) => new RegExp(phrases.join('[^]*'));
const promptedChannels = ({ output }) => [...output.matchAll(/prompting agent for channel (\S+)/g)].map(([, id]) => id);

test('A: a mention is answered with send_message', async () => {
  const { agent, channel } = await staffed(owner);
  const steps = script({ tool: ['send_message', { channel_id: channel.id, content: '4' }] });
  const { stdout } = await owner.cli(['mention', channel.id, agent.pubkey, steps, '--wait']);

  expect(stdout.trim()).toBe('4');
  const messages = await (await agent.fetch(`/api/channels/${channel.id}/messages?limit=5`)).json();
  expect(contents(messages.filter(({ pubkey }) => pubkey === agent.pubkey))).toEqual(['4']);
});

test('B: mentions that wait go into one run, and the earlier ones end with a link to its answer', async () => {
  const { agent, harness, mention } = await staffed(owner);
  const busy = latch();
  await mention([busy.step]);
  await busy.reached();
  const asks = [await mention([{ say: 'one' }]), await mention([{ say: 'two' }]), await mention([{ tell: 'prompt' }])];
  for (const ask of asks) await standing(owner, ask, 'queued');
  busy.open();

  const endings = await Promise.all(asks.map((ask) => owner.ending(ask, agent)));

  expect(harness.output).toMatch(/prompting agent for channel \S+ \(session \S+, 3 event\(s\)\)/);
  expect(told(endings[2])).toMatch(inOrder('"one"', '"two"'));
  const [first, second, last] = await Promise.all(asks.map(async (ask) => (await owner.thread(ask)).replies));
  expect(last).toMatchObject([{ pubkey: agent.pubkey }]);
  const link = { kind: 40099, content: expect.stringContaining(last[0].event_id) };
  expect([first, second]).toMatchObject([[link], [link]]);
  expect((await endedRun(owner, endings[0])).ask_event_ids).toEqual(asks.map(({ event_id }) => event_id));
});

test('C: an agent that is killed is started again', async () => {
  const { harness, ask } = await staffed(owner);
  process.kill(told((await ask([{ tell: 'pid' }])).ending), 'SIGKILL');

  expect(contents((await ask([{ say: 'alive' }])).replies)).toEqual(['alive']);
  await harness.printed(
    inOrder('agent process exited — respawning', 'agent respawned successfully', 'agent initialized', 'turn complete'),
  );
});

test('D: the harness outlasts a restart of the relay, and so does the turn that it is in', async () => {
  const { agent, harness, ask, mention } = await staffed(owner);
  const midway = latch();
  const receipt = await mention([midway.step, { say: 'four' }]);
  await midway.reached();

  await relay.process.stop();
  await harness.printed(/relay connection lost — reconnecting/);
  midway.open();
  await relay.restart();

  await harness.printed(/relay reconnected/);
  expect(await endedRun(owner, await owner.ending(receipt, agent))).toMatchObject({ result: 'four', attempts: 1 });
  expect((await ask([{ say: 'OK' }])).ending.answer).toBe('OK');
});

test('E: a turn that takes too long is cancelled, and the harness goes on', async () => {
  const { channel, harness, ask } = await staffed(owner, { SPROUT_ACP_TURN_TIMEOUT: '5' });
  expect((await ask([{ hang: true }])).ending.outcome).toBe('failed');
  await harness.printed(
    inOrder(`turn timeout \\(5s\\) for channel ${channel.id} — cancelling`, `turn cancelled for channel ${channel.id}`),
  );
  expect((await ask([{ say: 'back' }])).ending.answer).toBe('back');
});

test("F: the workspace's own tools need nobody's permission", async () => {
  const { channel, harness, ask } = await staffed(owner);
  await owner.post(channel, 'Lunch is at noon');
  const { ending } = await ask([
    { permission: { toolCallId: 'a', title: 'sprout: get_channel_history' } },
    { tool: ['get_channel_history', { channel_id: channel.id, limit: 5 }] },
    { tell: 'last' },
  ]);

  expect(contents(told(ending).structuredContent.messages)).toContain('Lunch is at noon');
  await harness.printed(/turn complete for channel \S+ end_turn/);
  expect(harness.output).not.toMatch(/permission|approval|waiting/i);
});

test('G: channels are discovered at the start, and new ones without a restart', async () => {
  const { agent, harness } = await staffed(owner);
  const channels = await (await agent.fetch('/api/channels')).json();
  for (const { id } of channels)
    await harness.printed(inOrder(`discovered \\d+ channel\\(s\\)`, `subscribed to channel ${id}`));
  expect(harness.output).toContain(`discovered ${channels.length} channel(s)`);

  const later = await owner.channel({ visibility: 'private' });
  await owner.call('add_channel_member', { channel_id: later.id, pubkey: agent.pubkey });
  expect((await owner.ask(later, agent, script({ say: 'here' }))).ending.answer).toBe('here');
  await harness.printed(new RegExp(`subscribed to channel ${later.id}`));
});

test('H: channels are served in the order of their mentions, one turn at a time', async () => {
  const { agent, channel, harness, mention } = await staffed(owner);
  const [other, first] = [await agent.channel(), latch()];
  await mention([first.step, { say: 'A' }]);
  const second = await owner.post(other, script({ say: 'B' }), { mentions: [agent.pubkey] });
  expect((await standing(owner, second, 'queued')).text).toContain('is busy');
  first.open();

  await owner.ending(second, agent);

  await harness.printed(new RegExp(`turn complete for channel ${other.id}`));
  expect(harness.output.match(/(prompting agent|turn complete) for channel [\w-]+/g)).toEqual(
    [channel, other].flatMap(({ id }) => [`prompting agent for channel ${id}`, `turn complete for channel ${id}`]),
  );
});

test('I: three agents in one channel each answer their own mention', async () => {
  const channel = await owner.channel();
  const scopes = ['messages:read', 'messages:write', 'channels:read'];
  const agents = await Promise.all([owner.mint(), owner.mint({ scopes }), owner.mint({ scopes })]);
  const harnesses = await Promise.all(agents.map((agent) => startHarness(agent)));

  const asked = await Promise.all(agents.map((agent, n) => owner.ask(channel, agent, script({ say: `PONG-${n}` }))));

  expect(asked.map(({ replies }) => replies)).toMatchObject(
    agents.map(({ pubkey }, n) => [{ pubkey, content: `PONG-${n}` }]),
  );
  expect(harnesses.map(promptedChannels)).toEqual([[channel.id], [channel.id], [channel.id]]);
});

test.each(['is down', 'is cut off'])(
  "mentions made while the harness %s are all handled in the relay's order, whatever their senders' clocks say",
  async (how) => {
    const agent = await owner.mint();
    const proxy = await startProxy(relay.url);
    const start = () =>
      startHarness(agent, { SPROUT_RELAY_URL: proxy.url, SPROUT_PRIVATE_KEY: '', SPROUT_TOKEN: agent.token });
    let harness = await start();
    await owner.ask(await owner.channel(), agent, script({ say: 'before' }));
    await (how === 'is down' ? harness.stop() : proxy.cut());
    const socket = await NostrSocket.connect(relay.url, owner.key);
    const asks = [];
    for (const skew of [0, -120, 60, -120]) {
      const { id } = await owner.channel();
      const event = signed(
        owner.key,
        9,
        [
          ['h', id],
          ['p', agent.pubkey],
        ],
        script({ say: id }),
        nowSeconds() + skew,
      );
      await socket.publish(event);
      asks.push({ channel_id: id, event_id: event.id, seq: 0 });
    }
    for (const ask of asks) expect((await standing(owner, ask, 'queued')).text).toContain('is offline');

    if (how === 'is down') harness = await start();
    else proxy.mend();

    const channelIds = asks.map(({ channel_id }) => channel_id);
    for (const ask of asks) await owner.ending(ask, agent);
    const threads = await Promise.all(asks.map((ask) => owner.thread(ask)));
    expect(threads.map(({ replies }) => contents(replies))).toEqual(channelIds.map((id) => [id]));
    expect(promptedChannels(harness).slice(-4)).toEqual(channelIds);
  },
);

test('of two harnesses on one key, one answers and one stands by until it goes, and the owner is told', async () => {
  const { agent, harness, ask } = await staffed(owner);
  await ask([]);
  const second = await startHarness(agent);
  await second.printed(/standing by/);

  expect(contents((await ask([{ say: 'once' }])).replies)).toEqual(['once']);
  expect(promptedChannels(second)).toEqual([]);
  const feed = async () => JSON.stringify(await owner.call('get_feed'));
  await expect.poll(feed).toContain(`A second harness has connected as @${agent.name}`);

  await harness.stop('SIGKILL');
  expect(contents((await ask([{ say: 'again' }])).replies)).toEqual(['again']);
  expect(promptedChannels(second)).toHaveLength(1);

  const { channel_id } = await owner.call('open_dm', { pubkeys: [agent.pubkey] });
  const lastLine = async () => (await owner.call('get_channel_history', { channel_id })).messages[0];
  const { seq } = await lastLine();
  await startHarness(agent);
  await expect.poll(lastLine).toMatchObject({ seq: seq + 1, content: expect.stringContaining('second harness') });
});

test.each([
  ['its final text', () => [{ say: 'four' }]],
  ['a post by tool', (channel_id) => [{ tool: ['send_message', { channel_id, content: 'four' }] }]],
])('a harness that is killed just after the relay took %s does not answer twice', async (_name, stepsIn) => {
  const [agent, channel] = [await owner.mint(), await owner.channel()];
  const proxy = await startProxy(relay.url);
  const harness = await startHarness(agent, {
    SPROUT_RELAY_URL: proxy.url,
    SPROUT_PRIVATE_KEY: '',
    SPROUT_TOKEN: agent.token,
  });
  const swallowed = proxy.swallowAnswerTo(/^POST \S+\/(replies|messages) /m);
  const receipt = await owner.post(channel, script(...stepsIn(channel.id)), { mentions: [agent.pubkey] });
  await swallowed;

  await harness.stop('SIGKILL');
  await startHarness(agent);

  expect((await endedRun(owner, await owner.ending(receipt, agent))).status).toBe('succeeded');
  await owner.ask(channel, agent, script({ say: 'next' }));
  expect((await owner.thread(receipt)).replies).toMatchObject([{ pubkey: agent.pubkey, content: 'four' }]);
});
