import {
  createExecutionContext,
  createMessageBatch,
  createScheduledController,
  evictDurableObject,
  getQueueResult,
  runDurableObjectAlarm,
  runInDurableObject,
} from 'cloudflare:test';
import { env } from 'cloudflare:workers';
import { expect, onTestFinished, test, vi } from 'vitest';
import worker, { Agent, Channel, Workspace } from '../../workers/index.ts';
import { message } from '../support/nostr-socket.ts';
import { breakMethod, channelStub, owner, rowsOf } from '../support/workerd.ts';

/** Commits a mention whose Queue message is lost, and whose caller dies before it can dispatch inline. */
async function orphanedMention() {
  const [agent, channel] = [await owner.mint(), await owner.channel()];
  const event = message(owner.key, channel.id, 'Hello', ['p', agent.pubkey]);
  const lost = vi.spyOn(Object.getPrototypeOf(env.RUNS), 'sendBatch').mockResolvedValue();
  onTestFinished(() => lost.mockRestore());
  const { receipts } = await channelStub(channel).publish([
    { event, log: channel.id, writer: { pubkey: owner.pubkey, type: 'person' } },
  ]);
  const [receipt] = receipts;
  expect(lost.mock.calls).toEqual([[[{ body: { channelId: channel.id, seq: receipt.seq } }]]]);
  lost.mockRestore();
  return { agent, channel, receipt, runs: async () => (await owner.call('list_runs', { agent: agent.pubkey })).runs };
}

async function consume(queue, { channel_id, seq }, copies = 1) {
  const messages = Array.from({ length: copies }, (_, n) => ({
    id: `${n}`,
    timestamp: 0,
    attempts: 1,
    body: { channelId: channel_id, seq },
  }));
  const batch = createMessageBatch(queue, messages);
  await worker.queue(batch, env);
  return getQueueResult(batch, createExecutionContext());
}

const sweep = () => worker.scheduled(createScheduledController(), env);
const pendingEffects = async () => (await env.DB.prepare('SELECT id FROM effects').all()).results;

test('a mention whose Queue message was lost is queued again by the alarm, and answered', async () => {
  const { agent, channel, receipt, runs } = await orphanedMention();
  const harness = await agent.harness();
  await evictDurableObject(channelStub(channel));
  expect(await runs()).toEqual([]);

  // No test rings this alarm: the one that the commit armed has to.
  const { lease } = await harness.offer();
  const answer = { channel_id: channel.id, parent_event_id: receipt.event_id, content: 'four' };
  await agent.call('send_reply', answer, { binding: { lease, answers: true } });

  expect(await owner.replies(receipt)).toMatchObject([{ pubkey: agent.pubkey, content: 'four' }]);
  expect(await runs()).toMatchObject([{ status: 'succeeded' }]);
  await expect.poll(() => rowsOf(channelStub(channel), 'SELECT * FROM wakes')).toEqual([]);
});

test('a wake does not inherit a long backoff from a busy time in which others were pending', async () => {
  const { channel } = await orphanedMention();
  breakMethod(Agent, 'deliver');
  const secondsToNextTry = async () => {
    await runDurableObjectAlarm(channelStub(channel));
    return (
      ((await runInDurableObject(channelStub(channel), (_instance, { storage }) => storage.getAlarm())) - Date.now()) /
      1000
    );
  };
  for (let n = 0; n < 8; n++) {
    await owner.post(channel, 'Meanwhile');
    expect(await secondsToNextTry()).toBeLessThanOrEqual(5);
  }

  for (let n = 0; n < 4; n++) await secondsToNextTry();
  expect(await secondsToNextTry()).toBeGreaterThan(60);
});

test('repeated and concurrent Queue messages make one run', async () => {
  const { receipt, runs } = await orphanedMention();
  const results = await Promise.all([consume('sprout-runs', receipt, 2), consume('sprout-runs', receipt)]);
  expect(results.map(({ explicitAcks }) => explicitAcks.length)).toEqual([2, 1]);
  expect(await runs()).toMatchObject([{ status: 'queued', ask_event_id: receipt.event_id }]);
});

test('a wake that cannot be handed over is retried, and as a dead letter becomes a visibly failed run', async () => {
  const { channel, receipt, runs } = await orphanedMention();
  breakMethod(Agent, 'deliver');
  expect((await consume('sprout-runs', receipt)).retryMessages).toHaveLength(1);

  await consume('sprout-runs-dead', receipt, 2);

  expect(await runs()).toMatchObject([{ status: 'failed', error_message: expect.stringContaining('could not hand') }]);
  expect(await owner.replies(receipt)).toMatchObject([{ kind: 40099, ending: { outcome: 'failed' } }]);
  expect(await rowsOf(channelStub(channel), 'SELECT * FROM wakes')).toEqual([]);
});

test('an ending that could not be posted stays pending, and the cron sweep posts it once', async () => {
  const { agent, channel, receipt } = await orphanedMention();
  const harness = await agent.harness();
  await runDurableObjectAlarm(channelStub(channel));
  const { lease } = await harness.offer();
  const mend = breakMethod(Channel, 'endAsks');
  await agent.call('report_turn', { result: 'failed', reason: 'out of tea' }, { binding: { lease } });
  await sweep();
  expect([await owner.replies(receipt), await pendingEffects()]).toEqual([[], [{ id: lease.run_id }]]);
  mend();

  await Promise.all([sweep(), sweep()]);

  expect(await owner.replies(receipt)).toMatchObject([{ content: expect.stringContaining('out of tea') }]);
  expect(await pendingEffects()).toEqual([]);
});

test('a revocation that the workspace could not log does not succeed, and the sweep finishes it', async () => {
  const person = await owner.mint({ person: true });
  const socket = await person.nostr();
  const mend = breakMethod(Workspace, 'logRevocation');
  expect((await owner.client.call('revoke_token', { token_id: person.token_id })).refused).toBe('unavailable');
  expect((await person.client.call('whoami', {})).refused).toBe('unauthenticated');
  mend();

  await sweep();

  expect(await socket.closed).toBe(4003);
});

test('a decision that the Queue brings late does not decide a request that was made after it', async () => {
  const { agent, channel, receipt } = await orphanedMention();
  const harness = await agent.harness();
  await consume('sprout-runs', receipt);
  const { lease } = await harness.offer();
  const mend = breakMethod(Agent, 'deliver');
  const late = await owner.post(channel, '!allow', { parent_event_id: receipt.event_id, mentions: [agent.pubkey] });
  harness.send({ type: 'permission', lease, number: 1, tool: { name: 'shell' }, seconds: 600 });
  await harness.synced();
  mend();

  await consume('sprout-runs', late);

  const lines = (await owner.replies(receipt)).map(({ content }) => content);
  expect(lines).toContainEqual(expect.stringContaining('is not waiting for permission'));
  expect((await owner.call('get_run', { run_id: lease.run_id })).status).toBe('waiting');
});
