import { createScheduledController, runInDurableObject } from 'cloudflare:test';
import { env } from 'cloudflare:workers';
import { describe, expect, test } from 'vitest';
import { Journal } from '../../durable-objects/runner/journal.ts';
import { LIMITS } from '../../protocol/limits.ts';
import worker from '../../workers/index.ts';
import { kill, ring, runnerStub, serveWeb, spyOn, stateOf } from '../support/runners.ts';
import { owner } from '../support/workerd.ts';

const yamlOf = (trigger, steps) =>
  JSON.stringify({ name: 'test', trigger, steps: steps.map((step, n) => ({ id: `s${n}`, ...step })) });
const save = (channel, trigger, steps) =>
  owner.call('create_workflow', { channel_id: channel.id, yaml_definition: yamlOf(trigger, steps) });
const statusesOf = async ({ id }) =>
  Object.fromEntries(
    await env.DB.prepare('SELECT status, count(*) AS n FROM runs WHERE workflow_id = ? GROUP BY status').bind(id).raw(),
  );

describe('a workflow that uses every effect', () => {
  const stepsWith = (agent) => [
    { action: 'send_message', text: 'Said' },
    { action: 'send_dm', to: agent.name, text: 'Told' },
    { action: 'add_reaction', emoji: '🌱' },
    { action: 'set_channel_topic', topic: 'Set' },
    { action: 'call_webhook', url: 'https://example.com/' },
    { action: 'delay', duration: 0 },
    { action: 'request_approval', from: 'any', message: 'May I?' },
    { action: 'ask_agent', agent: agent.name, prompt: 'Asked' },
    { action: 'send_message', text: 'Heard {{steps.s7.output.text}}' },
  ];
  // A step's effect lies between the journal's two entries for it, so this is before and after each.
  const moments = stepsWith({}).flatMap(({ action }, n) =>
    ['prepared', 'outcome'].map((entry) => [action, entry, `s${n}`]),
  );

  test.each(moments.filter(([action, entry]) => action !== 'call_webhook' || entry === 'outcome'))(
    'has each once if its Runner is killed in %s, at the entry %s',
    async (_action, entry, stepId) => {
      const [agent, channel, keys] = [await owner.mint(), await owner.channel(), []];
      const workflow = await save(channel, { on: 'message_posted', filter: 'trigger_text == "Go"' }, stepsWith(agent));
      serveWeb((request) => keys.push(request.headers.get('Idempotency-Key')) && new Response('ok'));
      const { add } = Journal.prototype;
      let isDead = false;
      const dying = spyOn(Journal.prototype, 'add', function (key, more) {
        if (key !== stepId || !(entry in more)) return add.call(this, key, more);
        if (entry === 'prepared') add.call(this, key, more);
        dying.mockRestore();
        isDead = true;
        throw new Error('broken by the test');
      });
      spyOn(console, 'error', () => {});
      const runId = async () => (await owner.call('get_workflow_runs', { workflow_id: workflow.id })).runs[0].id;
      const revived = expect
        .poll(() => isDead)
        .toBe(true)
        .then(async () => {
          const id = await runId();
          await kill(id);
          await ring(id);
        });
      const receipt = await owner.post(channel, 'Go');

      const approval = async () => (await owner.replies(receipt))[0]?.approval_token;
      await expect.poll(approval).toBeDefined();
      // The run can get this far by its own retry, and the kill must not land on the grant's call.
      if (isDead) await revived;
      await owner.call('grant_approval', { approval_token: await approval() });
      const asked = async () => (await agent.call('check_inbox')).items.find(({ body }) => body === 'Asked');
      await expect.poll(asked).toBeDefined();
      await agent.call('reply_inbox_item', { id: (await asked()).id, body: 'Answered' });
      await revived;

      await expect.poll(() => statusesOf(workflow)).toEqual({ succeeded: 1 });
      const events = (await agent.bridge('/query', [{ '#h': [channel.id], kinds: [7, 9, 9002] }])).body;
      expect(events.map(({ kind, content }) => (kind === 9002 ? 'topic' : content)).sort()).toEqual([
        'Answered',
        'Asked',
        'Go',
        'Heard Answered',
        'Said',
        'topic',
        '🌱',
      ]);
      expect((await agent.call('check_inbox', { all: true })).items.map(({ body }) => body)).toEqual(['Told', 'Asked']);
      expect([(await owner.replies(receipt)).length, new Set(keys).size]).toEqual([1, 1]);
      await expect.poll(async () => stateOf(await runId())).toEqual({ alarm: null, keys: 0 });
    },
  );
});

