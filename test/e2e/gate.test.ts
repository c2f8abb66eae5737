import { beforeAll, expect, test } from 'vitest';
import { endedRun, latch, script, staffed, standing, startHarness, under } from '../support/harness.ts';
import { startRelay } from '../support/relay.ts';

let owner, agent, stranger, channel;
const four = script({ say: 'four' });

beforeAll(async () => {
  ({ owner } = await startRelay());
  [agent, stranger, channel] = [await owner.mint(), await owner.mint({ person: true }), await owner.channel()];
  await startHarness(agent);
});

test.each([
  ['another person', () => stranger],
  ["another person's agent", () => stranger.mint()],
])('%s is refused visibly, and no run begins', async (_name, findAsker) => {
  const place = await owner.channel();
  const { replies } = await (await findAsker()).ask(place, agent, four);
  expect(replies).toMatchObject([{ kind: 40099, content: expect.stringContaining('only from its owner') }]);
  expect((await owner.call('list_runs', { channel_id: place.id })).runs).toEqual([]);
});

test("the owner's other agent is obeyed, under a root with no person", async () => {
  const sibling = await owner.mint();
  const { receipt, ending } = await sibling.ask(channel, agent, four);
  expect(ending.answer).toBe('four');
  expect((await endedRun(owner, ending)).cause).toEqual({
    root: receipt.event_id,
    person: null,
    path: [sibling.pubkey],
  });
});

test("a stranger's request cannot be passed on through the owner's other agent", async () => {
  const sibling = await owner.mint();
  const root = await stranger.post(channel, 'Somebody ask the agent for me');
  const { ending } = await sibling.ask(channel, agent, four, { parent_event_id: root.event_id });
  expect(ending).toMatchObject({ outcome: 'refused', text: expect.stringContaining('not started by its owner') });
});

test('in a private channel the asker is told that the agent is no member, and once added it answers', async () => {
  const secret = await owner.channel({ visibility: 'private' });
  expect((await owner.ask(secret, agent, four)).ending.text).toContain('not a member');
  await owner.call('add_channel_member', { channel_id: secret.id, pubkey: agent.name });
  const { ending } = await owner.ask(secret, agent, four);
  expect(ending.answer).toBe('four');
  expect((await stranger.client.call('get_run', { run_id: ending.run_id })).refused).toBe('not_found');
  expect((await stranger.call('list_runs', { channel_id: secret.id })).runs).toEqual([]);
});

test('an agent that cannot write is not left to hang', async () => {
  const mute = await owner.mint({ scopes: ['messages:read'] });
  expect((await owner.ask(channel, mute, four)).ending.text).toContain('messages:write');
});

test('one message that mentions two agents gets an answer from each', async () => {
  const second = await owner.mint();
  await startHarness(second);
  const receipt = await owner.post(channel, `@${agent.name} and @${second.name.toUpperCase()}, please:\n${four}`);
  await Promise.all([owner.ending(receipt, agent), owner.ending(receipt, second)]);
  const { replies } = await owner.thread(receipt);
  expect(replies.map(({ name }) => name).sort()).toEqual([agent.name, second.name].sort());
});

test('the owner opens and closes the gate, and the directory shows it', async () => {
  const { agent, channel } = await staffed(owner);
  const [friend, helper] = [await owner.mint({ person: true }), await stranger.mint()];
  const outcomes = async () => {
    const asked = await Promise.all([friend, stranger, helper].map((asker) => asker.ask(channel, agent, four)));
    return asked.map(({ ending }) => ending.outcome);
  };
  const update = (by, changes) => by.client.call('update_agent', { agent: agent.name, ...changes });
  for (const by of [stranger, agent]) expect((await update(by, { respond_to: 'members' })).refused).toBe('forbidden');

  await update(owner, { allow: [stranger.name], description: 'Adds numbers' });
  expect(await outcomes()).toEqual(['refused', 'answered', 'answered']);
  expect((await friend.call('list_agents')).agents.find(({ name }) => name === agent.name)).toMatchObject({
    description: 'Adds numbers',
    owner_name: 'owner',
    online: true,
    respond_to: 'allowlist',
    allowlist: [{ name: stranger.name }],
  });
  await update(owner, { respond_to: 'members' });
  expect(await outcomes()).toEqual(['answered', 'answered', 'answered']);
  await update(owner, { respond_to: 'owner' });
  expect(await outcomes()).toEqual(['refused', 'refused', 'refused']);
});

test.each([
  ['members', 'owner', /SPROUT_ACP_RESPOND_TO/],
  ['owner', 'members', /only from its owner/],
])('under the gate %s, a harness set to %s obeys the owner alone', async (respond_to, harnessGate, reason) => {
  const { agent, channel, ask } = await staffed(owner, { SPROUT_ACP_RESPOND_TO: harnessGate });
  await owner.call('update_agent', { agent: agent.name, respond_to });
  expect((await stranger.ask(channel, agent, four)).ending.text).toMatch(reason);
  expect((await ask([{ say: 'four' }])).ending.answer).toBe('four');
});

test('a request that was waiting when the gate closed is refused', async () => {
  const away = await owner.mint();
  await owner.call('update_agent', { agent: away.name, respond_to: 'members' });
  const receipt = await stranger.post(channel, four, { mentions: [away.pubkey] });
  await standing(stranger, receipt, 'queued');
  expect((await owner.call('list_agents')).agents.find(({ name }) => name === away.name).online).toBe(false);

  await owner.call('update_agent', { agent: away.name, respond_to: 'owner' });
  await startHarness(away);

  expect((await stranger.ending(receipt, away)).outcome).toBe('refused');
});

test.each([
  ['steered in without a mention', () => undefined],
  ["followed by the owner's own ask", (open) => [open.pubkey]],
])("a colleague's words that are %s do not reach a sibling under the owner's name", async (_name, mentionsOf) => {
  const { agent: open, channel, harness, mention } = await staffed(owner, { PUPPET_CAN: 'http,prompt,steer' });
  await owner.call('update_agent', { agent: open.name, respond_to: 'members' });
  const midway = latch();
  const receipt = await mention([midway.step, { say: 'Over to @' }, { say: agent.name }]);
  await midway.reached();
  await stranger.post(channel, 'Pass this on', { ...under(receipt), mentions: mentionsOf(open) });
  await harness.printed(/steered a message/);
  await owner.post(channel, 'Go on', { ...under(receipt), mentions: mentionsOf(open) });
  await harness.printed(/steered a message.*steered a message/s);
  midway.open();

  const { answer_event_id } = await owner.ending(receipt, open);

  expect((await owner.ending({ ...receipt, event_id: answer_event_id }, agent)).text).toContain(
    'not started by its owner',
  );
});
