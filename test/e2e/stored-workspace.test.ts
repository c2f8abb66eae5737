import { execFileSync } from 'node:child_process';
import { globSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { opened } from '../support/archives.ts';
import { answersAt, hashOfDownload, lastingReads } from '../support/every-read.ts';
import { callerAt } from '../support/furnished.ts';
import { runProgram, scratchFolder } from '../support/processes.ts';

const FOLDERS = globSync('test/stored/*/expected.json').map(dirname);

test('there is a stored workspace', () => expect(FOLDERS).not.toEqual([]));

describe.each(FOLDERS)('%s', (folder) => {
  const { passphrase, furnished, answers } = JSON.parse(readFileSync(join(folder, 'expected.json'), 'utf8'));

  async function expectWhole(stateDir) {
    const { url } = await opened(stateDir);
    const { files, runs, task_id, approval_token, general } = furnished;
    const [owner, helper] = [callerAt(url, furnished.owner), callerAt(url, furnished.helper)];
    // A later version may add fields.
    expect(await answersAt(url, lastingReads(furnished))).toMatchObject(answers);
    for (const sha256 of files) expect(await hashOfDownload(url, furnished.owner, sha256)).toBe(sha256);
    await owner('send_message', { channel_id: general, content: 'Zeppelin' });
    expect((await owner('search', { q: 'zeppelin' })).hits).toHaveLength(1);

    // What waited is finished, or else its deadline has passed since it was stored. Only its own object can say either.
    await Promise.allSettled([
      owner('grant_approval', { approval_token }),
      owner('signal_run', { run_id: runs.script, signal: 'go', payload: { word: 'gone on' } }),
      helper('complete_task', { task_id, result: 'Forty' }),
    ]);
    for (const run_id of [runs.approval, runs.script])
      await expect.poll(async () => (await owner('get_run', { run_id })).completed_at).not.toBeNull();
    await expect
      .poll(async () => (await callerAt(url, furnished.lead)('check_inbox')).items)
      .toMatchObject([{ task_id }]);
  }

  test('opens whole from its state folder', async () => {
    const stateDir = scratchFolder();
    execFileSync('tar', ['-xzf', join(folder, 'state.tar.gz'), '-C', stateDir]);
    await expectWhole(stateDir);
  });

  test('opens whole from its archive', async () => {
    const stateDir = scratchFolder();
    const args = ['import', resolve(folder, 'workspace.age'), '--state', stateDir];
    const { code, stderr } = await runProgram('sprout', args, { input: passphrase, env: { TMPDIR: scratchFolder() } });
    expect(code, stderr).toBe(0);
    await expectWhole(stateDir);
  });
});