test('field case 10: a schedule has one run for each due time, is kept by an update, and ends with its workflow', async () => {
  const [channel, trigger] = [await owner.channel(), { on: 'schedule', interval: '1m' }];
  const workflow = await save(channel, trigger, [{ action: 'send_message', text: 'Tick' }]);
  const clock = `clock:${workflow.id}`;
  const { alarm: first } = await stateOf(clock);
  expect((first - Date.now()) / 1000).toBeCloseTo(60, -1);
  /** Puts the clock back, as if the relay had been down, and rings it twice. */
  async function pass(minutes) {
    await runInDurableObject(runnerStub(clock), (_instance, { storage: { kv } }) => {
      if (kv.get('clock')) kv.put('clock', { ...kv.get('clock'), dueAt: first - minutes * 60_000 });
    });
    await Promise.all([ring(clock), ring(clock), worker.scheduled(createScheduledController(), env)]);
  }

  await pass(3);
  await expect.poll(() => statusesOf(workflow)).toEqual({ succeeded: 3 });
  await owner.call('update_workflow', {
    workflow_id: workflow.id,
    yaml_definition: yamlOf(trigger, [{ action: 'delay', duration: 0 }]),
  });
  expect([
    (await stateOf(clock)).alarm,
    (await owner.call('list_workflows', { channel_id: channel.id })).workflows.length,
  ]).toEqual([first, 1]);
  await pass(600);
  await expect.poll(() => statusesOf(workflow)).toEqual({ succeeded: 60 });

  await owner.call('delete_workflow', { workflow_id: workflow.id });
  await pass(3);
  expect([await stateOf(clock), (await owner.call('list_workflows', { channel_id: channel.id })).workflows]).toEqual([
    { alarm: null, keys: 0 },
    [],
  ]);
});

test('a run that is cancelled in the middle of a step begins no other', async () => {
  let [calls, isOpen] = [0, false];
  serveWeb(async () => {
    calls++;
    while (!isOpen) await scheduler.wait(20);
    return new Response('ok');
  });
  const call = { action: 'call_webhook', url: 'https://example.com/', timeout_secs: 60 };
  const workflow = await save(await owner.channel(), { on: 'manual' }, [call, call]);
  const { run_id } = await owner.call('trigger_workflow', { workflow_id: workflow.id });
  await expect.poll(() => calls).toBe(1);

  const cancelled = owner.call('cancel_run', { run_id });
  await expect
    .poll(() => runInDurableObject(runnerStub(run_id), (_instance, { storage }) => storage.kv.get('run').cancelled))
    .toBeDefined();
  isOpen = true;

  expect([(await cancelled).status, calls]).toEqual(['cancelled', 1]);
});

test('the pool runs 32 at once, and the rest wait their turn without an alarm', async () => {
  let [calls, isOpen] = [0, false];
  serveWeb(async () => {
    calls++;
    while (!isOpen) await scheduler.wait(20);
    return new Response('ok');
  });
  const workflow = await save(await owner.channel(), { on: 'manual' }, [
    { action: 'call_webhook', url: 'https://example.com/', timeout_secs: 60 },
  ]);
  const started = [];
  for (let n = 0; n < 50; n++) started.push(await owner.call('trigger_workflow', { workflow_id: workflow.id }));

  await expect.poll(async () => (await stateOf(started.at(-1).run_id)).alarm).toBeNull();
  expect([calls, await statusesOf(workflow)]).toEqual([LIMITS.runningWorkflows, { running: 32, queued: 18 }]);
  isOpen = true;

  await expect.poll(() => statusesOf(workflow)).toEqual({ succeeded: 50 });
  expect(calls).toBe(50);
});
