import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { SproutClient } from '../../client/client.ts';
import { newKeyPair } from '../../protocol/keys.ts';

const MESSAGE = { channel_id: crypto.randomUUID(), content: 'The reply' };

beforeEach(() => vi.useFakeTimers({ now: new Date('2030-01-01T00:00:00Z') }));
afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllGlobals();
});

/** Sends a message to a relay that answers 429 for that long, and gives the time and body of each attempt. */
async function sendWhileLimited(limitedMs, hint, options) {
  const [began, attempts] = [Date.now(), []];
  vi.stubGlobal('fetch', async (_url, { body }) => {
    attempts.push({ at: Date.now() - began, body });
    if (Date.now() - began >= limitedMs) return Response.json({ event_id: 'kept' });
    return new Response('Slow down', { status: 429, headers: hint ? { 'Retry-After': hint } : {} });
  });
  const client = new SproutClient({ url: 'http://relay.test', credential: { key: newKeyPair() } });
  let outcome;
  void client.call('send_message', MESSAGE, options).then((result) => (outcome = result));
  // Reading a body takes real turns of the event loop, so time passes only while the client waits for it.
  while (!outcome) await (vi.getTimerCount() > 0 ? vi.advanceTimersToNextTimerAsync() : vi.advanceTimersByTimeAsync(0));
  return { outcome, attempts, gaps: attempts.slice(1).map(({ at }, before) => at - attempts[before].at) };
}

test('through 30 seconds of 429, attempts slow down and the same signed message lands', async () => {
  const { outcome, attempts, gaps } = await sendWhileLimited(30_000);
  expect(outcome).toEqual({ event_id: 'kept' });
  expect(new Set(attempts.map(({ body }) => body)).size).toBe(1);
  expect(attempts.length).toBeLessThanOrEqual(11);
  expect(gaps.slice(0, 7)).toEqual(gaps.slice(0, 7).toSorted((one, other) => one - other));
  expect(gaps.at(-1)).toBeGreaterThanOrEqual(7500);
});

test('two callers do not come back in step', async () => {
  expect((await sendWhileLimited(30_000, '1')).gaps).not.toEqual((await sendWhileLimited(30_000, '1')).gaps);
});

test.each([
  ['seconds', '20', 20_000],
  ['a date', 'Tue, 01 Jan 2030 00:00:30 GMT', 30_000],
])('a hint in %s is waited out', async (_form, hint, leastMs) => {
  const { outcome, gaps } = await sendWhileLimited(30_000, hint);
  expect(outcome).toEqual({ event_id: 'kept' });
  expect(Math.min(...gaps)).toBeGreaterThanOrEqual(leastMs);
});

test('a hint beyond its patience is handed to the caller at once', async () => {
  const { outcome, attempts } = await sendWhileLimited(Infinity, '600');
  expect([outcome, attempts.length]).toMatchObject([{ refused: 'rate_limited', retryAfter: 600 }, 1]);
});
