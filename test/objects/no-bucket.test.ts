import { createExecutionContext } from 'cloudflare:test';
import { env } from 'cloudflare:workers';
import { expect, test } from 'vitest';
import worker from '../../workers/index.ts';
import { owner } from '../support/workerd.ts';

const HASH = 'a'.repeat(64);

test.each([
  ['PUT', '/upload', 'Hello'],
  ['GET', `/media/${HASH}`],
  ['DELETE', `/media/${HASH}`],
  ['POST', '/api/files', '{"name":"a.txt","content":"Hello"}'],
  ['GET', `/api/files/${HASH}`],
  ['DELETE', `/api/files/${HASH}`],
])('without R2, %s %s says what the operator can do', async (method, path, body) => {
  const { token } = await owner.mint({ person: true });
  const headers = { Authorization: `Bearer ${token}`, 'Content-Length': `${body?.length ?? 0}` };
  const request = new Request(`http://relay.test${path}`, { method, headers, body });
  const response = await worker.fetch(request, { ...env, FILES: undefined }, createExecutionContext());
  expect([response.status, await response.json()]).toEqual([
    501,
    { code: 'files_disabled', error: expect.stringContaining('R2'), hint: expect.stringContaining('--env files') },
  ]);
});
