import { createExecutionContext } from 'cloudflare:test';
import { env } from 'cloudflare:workers';
import { expect, onTestFinished, test, vi } from 'vitest';
import { LIMITS } from '../../protocol/limits.ts';
import worker from '../../workers/index.ts';
import { owner } from '../support/workerd.ts';

const bare = { ...env, FILES: undefined };

/** Until the test ends or calls what this gives. */
function takeBucketAway() {
  const routed = vi
    .spyOn(globalThis, 'fetch')
    .mockImplementation((...request) => worker.fetch(new Request(...request), bare, createExecutionContext()));
  onTestFinished(() => routed.mockRestore());
  return () => routed.mockRestore();
}

const request = ({ token }, method, path, body, more) =>
  fetch(`http://relay.test${path}`, {
    method,
    body,
    headers: { Authorization: `Bearer ${token}`, 'Content-Length': `${body?.length ?? 0}`, ...more },
  });

const REFUSED = {
  code: 'files_disabled',
  error: expect.stringContaining('R2'),
  hint: expect.stringContaining('--env files'),
};

test('without R2, an artifact of 1 MiB reaches the requester, and still opens once there is a bucket', async () => {
  const [lead, helper] = [await owner.mint(), await owner.mint()];
  const giveBucket = takeBucketAway();
  const bytes = Uint8Array.from({ length: LIMITS.smallFileBytes }, (_, n) => n % 251);
  const { task_id } = await lead.call('send_agent_message', { to: helper.name, kind: 'task', body: 'Draw' });
  const { sha256 } = await (await request(helper, 'PUT', '/upload', bytes)).json();
  await helper.call('complete_task', { task_id, result: 'Drawn', artifacts: [sha256] });

  const part = await request(lead, 'GET', `/media/${sha256}`, undefined, { Range: 'bytes=250-252' });
  expect([...(await part.bytes())]).toEqual([250, 0, 1]);
  giveBucket();
  expect((await (await request(lead, 'GET', `/media/${sha256}`)).bytes()).toHex()).toBe(bytes.toHex());

  await helper.call('delete_attachment', { sha256 });
  expect(await env.DB.prepare('SELECT count(*) AS n FROM small_files').first('n')).toBe(0);
});

test('without R2, a larger file and one that is in the bucket are refused with what the operator can do', async () => {
  const person = await owner.mint({ person: true });
  const { sha256 } = await person.call('upload_attachment', { name: 'a.txt', content: 'Hello' });
  takeBucketAway();
  for (const call of [
    ['PUT', '/upload', new Uint8Array(LIMITS.smallFileBytes + 1)],
    ...['GET', 'DELETE'].flatMap((method) =>
      [`/media/${sha256}`, `/api/files/${sha256}`].map((path) => [method, path]),
    ),
  ]) {
    const response = await request(person, ...call);
    expect([response.status, await response.json()]).toEqual([501, REFUSED]);
  }
});
