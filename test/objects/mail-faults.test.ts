import { createScheduledController, evictDurableObject, runInDurableObject } from 'cloudflare:test';
import { env } from 'cloudflare:workers';
import { expect, onTestFinished, test, vi } from 'vitest';
import { LIMITS } from '../../protocol/limits.ts';
import worker, { Agent, Channel } from '../../workers/index.ts';
import { agentStub, breakMethod, owner, ringAlarm, skipDeadlines } from '../support/workerd.ts';

const pair = async () => [await owner.mint(), await owner.mint()];
const itemsOf = async (agent) => (await agent.call('check_inbox')).items.map(({ kind, body }) => `${kind} ${body}`);
const task = (to, more) => ({ to: to.name, kind: 'task', body: 'Do X', ...more });
const sweep = () => worker.scheduled(createScheduledController(), env);

test('PEER-02: presence is fresh for a time, and then an agent that has gone silent is offline', async () => {
  const [attached, polling] = await pair();
  const online = () =>
    Promise.all([attached, polling].map(async (agent) => (await agentStub(agent).presence()).isOnline));
  await attached.harness();
  expect(await online()).toEqual([true, false]);
  await polling.call('check_inbox');
  const receipt = await owner.post(await owner.channel(), 'Hello', { mentions: [polling.pubkey] });
  await expect.poll(() => itemsOf(polling)).toHaveLength(1);
  expect([await online(), await owner.replies(receipt)]).toEqual([[true, true], []]);

  const later = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + (LIMITS.presenceSeconds + 1) * 1000);
  onTestFinished(() => later.mockRestore());
  await ringAlarm(polling);
  expect(await online()).toEqual([false, false]);

  later.mockRestore();
  expect(await owner.replies(receipt)).toMatchObject([{ content: expect.stringContaining('is offline') }]);
});

test('a task that D1 has and its channel has not is posted by the alarm, once', async () => {
  const [lead, helper] = await pair();
  const mend = breakMethod(Channel, 'publish');
  const send = () => lead.client.call('send_agent_message', task(helper, { idempotency_key: 'k' }), { patienceMs: 0 });
  expect((await send()).refused).toBe('unavailable');
  mend();

  await expect.poll(() => itemsOf(helper)).toEqual(['task Do X']);

  const { task_id } = await send();
  expect((await lead.call('list_tasks', { agent: lead.name })).tasks).toMatchObject([{ id: task_id }]);
  expect(await itemsOf(helper)).toHaveLength(1);
});

test('a result that could not be handed over is brought through the Queue, once', async () => {
  const [lead, helper] = await pair();
  const { task_id, channel_id, message_id } = await lead.call('send_agent_message', task(helper));
  const mend = breakMethod(Agent, 'deliver');
  await helper.call('complete_task', { task_id, result: '42' });
  expect(await itemsOf(lead)).toEqual([]);
  mend();

  await expect.poll(() => itemsOf(lead)).toHaveLength(1);
  await sweep();

  expect(await itemsOf(lead)).toEqual(['done 42']);
  expect(await owner.replies({ channel_id, event_id: message_id })).toMatchObject([{ content: '42' }]);
});

test('an expiry whose Queue message is lost is told by the sweep', async () => {
  const [lead, helper] = await pair();
  await lead.call('send_agent_message', task(helper));
  const lost = vi.spyOn(Object.getPrototypeOf(env.RUNS), 'send').mockResolvedValue();
  onTestFinished(() => lost.mockRestore());
  await skipDeadlines(lead);
  expect([lost.mock.calls.length, await itemsOf(lead)]).toEqual([1, []]);

  await sweep();

  expect([await itemsOf(lead), await itemsOf(helper)]).toEqual(Array(2).fill([expect.stringMatching(/^expired/)]));
});

test('a task that is cancelled before its wake arrives is never put to its assignee', async () => {
  const [lead, helper] = await pair();
  const mend = breakMethod(Agent, 'deliver');
  const { task_id, channel_id } = await lead.call('send_agent_message', task(helper));
  await lead.call('cancel_task', { task_id });
  mend();

  const pendingWakes = () =>
    runInDurableObject(env.CHANNEL.getByName(channel_id), (_instance, { storage }) =>
      storage.sql.exec('SELECT seq FROM wakes').toArray(),
    );
  await expect.poll(pendingWakes).toEqual([]);

  expect(await itemsOf(helper)).toEqual([expect.stringMatching(/^cancelled/)]);
});

test('a task in a channel that is deleted ends, and its requester is told', async () => {
  const [[lead, helper], channel] = [await pair(), await owner.channel()];
  await lead.call('send_agent_message', task(helper, { channel_id: channel.id }));
  await owner.call('delete_channel', { channel_id: channel.id });
  expect(await itemsOf(helper)).toEqual([]);
  await expect.poll(() => itemsOf(lead)).toEqual([expect.stringMatching(/^cancelled/)]);
});

/** Boxed, since the call has not returned. */
async function waitingForMail(agent) {
  const waiting = agent.client.call('check_inbox', { wait_seconds: 50 });
  await expect
    .poll(() => runInDurableObject(agentStub(agent), (_instance, state) => state.getWebSockets().length))
    .toBe(1);
  return { waiting };
}

test('a call that waits for mail lets the agent hibernate, and still gets it', async () => {
  const [lead, helper] = await pair();
  const { waiting } = await waitingForMail(helper);
  await evictDurableObject(agentStub(helper));
  await lead.call('send_agent_message', task(helper));
  expect((await waiting).items).toMatchObject([{ body: 'Do X' }]);
});

test('a call that waits for mail is refused when its token is revoked', async () => {
  const agent = await owner.mint();
  const { waiting } = await waitingForMail(agent);
  await owner.call('revoke_token', { token_id: agent.token_id });
  expect((await waiting).refused).toBe('unauthenticated');
});
