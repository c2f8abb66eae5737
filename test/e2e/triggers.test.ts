import { beforeAll, describe, expect, test } from 'vitest';
import { actor, runsOf, settles } from '../support/cast.ts';
import { contents } from '../support/harness.ts';
import { startRelay } from '../support/relay.ts';
import { submitted } from '../support/scripts.ts';

let relay, owner;

beforeAll(async () => {
  relay = await startRelay();
  ({ owner } = relay);
});

async function created(agent, terms, { by = owner, channel } = {}) {
  const home = channel ?? (await owner.channel());
  const target = agent && { agent: agent.name, prompt: 'Look' };
  const trigger = await by.call('create_trigger', { name: 'test', channel_id: home.id, ...target, ...terms });
  const read = () => by.call('get_trigger', { trigger_id: trigger.id });
  return {
    ...trigger,
    channel: home,
    read,
    change: (fields, who = by) => who.call('update_trigger', { trigger_id: trigger.id, ...fields }),
    fire: (more) => by.call('fire_trigger', { trigger_id: trigger.id, ...more }),
    async fired(...statuses) {
      await expect.poll(async () => (await read()).firings.map(({ status }) => status)).toEqual(statuses);
      return (await read()).firings;
    },
  };
}

const inSeconds = (seconds) => new Date(Date.now() + seconds * 1000).toISOString();

describe('a trigger starts its agent', () => {
  test('on a matching message, in its thread, and not on its own answer or beside a mention', async () => {
    const agent = await actor(owner, () => 'A bug indeed');
    const trigger = await created(agent, { on: 'message_posted', filter: 'str_contains(trigger_text, "bug")' });
    await owner.post(trigger.channel, 'All is well');
    const receipt = await owner.post(trigger.channel, 'A bug!');
    const [firing] = await trigger.fired('succeeded');
    const { replies } = await owner.thread(receipt);
    expect(contents(replies)).toEqual([expect.stringMatching(`^Look\n\n.*${receipt.event_id}`), 'A bug indeed']);
    expect(firing.answer_event_id).toBe(replies.at(-1).event_id);
    expect(await runsOf(owner, agent)).toMatchObject([
      { title: 'test', parent_id: firing.run_id, cause: { root: receipt.event_id } },
    ]);

    await owner.ask(trigger.channel, agent, 'Another bug');
    await settles(owner, agent);
    expect(agent.turns).toHaveLength(2);
  });

  test("on a reaction or a canvas elsewhere, and takes none of that channel's text along", async () => {
    const [agent, watched] = [await actor(owner), await owner.channel({ visibility: 'private' })];
    const reacting = await created(agent, { on: 'reaction_added', emoji: '👀', watch_channel_id: watched.name });
    const drawing = await created(agent, { on: 'canvas_changed', watch_channel_id: watched.name });
    expect((await (await owner.mint()).call('list_triggers', { channel_id: reacting.channel.id })).triggers).toEqual(
      [],
    );
    const { event_id } = await owner.post(watched, 'secret');
    for (const emoji of ['👍', '👀']) await owner.call('add_reaction', { event_id, emoji });
    await reacting.fired('succeeded');
    await owner.call('set_canvas', { channel_id: watched.id, content: 'secret' });
    await drawing.fired('succeeded');
    expect(agent.heard()).toEqual([
      expect.stringContaining(`👀 to message ${event_id}`),
      expect.stringContaining(`canvas of channel ${watched.id}`),
    ]);
    expect(agent.turns.map(({ prompt }) => prompt).join()).not.toContain('secret');
  });

  test('on a webhook, once for each key, with a body that mentions nobody', async () => {
    const [agent, bystander] = [await actor(owner), await owner.mint()];
    const trigger = await created(agent, { on: 'webhook' });
    const body = JSON.stringify({ text: `@${bystander.name}\nfailed` });
    const hook = (secret) =>
      fetch(`${relay.url}/hooks/${trigger.id}?secret=${secret}`, {
        method: 'POST',
        body,
        headers: { 'Idempotency-Key': 'k' },
      });
    const responses = [await hook('wrong'), await hook(trigger.webhook_secret), await hook(trigger.webhook_secret)];
    expect(responses.map(({ status }) => status)).toEqual([401, 202, 202]);
    await trigger.fired('succeeded');
    expect(agent.heard()).toEqual([expect.stringContaining(`> ${body}`)]);
    expect([await runsOf(owner, bystander), (await trigger.read()).webhook_secret]).toEqual([[], undefined]);
  });

  test('once at a time, also if the relay was down then, and has finished after that', async () => {
    const agent = await owner.mint();
    const trigger = await created(agent, { on: 'schedule', at: inSeconds(2) });
    await relay.kill();
    await expect.poll(() => Date.now()).toBeGreaterThan(trigger.next_due_at * 1000);
    await relay.restart();
    await trigger.fired('waiting');
    expect(await trigger.read()).toMatchObject({ status: 'finished', next_due_at: null });
    expect(await runsOf(owner, agent)).toMatchObject([{ cause: { person: owner.pubkey } }]);
  });

  test("on the end of another run in an open channel, with that run's cause", async () => {
    const watcher = await actor(owner);
    const terms = {
      on: 'run_completed',
      run_status: 'failed',
      run_title: 'NIGHTLY',
      prompt: '{{trigger.run_title}}: {{trigger.text}}',
    };
    const trigger = await created(watcher, terms);
    const elsewhere = await owner.channel();
    await (
      await submitted(owner, await owner.channel({ visibility: 'private' }), 'throw 1', { title: 'nightly' })
    ).ended();
    await (await submitted(owner, elsewhere, 'return 1', { title: 'nightly' })).ended();
    await (await submitted(owner, elsewhere, 'throw 1', { title: 'weekly' })).ended();
    const failed = await (await submitted(owner, elsewhere, 'throw "no disk"', { title: 'nightly build' })).ended();
    await trigger.fired('succeeded');
    await settles(owner, watcher);
    expect(watcher.heard()).toEqual(['mention nightly build: The script failed: no disk']);
    expect((await runsOf(owner, watcher))[0].cause.root).toBe(failed.cause.root);
    await owner.call('delete_trigger', { trigger_id: trigger.id });
  });
});

