import { expect, onTestFinished, test, vi } from 'vitest';
import { send } from '../../durable-objects/shared/sockets.ts';
import { CATALOGUE } from '../../operations/catalogue.ts';
import { Objects } from '../../platform/objects.ts';
import { CloseCode } from '../../protocol/link.ts';
import { Channel } from '../../workers/index.ts';
import { message } from '../support/nostr-socket.ts';
import { owner } from '../support/workerd.ts';

/** Holds up every channel's writes until the returned function is called. */
function holdWrites() {
  const { publish } = Channel.prototype;
  let isHeld = true;
  const held = vi.spyOn(Channel.prototype, 'publish').mockImplementation(async function (submissions) {
    while (isHeld) await scheduler.wait(20);
    return publish.call(this, submissions);
  });
  const release = () => {
    isHeld = false;
  };
  onTestFinished(() => [release(), held.mockRestore()]);
  return release;
}

test("writes that pile up are refused as rate-limited, first a socket's and then the gateway's, and the rest are stored", async () => {
  const channel = await owner.channel();
  // With several gateways, only those of one would pile up together.
  vi.spyOn(Math, 'random').mockReturnValue(0);
  const sockets = [await owner.nostr(), await owner.nostr(), await owner.nostr()];
  vi.restoreAllMocks();
  const release = holdWrites();
  const answers = [];
  const firstRefusals = [];
  for (const [at, socket] of sockets.entries()) {
    const events = Array.from({ length: 70 }, (_, n) =>
      message(owner.key, channel.id, `${at} ${n}`.padEnd(250_000, '.')),
    );
    const sent = events.map((event) => socket.publish(event));
    answers.push(...sent);
    firstRefusals.push((await sent.at(-1)).reason);
  }
  release();

  expect(firstRefusals).toEqual([
    expect.stringMatching(/^rate-limited: more than .* are waiting/),
    expect.stringMatching(/^rate-limited: /),
    expect.stringMatching(/^rate-limited: the relay has more work/),
  ]);
  const accepted = (await Promise.all(answers)).filter(({ ok }) => ok).length;
  expect(accepted).toBeGreaterThan(100);
  expect(await sockets[2].count({ kinds: [9], '#h': [channel.id] })).toBe(accepted);
  expect((await sockets[2].publish(message(owner.key, channel.id, 'Later'.padEnd(250_000, '.')))).ok).toBe(true);
});

test('an object that Cloudflare calls overloaded makes its caller wait', async () => {
  const [channel, socket] = [await owner.channel(), await owner.nostr()];
  vi.spyOn(console, 'error').mockImplementation(() => {});
  vi.spyOn(Objects.prototype, 'channel').mockRejectedValue(
    Object.assign(new Error('Durable Object is overloaded'), { overloaded: true }),
  );
  onTestFinished(() => vi.restoreAllMocks());
  expect((await socket.publish(message(owner.key, channel.id, 'Hello'))).reason).toMatch(/^rate-limited: /);
});

test.each([
  ['takes nothing for half a minute is cut off', 0, false],
  ['is behind but takes something stays', 1, true],
])('a reader that %s', (_name, taken, staysOpen) => {
  const clock = vi.spyOn(Date, 'now');
  onTestFinished(() => clock.mockRestore());
  const socket = { readyState: WebSocket.OPEN, bufferedAmount: 1_000_000, close: vi.fn() };
  socket.send = (text) => (socket.bufferedAmount += text.length);
  const stayed = [0, 20_000, 40_000].map((now) => {
    clock.mockReturnValue(now);
    socket.bufferedAmount -= taken;
    return send(socket, 'frame');
  });
  expect(stayed).toEqual([true, true, staysOpen]);
  expect(socket.close.mock.calls).toEqual(staysOpen ? [] : [[CloseCode.behind, 'not reading']]);
});

test('a body that is nested far too deeply is refused by name', async () => {
  const body = `{"source":"export default () => 1","input":${'{"0":'.repeat(20_000)}1${'}'.repeat(20_000)}}`;
  const headers = { Authorization: `Bearer ${(await owner.mint({ person: true })).token}` };
  const response = await fetch(
    `http://relay.test/api${CATALOGUE.find(({ name }) => name === 'run_script').route.path}`,
    { method: 'POST', headers, body },
  );
  expect([response.status, (await response.json()).error]).toEqual([413, expect.stringContaining('nested')]);
});
