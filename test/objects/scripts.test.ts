import { evictDurableObject, runInDurableObject } from 'cloudflare:test';
import { env } from 'cloudflare:workers';
import { expect, test, vi } from 'vitest';
import { Journal } from '../../durable-objects/runner/journal.ts';
import { Guest } from '../../durable-objects/runner/sandbox/guest.ts';
import { kill, ring, runnerStub, serveWeb, spyOn, stateOf } from '../support/runners.ts';
import { following, submitted } from '../support/scripts.ts';
import { owner } from '../support/workerd.ts';

const WAITING_RUNS = Number(env.WAITING_RUNS || 100);

const EVERY_EFFECT = `
  const { channel_id, agent, heard } = input;
  const say = (content) => ctx.call('send_message', { channel_id, content });
  if (heard) return say(heard);
  const [said, doomed] = await ctx.parallel([() => say('Said'), () => say('Doomed')]);
  await ctx.call('delete_message', { event_id: doomed.event_id });
  await ctx.call('add_reaction', { event_id: said.event_id, emoji: '🌱' });
  const terms = { channel_id, name: 'made', on: 'webhook', agent, prompt: 'Never' };
  await ctx.call('create_trigger', terms);
  await ctx.call('delete_trigger', { trigger_id: (await ctx.call('create_trigger', terms)).id });
  await ctx.call('call_webhook', { url: 'https://example.com/' });
  await ctx.sleep(0);
  await ctx.now();
  await ctx.call('request_approval', { from: 'any', message: 'May I?' });
  const { text } = await ctx.delegate({ agent, brief: 'Asked' });
  await ctx.delegate({ agent, brief: 'Left', await: false });
  const child = await ctx.delegate({ script: 'export default () => "Child"' });
  const { word } = await ctx.waitForEvent({ signal: 'go' });
  const { emoji } = await ctx.waitForEvent({ eventType: 'reaction_added' });
  await ctx.continueAsNew({ channel_id, heard: [text, child, word, emoji].join(' ') });`;

/** Runs it with its runner killed just before, or just after, its journal's write number `fatal`. Gives the number of writes. */
async function runKilledAt(fatal, isWritten) {
  const [agent, channel, keys] = [await owner.mint(), await owner.channel(), []];
  serveWeb((request) => keys.push(request.headers.get('Idempotency-Key')) && new Response('ok'));
  spyOn(console, 'error', () => {});
  const { add } = Journal.prototype;
  let [writes, isRevived] = [0, fatal === undefined];
  // A runner that is dead writes nothing more, and parallel effects might.
  spyOn(Journal.prototype, 'add', function (key, more) {
    if (++writes < fatal || isRevived) return add.call(this, key, more);
    if (writes === fatal && isWritten) {
      add.call(this, key, more);
      // What comes from outside is stored in one transaction with the alarm that acts on it.
      if (more.signal) return;
    }
    throw new Error('broken by the test');
  });
  const script = await submitted(owner, channel, EVERY_EFFECT, {
    input: { channel_id: channel.id, agent: agent.name },
  });
  const revived = expect
    .poll(() => isRevived || writes >= fatal)
    .toBe(true)
    .then(async () => {
      if (isRevived) return;
      await kill(script.run_id);
      isRevived = true;
      await ring(script.run_id);
    });
  const history = async () => (await owner.call('get_channel_history', { channel_id: channel.id })).messages;
  const found = async (find) => expect.poll(find).toBeDefined().then(find);
  /** An answer that the dead runner could not store is refused, and its sender tries again. */
  const persisting = (name, input) =>
    expect.poll(async () => (await owner.client.call(name, input)).refused).not.toBe('unavailable');

  await script.signal('go', { word: 'Signalled' });
  const { approval_token } = await found(async () => (await history()).find((each) => each.approval_token));
  await persisting('grant_approval', { approval_token });
  const { id } = await found(async () => (await agent.call('check_inbox')).items.find(({ body }) => body === 'Asked'));
  await agent.call('reply_inbox_item', { id, body: 'Answered' });
  await script.waits('reaction_added');
  await owner.call('add_reaction', { event_id: id, emoji: '👀' });
  await expect.poll(async () => (await history())[0].content).toBe('Answered Child Signalled 👀');
  await revived;
  await expect.poll(() => stateOf(script.run_id)).toEqual({ alarm: null, keys: 0 });
  vi.restoreAllMocks();

  const events = (await agent.bridge('/query', [{ '#h': [channel.id], kinds: [7, 9] }])).body;
  expect({
    events: events.map(({ content }) => content).sort(),
    inbox: (await agent.call('check_inbox', { all: true })).items.map(({ body }) => body).sort(),
    triggers: (await owner.call('list_triggers', { channel_id: channel.id })).triggers.length,
    children: (await script.children()).map(({ kind }) => kind),
    keys: new Set(keys).size,
  }).toEqual({
    events: ['Answered', 'Answered Child Signalled 👀', 'Asked', 'Left', 'Said', '🌱', '👀'].sort(),
    inbox: ['Asked', 'Left'],
    triggers: 1,
    children: ['agent', 'agent', 'script', 'script'],
    keys: 1,
  });
  return writes;
}

