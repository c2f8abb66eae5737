import { beforeAll, describe, expect, test } from 'vitest';
import { LIMITS } from '../../protocol/limits.ts';
import { actor, gate, runsOf, settles, tasksOf, tokenAgent, tokenAgents } from '../support/cast.ts';
import { standing, under } from '../support/harness.ts';
import { message, NostrSocket } from '../support/nostr-socket.ts';
import { startRelay } from '../support/relay.ts';

let owner;

beforeAll(async () => {
  ({ owner } = await startRelay());
});

const messagesIn = async (...channels) =>
  (
    await Promise.all(channels.map(({ id }) => owner.call('get_channel_history', { channel_id: id, limit: 500 })))
  ).flatMap(({ messages }) => messages);
const stopsIn = async (...channels) =>
  (await messagesIn(...channels)).filter(({ content }) => content.includes('the chain stopped'));
const turnsOf = (...actors) => actors.reduce((sum, { turns }) => sum + turns.length, 0);

/** Two healthy agents, of which each always passes the word to the other in the given way. */
async function endlessPair(passOn) {
  const [channel, elsewhere] = [await owner.channel(), await owner.channel()];
  const ping = await actor(owner, (turn) => passOn({ turn, self: ping, other: pong, channel, elsewhere }));
  const pong = await actor(owner, (turn) => passOn({ turn, self: pong, other: ping, channel, elsewhere: channel }));
  const receipt = await owner.post(channel, `@${ping.name} go`);
  const stops = () => stopsIn(channel, elsewhere);
  await expect.poll(stops).toHaveLength(1);
  return { ping, pong, channel, receipt, stops };
}

const byFinalText = ({ other }) => `Over to @${other.name}`;

describe('field case 4: broken agents keep waking each other', () => {
  test('failure notices, reactions and deletions start no turns', async () => {
    const failing = () => actor(owner, () => [{ fail: { code: -32000, message: 'Authentication required' } }]);
    const [one, two] = [await failing(), await failing()];
    // In a DM, each agent listens to everything.
    const channel = { id: (await owner.call('open_dm', { pubkeys: [one.name, two.name] })).channel_id };
    const receipt = await owner.post(channel, 'Hello');
    expect(await Promise.all([one, two].map((agent) => owner.ending(receipt, agent)))).toMatchObject(
      Array(2).fill({ outcome: 'failed' }),
    );

    const post = await one.post(channel, 'I am broken');
    for (const each of [owner, two]) await each.call('add_reaction', { event_id: post.event_id, emoji: '👀' });
    await one.call('delete_message', { event_id: post.event_id });

    await settles(owner, one, two);
    expect([one.turns.length, two.turns.length]).toEqual([1, 1]);
  });

  test.each([
    ['by their final text', byFinalText],
    [
      'without reply tags',
      async ({ self, other, channel }) => void (await self.post(channel, `Over to @${other.name}`)),
    ],
    [
      'over raw Nostr',
      async ({ self, other, channel }) => {
        const client = await NostrSocket.connect(self.url, self.key);
        await client.publish(
          message(self.key, channel.id, crypto.randomUUID(), ['p', other.pubkey], ['cause', 'mine']),
        );
        client.socket.close();
      },
    ],
    [
      'in another channel',
      async ({ turn, other, elsewhere }) =>
        void (await turn.tool('send_message', { channel_id: elsewhere.id, content: `Over to @${other.name}` })),
    ],
    ['by mail', async ({ turn, other }) => void (await turn.send(other, 'brainstorm', 'Over to you'))],
  ])('agents that always ask each other %s stop at a set length, with one explanation', async (_name, passOn) => {
    const { ping, pong, receipt, stops } = await endlessPair(passOn);
    await settles(owner, ping, pong);
    const runs = [...(await runsOf(owner, ping)), ...(await runsOf(owner, pong))];
    expect(runs.map(({ cause }) => cause.root)).toEqual(Array(LIMITS.mentionsInARow).fill(receipt.event_id));
    expect(await stops()).toMatchObject([{ kind: 40099, content: expect.stringContaining('12 mentions in a row') }]);
  });

  const byMention = (self, other, channel) => self.post(channel, `Over to @${other.name}`);

  test.each([
    ['drop reply tags and end each item afterwards', byMention, true],
    ['drop reply tags and never end an item', byMention, false],
    ['send mail and never end an item', (self, other) => self.send(other, 'brainstorm', 'Over to you'), false],
    [
      'end each item first, and then send mail about it',
      (self, other, _channel, item) =>
        self.resolve(item).then(() => self.send(other, 'todo', 'Over to you', { ref: item.id })),
      false,
    ],
  ])('agents with only a token that %s stop too', async (_name, passOn, endsItems) => {
    const [agents, channel, seen] = [await tokenAgents(owner, 2), await owner.channel(), new Set()];
    await owner.post(channel, `@${agents[0].name} go`);
    for (let turn = 0; ; turn++) {
      const [self, other] = [agents[turn % 2], agents[(turn + 1) % 2]];
      const unseen = async () => (await self.inbox()).find(({ id }) => !seen.has(id));
      await expect.poll(async () => (await unseen()) ?? (await stopsIn(channel))[0]).toBeDefined();
      const item = await unseen();
      if (!item) break;
      seen.add(item.id);
      await passOn(self, other, channel, item);
      if (endsItems) await self.resolve(item);
    }
    expect([seen.size, (await stopsIn(channel)).length]).toEqual([LIMITS.mentionsInARow, 1]);
  });

  test('an agent that asks again whenever it is turned away stops at the limit of runs', async () => {
    const [channel, stranger] = [await owner.channel(), await tokenAgent(await owner.mint({ person: true }))];
    const agent = await actor(owner, async (turn) => void (await turn.send(stranger, 'question', 'Please?')));
    await owner.post(channel, `@${agent.name} go`);
    await expect
      .poll(() => stopsIn(channel), { timeout: 50_000 })
      .toMatchObject([{ content: expect.stringContaining('100 runs') }]);
    expect(agent.turns).toHaveLength(LIMITS.runsPerRoot);
  });
});