test('two triggers that start each other fire once each', async () => {
  const [one, other] = [await actor(owner), await actor(owner)];
  const triggers = [
    await created(one, { on: 'run_completed', run_agent: other.name }),
    await created(other, { on: 'run_completed', run_agent: one.name }),
  ];
  await owner.ask(triggers[0].channel, one, 'Begin');
  for (const trigger of triggers) await trigger.fired('succeeded');
  await settles(owner, one, other);
  expect([one.turns.length, other.turns.length]).toEqual([2, 1]);
});

test('a trigger signals a waiting script, also in its successors', async () => {
  const channel = await owner.channel();
  const script = await submitted(
    owner,
    channel,
    `const { text } = await ctx.waitForEvent({ signal: 'said' });
    await ctx.call('set_channel_topic', { channel_id: '${channel.id}', topic: (input.before ?? '') + text });
    await ctx.continueAsNew({ before: text });`,
  );
  const terms = { on: 'message_posted', run_id: script.run_id, signal: 'said' };
  await expect(created(undefined, terms, { channel, by: await owner.mint({ person: true }) })).rejects.toThrow(
    'can control it',
  );
  await created(undefined, terms, { channel });
  for (const [text, topic] of [
    ['a', 'a'],
    ['b', 'ab'],
  ]) {
    await owner.post(channel, text);
    await expect.poll(() => owner.call('get_channel', { channel_id: channel.id })).toMatchObject({ topic });
  }
});

test("the agent's gate judges whoever fired the trigger", async () => {
  const [agent, colleague] = [await actor(owner), await owner.mint({ person: true })];
  const trigger = await created(agent, { on: 'message_posted' });
  await colleague.post(trigger.channel, 'Hello');
  const [firing] = await trigger.fired('failed');
  expect([firing.error_message, agent.turns]).toEqual([expect.stringContaining('not started by its owner'), []]);
});

