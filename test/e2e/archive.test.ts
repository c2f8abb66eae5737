import { statSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Chatter } from '../../bench/support/chatter.ts';
import { fillWorkspace, UNIT } from '../../bench/support/fill.ts';
import { Member } from '../../bench/support/member.ts';
import { CATALOGUE } from '../../operations/catalogue.ts';
import { exported, imported, opened } from '../support/archives.ts';
import { answersAt, hashOfDownload, lastingReads } from '../support/every-read.ts';
import { callerAt, furnish } from '../support/furnished.ts';
import { startRelay } from '../support/relay.ts';

const MESSAGES = Number(process.env.ARCHIVE_MESSAGES || 1000);
// Presence is not stored, and the status counts stored bytes. The last two need a lease, and read what the owner's tools read.
const LEFT_OUT = ['get_presence', 'get_status', 'list_memory', 'read_memory'];

async function everyRead(url, furnished, { roles: { reader, guest }, busiestChannel, thread }) {
  const { owner, lead, helper, runs, work, workflow_id } = furnished;
  const [listed] = Object.values(await answersAt(url, [[reader, 'list_channels']]));
  const channels = listed.flatMap((page) => page.channels);
  const [item] = (await callerAt(url, helper)('check_inbox')).items;
  const chatter = new Chatter();
  const words = Array.from({ length: 5 }, () => chatter.word());
  return [
    ...lastingReads(furnished),
    ...[...channels.map(({ id }) => id), work].map((id) => [
      reader,
      'get_channel_history',
      { channel_id: id, limit: 500 },
    ]),
    ...[owner, reader, guest].flatMap((each) => [
      [each, 'list_channels'],
      [each, 'list_runs'],
      [each, 'list_tasks'],
      [each, 'get_feed', { limit: 200 }],
      [each, 'get_feed_mentions', { limit: 200 }],
      ...words.map((q) => [each, 'search', { q, limit: 100 }, 15]),
    ]),
    ...['get_feed_actions', 'get_usage', 'list_tokens', 'list_invites', 'list_audit']
      .concat('list_agents')
      .map((name) => [owner, name]),
    ...Object.values(runs).map((run_id) => [owner, 'get_run', { run_id }]),
    [reader, 'get_thread', { channel_id: busiestChannel, event_id: thread }],
    [owner, 'list_channel_workflows', { channel_id: work }],
    [owner, 'get_workflow_runs', { workflow_id }],
    [lead, 'list_tasks'],
    [helper, 'check_inbox', { all: true }],
    [helper, 'read_inbox_item', { id: item.id }],
  ];
}

async function timed(what, work) {
  const start = performance.now();
  const result = await work();
  console.log(`${what}: ${((performance.now() - start) / 1000).toFixed(1)} s`);
  return result;
}

test(`a workspace of ${MESSAGES} messages reads the same after an export and an import, and its work can be finished`, {
  timeout: 180_000 + 10 * MESSAGES,
}, async () => {
  const source = await startRelay();
  const filled = await fillWorkspace(new Member(source.url, source.owner), Math.ceil(MESSAGES / UNIT.messages));
  const furnished = await furnish(source.url, source.owner, 3_000_000);
  const reads = await everyRead(source.url, furnished, filled);
  const unread = CATALOGUE.filter(
    ({ name, route }) => route.method === 'GET' && !reads.some((read) => read[1] === name),
  );
  expect(unread.map(({ name }) => name)).toEqual(LEFT_OUT);

  const archive = await timed('export', () => exported(source));
  console.log(`${archive.events} events, ${statSync(archive.path).size} bytes, held for ${archive.held_ms} ms`);
  expect(archive.events).toBeGreaterThan(MESSAGES);
  expect(statSync(archive.path).mode & 0o777).toBe(0o600);
  const before = await answersAt(source.url, reads);
  await source.process.stop();
  const { url } = await opened(await timed('import', () => imported(archive.path)));
  const after = await answersAt(url, reads);
  for (const question of Object.keys(before)) expect(after[question], question).toEqual(before[question]);

  const { files, runs, approval_token, task_id, general } = furnished;
  const [owner, lead, helper, gone] = ['owner', 'lead', 'helper', 'gone'].map((who) => callerAt(url, furnished[who]));
  for (const sha256 of files) expect(await hashOfDownload(url, furnished.owner, sha256)).toBe(sha256);
  await expect(gone('whoami')).rejects.toThrow(/revoked/);

  await owner('grant_approval', { approval_token });
  await owner('signal_run', { run_id: runs.script, signal: 'go', payload: { word: 'gone on' } });
  await helper('complete_task', { task_id, result: 'Forty' });
  await expect.poll(() => owner('get_run', { run_id: runs.approval })).toMatchObject({ status: 'succeeded' });
  await expect.poll(() => owner('get_run', { run_id: runs.script })).toMatchObject({ result: '"gone on"' });
  await expect.poll(async () => (await lead('check_inbox')).items).toMatchObject([{ task_id, body: 'Forty' }]);

  const [last] = (await owner('get_channel_history', { channel_id: general, limit: 1 })).messages;
  const next = await owner('send_message', { channel_id: general, content: 'Zeppelin' });
  expect(next.seq).toBeGreaterThan(last.seq);
  expect((await owner('search', { q: 'zeppelin' })).hits).toMatchObject([{ event_id: next.event_id }]);
});