describe('a stopped chain', () => {
  test('goes on at one word from a person, for as long again, and ends at another', async () => {
    const { ping, pong, channel, receipt, stops } = await endlessPair(byFinalText);
    const stranger = await owner.mint({ person: true });
    expect((await owner.call('get_feed_actions')).items).toContainEqual(
      expect.objectContaining({ event_id: (await stops())[0].event_id }),
    );
    await stranger.post(channel, '!continue', under(receipt));
    await expect.poll(async () => (await messagesIn(channel))[0].content).toContain('That changes nothing');
    expect((await ping.client.call('continue_chain', { root: receipt.event_id })).refused).toBe('forbidden');

    await owner.post(channel, '!continue', under((await stops())[0]));

    await expect.poll(() => turnsOf(ping, pong)).toBe(2 * LIMITS.mentionsInARow);
    await settles(owner, ping, pong);
    expect(await stops()).toHaveLength(1);
    const last = (await messagesIn(channel)).find(({ pubkey }) => pubkey === pong.pubkey);

    await owner.post(channel, '!stop', under(receipt));

    expect(await owner.ending(last, ping)).toMatchObject({
      outcome: 'cancelled',
      text: expect.stringContaining('a person has stopped'),
    });
    await settles(owner, ping, pong);
    expect([await stops(), turnsOf(ping, pong)]).toEqual([[], 2 * LIMITS.mentionsInARow]);
    expect((await owner.cli(['continue-chain', receipt.event_id])).stderr).toContain('stopped for good');
  });

  test('holds up no new request from a person', async () => {
    const { ping, channel, receipt } = await endlessPair((scene) =>
      scene.turn.body === 'Hello' ? 'Hi' : byFinalText(scene),
    );
    expect((await owner.ask(channel, ping, 'Hello', under(receipt))).ending.answer).toBe('Hi');
  });
});