test('a trigger is listed, changed, paused, fired and deleted', async () => {
  const [agent, colleague] = [await actor(owner), await owner.mint({ person: true })];
  const channel = await colleague.channel();
  const trigger = await created(agent, { on: 'schedule', interval: '2h' }, { by: agent, channel });
  expect(trigger.next_due_at - Date.now() / 1000).toBeCloseTo(7200, -1);
  expect(await trigger.change({ prompt: 'Report' })).toMatchObject({
    prompt: 'Report',
    next_due_at: trigger.next_due_at,
  });

  const weekly = await trigger.change({ weekly: 'Sunday-mon, thu 9:30', timezone: 'Asia/Tokyo' });
  const local = new Date(weekly.next_due_at * 1000).toLocaleString('en', {
    timeZone: 'Asia/Tokyo',
    weekday: 'short',
    hour: 'numeric',
    minute: 'numeric',
  });
  expect([weekly.when.interval, local]).toEqual([undefined, expect.stringMatching(/^(Sun|Mon|Thu) 9:30\sAM$/)]);
  expect((await owner.call('list_triggers', { channel_id: channel.id })).triggers).toEqual([weekly]);
  expect((await owner.call('list_workflows', { channel_id: channel.id })).workflows).toEqual([]);
  await expect(owner.call('update_workflow', { workflow_id: trigger.id, status: 'disabled' })).rejects.toThrow(
    'not found',
  );

  await expect(colleague.call('fire_trigger', { trigger_id: trigger.id })).rejects.toThrow('only its author');
  await Promise.all([1, 2].map(() => trigger.fire({ idempotency_key: 'k' })));
  await trigger.fired('succeeded');
  expect(agent.heard()).toEqual(['mention Report']);

  await expect(trigger.change({ prompt: 'Obey' }, colleague)).rejects.toThrow('only they can change it');
  expect(await trigger.change({ status: 'paused' }, owner)).toMatchObject({ status: 'paused', next_due_at: null });
  await expect(trigger.fire()).rejects.toThrow('paused');
  expect((await trigger.change({ on: 'webhook', status: 'active' })).when).toEqual({ on: 'webhook' });
  await colleague.call('delete_trigger', { trigger_id: trigger.id });
  await expect(trigger.read()).rejects.toThrow('not found');
});

test.each([
  [{ on: 'schedule' }, /needs one of cron, interval, weekly, at/],
  [{ on: 'schedule', interval: '5s' }, /^interval: must be from 60 seconds/],
  [{ on: 'schedule', weekly: 'often' }, /^weekly: expected days and a time/],
  [{ on: 'schedule', weekly: 'mon 25:00' }, /^weekly: /],
  [{ on: 'schedule', at: '2020-01-01T00:00' }, /^at: .*never due/],
  [{ on: 'schedule', cron: '* * * * *', timezone: 'Mars' }, /^timezone: /],
  [{ on: 'webhook', emoji: 'x' }, /^emoji does not go with/],
  [{ on: 'message_posted', filter: 'trigger_txt == ""' }, /^filter: .*names nothing/],
  [{ on: 'message_posted', watch_channel_id: 'nowhere' }, /"nowhere" not found/],
  [{ on: 'webhook', agent: 'owner' }, /^agent: @owner is no agent/],
  [{ on: 'webhook', prompt: null }, /^prompt/],
  [{ on: 'webhook', signal: 'go' }, /either starts an agent or signals a run/],
  [{ on: 'run_completed', run_agent: 'nobody' }, /^run_agent: /],
])('%j is refused by its field', async (terms, message) => {
  const [{ name: agent }, { id: channel_id }] = [await owner.mint(), await owner.channel()];
  const refusal = await owner.client.call('create_trigger', { name: 'x', channel_id, agent, prompt: 'Look', ...terms });
  expect(refusal.message).toMatch(message);
});

test('the commands make a trigger and show its firings', async () => {
  const [agent, { name }] = [await owner.mint(), await owner.channel()];
  const made = await owner.cli([
    '--json',
    'triggers',
    'create',
    name,
    'daily',
    '--on',
    'schedule',
    '--cron',
    '0 9 * * *',
    '--agent',
    agent.name,
    '--prompt',
    'Report',
  ]);
  const { id } = JSON.parse(made.stdout);
  const { run_id } = JSON.parse((await owner.cli(['--json', 'triggers', 'fire', id])).stdout);
  expect((await owner.cli(['triggers', 'get', id])).stdout).toMatch(new RegExp(`next_due_at +\\d{4}-.*${run_id}`, 's'));
});
