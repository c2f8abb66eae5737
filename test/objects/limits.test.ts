import { expect, test } from 'vitest';
import { SCOPES } from '../../protocol/identity.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { DEEPEST_NESTING } from '../../protocol/nesting.ts';
import { Channel } from '../../workers/index.ts';
import { INPUT_TRIALS, ROUGH_TRIALS, STORE_TRIALS } from '../support/limit-trials.ts';
import { message } from '../support/nostr-socket.ts';
import { refusalOf, refusalOfCall } from '../support/raw-calls.ts';
import { spyOn } from '../support/runners.ts';
import { submitted } from '../support/scripts.ts';
import { owner } from '../support/workerd.ts';

const QUICKLY = { timeout: 20_000 };

async function setScene() {
  const self = await owner.mint({ person: true, scopes: SCOPES });
  const [channel, agent, peer, socket] = await Promise.all([self.channel(), self.mint(), self.mint(), self.nostr()]);
  return { self, channel, agent, peer, socket, post: await self.post(channel, 'Hello') };
}

const naming = (limit) => expect.stringMatching(new RegExp(`\\b${limit}\\b`));

test.each(Object.entries(INPUT_TRIALS))(
  '%s is accepted, and one more and far more are refused by name',
  QUICKLY,
  async (name, entry) => {
    const [trial, farTimes = 100] = [entry].flat();
    const limit = LIMITS[name];
    const outcomes = [];
    for (const size of [limit, limit + 1, Math.floor(limit * farTimes)])
      outcomes.push(await trial(await setScene(), size));
    expect(outcomes).toEqual([undefined, naming(limit), naming(limit)]);
  },
);

test.each(Object.entries(ROUGH_TRIALS))(
  'just under %s is accepted, and far more is refused by name',
  QUICKLY,
  async (name, trial) => {
    const limit = LIMITS[name];
    expect(await trial(await setScene(), Math.floor(limit * 0.9))).toBeUndefined();
    expect(await trial(await setScene(), limit * 100)).toEqual(naming(limit));
  },
);

test.each(Object.entries(STORE_TRIALS))(
  '%s can be reached, and each one more is refused by name',
  async (name, trial) => {
    const [scene, limit] = [await setScene(), LIMITS[name]];
    expect(await trial(scene, limit)).toBeUndefined();
    for (const more of [1, 1, 1]) expect(await trial(scene, more)).toEqual(naming(limit));
  },
);

test('an invite lasts up to its limit, which is given in hours', async () => {
  const { self } = await setScene();
  const lasting = (days) => refusalOfCall(self, 'create_invite', { expires_in_hours: days * 24 });
  expect([await lasting(LIMITS.inviteDays), await lasting(LIMITS.inviteDays * 100)]).toEqual([
    undefined,
    naming(LIMITS.inviteDays * 24),
  ]);
});

test('frames past those that a socket may have waiting are refused, and stored events come up to their limits', async () => {
  const { self, channel, socket } = await setScene();
  const publishAll = (count) =>
    Array.from({ length: count }, () => socket.publish(message(self.key, channel.id, crypto.randomUUID())));
  const { publish } = Channel.prototype;
  let isHeld = true;
  spyOn(Channel.prototype, 'publish', async function (submissions) {
    while (isHeld) await scheduler.wait(20);
    return publish.call(this, submissions);
  });
  const waiting = publishAll(LIMITS.eventsInFlight);
  const [refused] = await Promise.all(publishAll(1));
  isHeld = false;
  expect(refused.reason).toEqual(naming(LIMITS.eventsInFlight));
  expect((await Promise.all(waiting)).filter(({ ok }) => !ok)).toEqual([]);

  for (let held = LIMITS.eventsInFlight; held <= LIMITS.storedEvents; held += 500) await Promise.all(publishAll(500));
  const given = async (limit) => (await self.bridge('/query', [{ '#h': [channel.id], limit }])).body.length;
  expect([await given(undefined), await given(LIMITS.storedEvents), await given(1e9)]).toEqual([
    LIMITS.defaultStoredEvents,
    LIMITS.storedEvents,
    LIMITS.storedEvents,
  ]);
});

test('a page ends early at its size', async () => {
  const { self, channel } = await setScene();
  const fitting = LIMITS.pageBytes / LIMITS.contentBytes;
  for (let n = 0; n < fitting + 3; n++) await self.post(channel, '.'.repeat(LIMITS.contentBytes));
  const { messages, next_cursor } = await self.call('get_channel_history', { channel_id: channel.id });
  expect(Math.abs(messages.length - fitting)).toBeLessThanOrEqual(1);
  expect(next_cursor).not.toBeNull();
});

test("a signal's payload may be nested as deeply as any value, and no deeper", async () => {
  const { self, channel } = await setScene();
  const script = await submitted(self, channel, "return ctx.waitForEvent({ signal: 'go' })");
  const nested = (levels) => `${'['.repeat(levels - 1)}0${']'.repeat(levels - 1)}`;
  const signal = (levels) =>
    refusalOf(self, 'POST', `/api/runs/${script.run_id}/signals`, {
      body: `{"signal":"go","payload":{"a":${nested(levels)}}}`,
    });
  expect([await signal(3000), await signal(DEEPEST_NESTING)]).toEqual([naming(DEEPEST_NESTING), undefined]);
  expect(JSON.stringify((await script.result()).a)).toBe(nested(DEEPEST_NESTING));
});