test.each([false, true])(
  'a script that uses every effect has each once, if its Runner is killed at each write in turn (after it: %s)',
  { timeout: 600_000 },
  async (isWritten) => {
    const writes = await runKilledAt(undefined);
    expect(writes).toBeGreaterThan(35);
    for (let fatal = 1; fatal <= writes; fatal++) await runKilledAt(fatal, isWritten);
  },
);

test('a slice is stored as begun while it runs, and one that has been killed twice fails its run', async () => {
  const body = "await ctx.waitForEvent({ signal: 'go' }); return 1";
  const [once, twice] = [
    await submitted(owner, await owner.channel(), body),
    await submitted(owner, await owner.channel(), body),
  ];
  const seen = [];
  const { exchange } = Guest.prototype;
  for (const [script, deaths] of [
    [once, 1],
    [twice, 2],
  ]) {
    await script.waits();
    await runInDurableObject(runnerStub(script.run_id), (_instance, { storage: { kv } }) => {
      kv.put('unfinished slices', deaths);
      spyOn(Guest.prototype, 'exchange', function (message) {
        seen.push(kv.get('unfinished slices'));
        return exchange.call(this, message);
      });
    });
    await script.signal('go');
    await script.ended();
  }
  expect([await once.result(), seen]).toEqual([1, [2]]);
  expect((await twice.read()).error_message).toContain('the platform stopped it twice');
});

test('more parents than the pool has slots all finish, since one that waits leaves its slot to the children', async () => {
  const channel = await owner.channel();
  const body = `return ctx.delegate({ script: 'export default (_, ctx) => ctx.now().then(() => 1)' })`;
  const scripts = await Promise.all(Array.from({ length: 40 }, () => submitted(owner, channel, body)));
  for (const script of scripts) expect(await script.result()).toBe(1);
});

test(`${WAITING_RUNS} waiting runs hold no slot and can all be evicted, and each finishes after one signal`, {
  timeout: 60_000 + WAITING_RUNS * 400,
}, async () => {
  const [channel, ids] = [await owner.channel(), []];
  const statuses = async () =>
    Object.fromEntries(
      await env.DB.prepare('SELECT status, count(*) FROM runs WHERE channel_id = ? GROUP BY status')
        .bind(channel.id)
        .raw(),
    );
  while (ids.length < WAITING_RUNS)
    ids.push((await submitted(owner, channel, "return ctx.waitForEvent({ signal: 'go' })")).run_id);
  await expect.poll(statuses).toEqual({ waiting: WAITING_RUNS });

  for (const id of ids) {
    await expect.poll(async () => (await stateOf(id)).alarm).toBeGreaterThan(Date.now() + 29 * 86_400_000);
    await evictDurableObject(runnerStub(id));
  }
  for (const run_id of ids) await following(owner, { run_id }).signal('go');

  await expect.poll(statuses).toEqual({ succeeded: WAITING_RUNS });
});
