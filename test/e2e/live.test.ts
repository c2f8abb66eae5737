import { once } from 'node:events';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { WebSocket } from 'ws';
import { httpAuthHeader } from '../../protocol/auth-events.ts';
import { Frames, message } from '../support/nostr-socket.ts';
import { startProgram } from '../support/processes.ts';
import { startRelay } from '../support/relay.ts';

let relay, owner;

beforeAll(async () => {
  relay = await startRelay();
  ({ owner } = relay);
});

const liveUrl = ({ id }, query = '') => `${relay.url}/api/channels/${id}/live${query}`;

/** The link once it is live, or the status with which it was refused. */
async function openLink(url, Authorization) {
  const socket = new WebSocket(url, { headers: Authorization ? { Authorization } : {}, closeTimeout: 50 });
  onTestFinished(() => socket.on('error', () => {}).terminate());
  const link = new Frames(socket);
  link.entries = () => link.frames.flatMap(({ entries = [] }) => entries);
  link.receives = ({ event_id }) => link.take(({ entries = [] }) => entries.some(({ event }) => event.id === event_id));
  return Promise.race([
    link.take(({ type }) => type === 'live').then(() => link),
    once(socket, 'unexpected-response').then(([, response]) => response.statusCode),
  ]);
}

const linkOf = ({ token }, channel, query) => openLink(liveUrl(channel, query), `Bearer ${token}`);

async function privateChannelWith(member) {
  const channel = await owner.channel({ visibility: 'private' });
  await owner.call('add_channel_member', { channel_id: channel.id, pubkey: member.pubkey });
  return channel;
}

async function startTail({ token }, channel, ...flags) {
  const env = { SPROUT_RELAY_URL: relay.url, SPROUT_TOKEN: token };
  const tail = startProgram('sprout', ['tail', channel.name, ...flags], { env });
  await tail.printed(/Following/);
  return tail;
}

describe('the live socket', () => {
  test('replays what follows `after` and goes on, with no gap or repeat', async () => {
    const channel = await owner.channel();
    const { seq } = await owner.post(channel, 'Seen already');
    const missed = await owner.post(channel, 'Missed');
    const [link, ...meanwhile] = await Promise.all([
      linkOf(owner, channel, `?after=${seq}`),
      ...Array.from({ length: 10 }, () => owner.post(channel, 'Meanwhile')),
    ]);
    const last = await owner.post(channel, 'Last');
    await link.receives(last);
    expect(link.entries().map((entry) => [entry.seq, entry.event.id])).toEqual(
      [missed, ...meanwhile, last].sort((one, other) => one.seq - other.seq).map((each) => [each.seq, each.event_id]),
    );
  });

  test('starts from now for a signed request, passes typing, and takes no writes', async () => {
    const channel = await owner.channel();
    await owner.post(channel, 'Before');
    const link = await openLink(liveUrl(channel), httpAuthHeader(owner.key, liveUrl(channel), 'GET'));
    link.send(['EVENT', message(owner.key, channel.id, 'Through the link')]);
    await owner.call('send_typing', { channel_id: channel.id });
    expect((await link.take(({ type }) => type === 'passing')).events).toMatchObject([{ kind: 20002 }]);
    await link.receives(await owner.post(channel, 'After'));
    expect(link.entries().map(({ event }) => event.content)).toEqual(['After']);
  });

  test('is refused to whoever may not read the channel', async () => {
    const [outsider, unscoped] = [await owner.mint({ person: true }), await owner.mint({ scopes: ['channels:read'] })];
    const channel = await privateChannelWith(unscoped);
    expect(await openLink(liveUrl(channel))).toBe(401);
    expect(await linkOf(outsider, channel)).toBe(404);
    expect(await linkOf(outsider, { id: crypto.randomUUID() })).toBe(404);
    expect(await linkOf(outsider, { id: 'workspace' })).toBe(404);
    expect(await linkOf(outsider, channel, `?reader=${owner.pubkey}`)).toBe(400);
    expect(await linkOf(unscoped, channel)).toBe(403);
    expect(await linkOf(owner, channel, '?after=-1')).toBe(400);
  });
});

describe.each([
  ['is removed from it', 5, 'remove_channel_member', ({ pubkey }, { id }) => ({ channel_id: id, pubkey })],
  ['is removed from the workspace', 3, 'revoke_identity', ({ pubkey }) => ({ pubkey })],
  ['has its token revoked', 3, 'revoke_token', ({ token_id }) => ({ token_id })],
])("when a channel's reader %s", (_name, exitCode, operation, inputFor) => {
  test('its socket closes, its tail ends saying why, and neither shows more', async () => {
    const reader = await owner.mint({ person: true });
    const channel = await privateChannelWith(reader);
    const [link, others, tail] = await Promise.all([
      linkOf(reader, channel),
      linkOf(owner, channel),
      startTail(reader, channel),
    ]);
    await link.receives(await owner.post(channel, 'Before'));
    await tail.printed(/Before/);

    await owner.call(operation, inputFor(reader, channel));
    await others.receives(await owner.post(channel, 'Secret'));

    expect([await link.closed, await tail.exited]).toEqual([4003, exitCode]);
    expect(tail.stderr).toMatch(exitCode === 5 ? /not found/ : /revoked/);
    expect(JSON.stringify(link.frames) + tail.output).not.toContain('Secret');
  });
});

test.each([
  ['made private', 'update_channel', { visibility: 'private' }],
  ['deleted', 'delete_channel', {}],
])("an outsider's socket closes when an open channel is %s", async (_name, operation, input) => {
  const channel = await owner.channel();
  const link = await linkOf(await owner.mint({ person: true }), channel);
  await owner.call(operation, { channel_id: channel.id, ...input });
  expect([await link.closed, link.entries()]).toEqual([4003, []]);
});

describe('sprout tail', () => {
  test('shows people what is said, by handle, and what becomes of it', async () => {
    const channel = await owner.channel();
    await owner.post(channel, 'Earlier');
    const tail = await startTail(owner, channel);
    const { event_id } = await owner.post(channel, '\u001b[2JHello');
    await tail.printed(/Hello/);
    await owner.call('edit_message', { event_id, content: 'Hello again' });
    await owner.call('add_reaction', { event_id, emoji: '🌱' });
    await owner.call('delete_message', { event_id });
    await tail.printed(/deleted/);
    expect(tail.stdout).toMatch(
      /^owner .*\n {2}\uFFFD\[2JHello\n\nowner .*\n {2}\(edited \w+\)\n {2}Hello again\n\n.*\n {2}\(reacted with 🌱 .*\n\n.*\n {2}\(deleted/,
    );
  });

  test('resumes after the relay was killed, and prints each event once', async () => {
    const channel = await owner.channel();
    const first = await owner.post(channel, 'One');
    const tail = await startTail(owner, channel, '--after', `${first.seq - 1}`, '--json');
    await tail.printed(/"One"/);
    await relay.kill();
    await relay.restart();
    await owner.post(channel, 'Two');
    await tail.printed(/"Two".*\n/);
    const lines = tail.stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(lines).toMatchObject([
      { seq: first.seq, event: { content: 'One' } },
      { seq: first.seq + 1, event: { content: 'Two' } },
    ]);
  });
});