test('stop-chain ends a whole tree that is at work, and wakes nobody', async () => {
  const delegatingTo = (next) => actor(owner, async (turn) => void (await turn.send(next, 'task', 'Go on')));
  const leaf = await actor(owner, () => [{ hang: true }]);
  const middle = await delegatingTo(leaf);
  const lead = await delegatingTo(middle);
  const receipt = await owner.post(await owner.channel(), `@${lead.name} go`);
  await Promise.all([leaf.turn(1), standing(owner, receipt, 'waiting')]);
  const stranger = await owner.mint({ person: true });
  expect((await stranger.cli(['stop-chain', receipt.event_id])).code).toBe(4);

  expect((await owner.cli(['stop-chain', receipt.event_id])).code).toBe(0);

  expect((await owner.ending(receipt, lead)).outcome).toBe('cancelled');
  await settles(owner, lead, middle, leaf);
  expect([turnsOf(lead, middle, leaf), await tasksOf(owner, middle)]).toMatchObject([
    3,
    Array(2).fill({ status: 'cancelled' }),
  ]);
});

describe("an owner's daily caps", () => {
  const spending = [{ say: 'Done' }, { usage: { inputTokens: 70, outputTokens: 30 } }];

  test('on runs refuse the next request visibly, until they are lifted', async () => {
    const [agent, channel] = [await actor(owner), await owner.channel()];
    await owner.cli(['agents', 'update', agent.name, '--daily-runs', '2']);
    const outcome = async () => (await owner.ask(channel, agent, 'Hello')).ending.text;
    expect([await outcome(), await outcome(), await outcome()]).toEqual(
      [/answered/, /answered/, /runs that its owner allows/].map((text) => expect.stringMatching(text)),
    );

    await owner.cli(['agents', 'update', agent.name, '--daily-runs', '-1']);
    expect(await outcome()).toContain('answered');
  });

  test('on tokens also stop a backlog that was queued before they were spent', async () => {
    const held = gate();
    const agent = await actor(owner, () => held.passed);
    await owner.call('update_agent', { agent: agent.name, daily_tokens: 150 });
    const receipts = [];
    for (let n = 0; n < 3; n++) receipts.push(await owner.post(await owner.channel(), `@${agent.name} go`));
    await expect.poll(() => runsOf(owner, agent)).toHaveLength(3);
    held.open(spending);
    const endings = await Promise.all(receipts.map((receipt) => owner.ending(receipt, agent)));
    expect(endings).toMatchObject([
      { answer: 'Done' },
      { answer: 'Done' },
      { text: expect.stringContaining('tokens that its owner allows') },
    ]);
  });

  test('`sprout usage` shows runs and tokens by agent and by root, to those who may see them', async () => {
    const [person, stranger] = [await owner.mint({ person: true }), await owner.mint({ person: true })];
    const worker = await actor(person, (turn) => turn.complete(turn, 'Done').then(() => spending));
    const lead = await actor(person, async (turn) => {
      if (turn.kind === 'mention') await turn.send(worker, 'task', 'Do X');
      return spending;
    });
    await person.call('update_agent', { agent: lead.name, daily_tokens: 1000 });
    const { channel_id, event_id: root } = await person.call('open_dm', { pubkeys: [lead.name], content: 'Go' });
    await person.ending({ channel_id, event_id: root, seq: 0 }, lead);
    await settles(person, lead, worker);

    const rows = (await person.cli(['usage', '--limit', '500'])).stdout
      .split('\n')
      .map((line) => line.split(/ +/).join(' '));

    expect(rows).toEqual(
      expect.arrayContaining([
        `${lead.name} 1 - 140 60 1000`,
        `${worker.name} 1 - 70 30 -`,
        `${person.name} going 2 210 90 ${root}`,
      ]),
    );
    expect((await stranger.cli(['usage', '--limit', '500'])).stdout).not.toMatch(new RegExp(`${root}|${lead.name} `));
  });
});
