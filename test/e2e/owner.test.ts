// What an agent's owner decides: its requests for permission, and commands.
import { beforeAll, describe, expect, test } from 'vitest';
import { contents, endedRun, latch, script, staffed, standing, told, under } from '../support/harness.ts';
import { startRelay } from '../support/relay.ts';

let relay, owner, colleague;

beforeAll(async () => {
  relay = await startRelay();
  ({ owner } = relay);
  colleague = await owner.mint({ person: true });
});

const deploy = {
  permission: {
    toolCallId: 'a',
    title: 'make deploy',
    kind: 'execute',
    rawInput: { command: 'make deploy KEY=hunter2' },
  },
};
const chosen = (ending) => told(ending).outcome.optionId;
const actions = async (person) => (await person.call('get_feed_actions')).items;

async function openRequest() {
  await expect.poll(() => actions(owner)).toHaveLength(1);
  return (await actions(owner))[0];
}

describe('a request for permission', () => {
  test.each([
    ['!allow', 'id-allow_once'],
    ['!always', 'id-allow_always'],
    ['!deny', 'id-reject_once'],
  ])('goes to the thread and the feed, and %s decides it', async (command, option) => {
    const { agent, channel, mention } = await staffed(owner);
    const receipt = await mention([deploy, { tell: 'last' }]);
    const request = await openRequest();
    const { run_id } = await standing(owner, receipt, 'waiting');
    expect((await owner.call('get_run', { run_id })).status).toBe('waiting');
    expect(JSON.stringify(request)).toContain('hunter2');
    const { replies } = await colleague.thread(receipt);
    expect(contents(replies)).toEqual([expect.stringContaining('asks its owner for permission')]);
    expect(JSON.stringify(replies)).not.toContain('hunter2');

    await owner.post(channel, command, under(replies[0]));

    expect(chosen(await owner.ending(receipt, agent))).toBe(option);
    await expect.poll(() => actions(owner)).toEqual([]);
  });

  test('is decided by nobody else, and only once', async () => {
    const { agent, channel, mention } = await staffed(owner);
    await owner.call('update_agent', { agent: agent.name, respond_to: 'members' });
    const receipt = await mention([deploy, { tell: 'last' }]);
    const { approval_token } = await openRequest();
    const decide = (by, decision) => by.client.call('decide_permission', { approval_token, decision });

    expect((await colleague.ask(channel, agent, '!allow', under(receipt))).ending.text).toContain('only its owner');
    expect([await decide(colleague, 'allow_once'), await decide(agent, 'allow_once')]).toMatchObject([
      { refused: 'not_found' },
      { refused: 'forbidden' },
    ]);

    expect([await decide(owner, 'deny'), await decide(owner, 'allow_once')]).toMatchObject([
      { ok: true },
      { refused: 'not_found' },
    ]);
    expect(chosen(await owner.ending(receipt, agent))).toBe('id-reject_once');
  });

  test('is not decided by a word that could be meant for another agent', async () => {
    const [{ agent, channel }, { agent: other }] = [await staffed(owner), await staffed(owner)];
    const receipt = await owner.post(channel, script(deploy, { tell: 'last' }), {
      mentions: [agent.pubkey, other.pubkey],
    });
    await expect.poll(() => actions(owner)).toHaveLength(2);

    const vague = await owner.post(channel, '!allow', under(receipt));
    for (const each of [agent, other]) expect((await owner.ending(vague, each)).text).toContain('cannot tell');
    await owner.post(channel, `@${agent.name} !allow`, under(receipt));
    await owner.post(channel, `@${other.name} !deny`, under(receipt));

    expect([chosen(await owner.ending(receipt, agent)), chosen(await owner.ending(receipt, other))]).toEqual([
      'id-allow_once',
      'id-reject_once',
    ]);
    await expect.poll(() => actions(owner)).toEqual([]);
  });

  test('that was allowed always is not made again', async () => {
    const { agent, ask, mention } = await staffed(owner);
    const receipt = await mention([deploy]);
    await owner.cli(['decide-permission', (await openRequest()).approval_token, 'allow_always']);
    await owner.ending(receipt, agent);
    expect(chosen((await ask([deploy, { tell: 'last' }])).ending)).toBe('id-allow_once');
  });

  test('is denied when nobody decides in time, and the wait is not idleness', async () => {
    const { ask } = await staffed(owner, { SPROUT_ACP_PERMISSION_TIMEOUT: '2.5', SPROUT_ACP_IDLE_TIMEOUT: '2' });
    const { ending, replies } = await ask([deploy, { tell: 'last' }]);
    expect(chosen(ending)).toBe('id-reject_once');
    expect(contents(replies)).toContainEqual(expect.stringContaining('nobody decided in time'));
    await expect.poll(() => actions(owner)).toEqual([]);
  });

  test('outlasts a restart of the relay', async () => {
    const { agent, mention } = await staffed(owner);
    const receipt = await mention([deploy, { tell: 'last' }]);
    const { approval_token } = await openRequest();
    await relay.kill();
    await relay.restart();
    await owner.call('decide_permission', { approval_token, decision: 'allow_once' });
    expect(chosen(await owner.ending(receipt, agent))).toBe('id-allow_once');
  });

  test('is withdrawn with its run', async () => {
    const { mention } = await staffed(owner);
    const receipt = await mention([deploy]);
    await openRequest();
    await owner.call('cancel_run', { run_id: (await standing(owner, receipt, 'waiting')).run_id });
    await expect.poll(() => actions(owner)).toEqual([]);
  });

  test("goes to the owner's DM if they cannot read the conversation, and the asker sees who is waited for", async () => {
    const { agent } = await staffed(owner);
    await owner.call('update_agent', { agent: agent.name, allow: [colleague.name] });
    const secret = await colleague.channel({ visibility: 'private' });
    await colleague.call('add_channel_member', { channel_id: secret.id, pubkey: agent.pubkey });
    const receipt = await colleague.post(secret, `The merger\n${script(deploy, { tell: 'last' })}`, {
      mentions: [agent.pubkey],
    });

    const request = await openRequest();
    await expect
      .poll(async () => contents((await colleague.thread(receipt)).replies))
      .toEqual([expect.stringContaining('waiting for @owner')]);
    const dm = { id: (await owner.call('open_dm', { pubkeys: [agent.pubkey] })).channel_id };
    expect(request.channel_id).toBe(dm.id);
    expect(JSON.stringify(request)).not.toMatch(new RegExp(`merger|${secret.name}|${secret.id}`));
    await owner.post(dm, '!allow');

    expect(chosen(await colleague.ending(receipt, agent))).toBe('id-allow_once');
  });

  test('is granted at once under --permissions allow', async () => {
    const { ask } = await staffed(owner, { SPROUT_ACP_PERMISSIONS: 'allow' });
    expect(chosen((await ask([deploy, { tell: 'last' }])).ending)).toBe('id-allow_once');
  });
});

