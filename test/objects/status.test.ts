import { createMessageBatch } from 'cloudflare:test';
import { env } from 'cloudflare:workers';
import { expect, onTestFinished, test, vi } from 'vitest';
import worker, { Channel } from '../../workers/index.ts';
import { breakMethod, owner } from '../support/workerd.ts';

const status = (input) => owner.call('get_status', input);

test('the status follows an ask from the backlog to its failure, in a channel that the admin cannot read', async () => {
  const person = await owner.mint({ person: true });
  await expect(person.call('get_status')).rejects.toThrow(/missing_scope/);
  expect(await status()).toMatchObject({ queued_runs: 0, oldest_queued_at: null, failed_runs: 0, pending_effects: 0 });

  const [agent, channel] = [await person.mint(), await person.channel({ visibility: 'private' })];
  await person.call('add_channel_member', { channel_id: channel.id, pubkey: agent.pubkey });
  await person.post(channel, 'Hello', { mentions: [agent.pubkey] });
  await expect.poll(() => status()).toMatchObject({ queued_runs: 1 });
  const [{ created_at }] = (await person.call('list_runs')).runs;
  expect(await status()).toMatchObject({ oldest_queued_at: created_at });

  const { lease } = await (await agent.harness()).offer();
  breakMethod(Channel, 'endAsks');
  await agent.call('report_turn', { result: 'failed', reason: 'out of tea' }, { binding: { lease } });
  expect(await status()).toMatchObject({ queued_runs: 0, failed_runs: 1, pending_effects: 1 });

  await env.DB.exec('UPDATE runs SET completed_at = completed_at - 2 * 86400');
  expect([await status(), await status({ days: 3 })]).toMatchObject([{ failed_runs: 0 }, { failed_runs: 1 }]);
});

test('a dead letter counts once, however often it comes, and a living one not at all', async () => {
  const receive = (queue, id) =>
    worker.queue(createMessageBatch(queue, [{ id, timestamp: 0, attempts: 1, body: { effectIds: [] } }]), env);
  await receive('sprout-runs', 'living');
  for (const id of ['one', 'one', 'two']) await receive('sprout-runs-dead', id);
  expect(await status()).toMatchObject({ dead_letters: 2 });

  const later = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 31 * 86_400_000);
  onTestFinished(() => later.mockRestore());
  await receive('sprout-runs-dead', 'three');
  expect((await env.DB.prepare('SELECT id FROM dead_letters').all()).results).toEqual([{ id: 'three' }]);
});