describe('commands', () => {
  test("!cancel stops the thread's turn, with or without a mention, and only from the owner", async () => {
    const { agent, channel, harness, mention } = await staffed(owner);
    await owner.call('update_agent', { agent: agent.name, respond_to: 'members' });
    const midway = latch();
    const receipt = await mention([midway.step, { say: 'too late' }]);
    await midway.reached();
    expect((await colleague.ask(channel, agent, '!cancel', under(receipt))).ending.outcome).toBe('refused');
    await standing(owner, receipt, 'working');

    await owner.post(channel, '!cancel', under(receipt));

    expect((await endedRun(owner, await owner.ending(receipt, agent))).status).toBe('cancelled');
    await harness.printed(/turn cancelled/);
    expect(contents((await owner.thread(receipt)).replies)).not.toContain('too late');
  });

  test('!cancel reaches an ask that waits in the run of a later one', async () => {
    const [agent, channel] = [await owner.mint(), await owner.channel()];
    const mention = (text) => owner.post(channel, text, { mentions: [agent.pubkey] });
    const [one, two] = [await mention('One'), await mention('Two')];
    for (const ask of [one, two]) await standing(owner, ask, 'queued');
    await owner.post(channel, `@${agent.name} !cancel`, under(one));
    expect((await owner.ending(one, agent)).outcome).toBe('cancelled');
  });

  test('!rotate gives the conversation a new session, which is told the thread', async () => {
    const { agent, channel, ask } = await staffed(owner, { PUPPET_CAN: 'http,prompt,resume' });
    const root = await owner.post(channel, 'The build is red');
    const before = told((await ask([{ tell: 'sessionId' }], under(root))).ending);

    await owner.ask(channel, agent, `@${agent.name} !rotate`, under(root));

    expect(told((await ask([{ tell: 'prompt' }], under(root))).ending)).toContain('The build is red');
    expect(told((await ask([{ tell: 'sessionId' }], under(root))).ending)).not.toBe(before);
  });

  test('!shutdown ends the harness cleanly', async () => {
    const { agent, channel, harness } = await staffed(owner);
    expect((await owner.ask(channel, agent, '!shutdown')).ending.text).toContain('shutting down');
    expect(await harness.exited).toBe(0);
  });
});
