import { evictDurableObject, runDurableObjectAlarm, runInDurableObject } from 'cloudflare:test';
import { env } from 'cloudflare:workers';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { CATALOGUE } from '../../operations/catalogue.ts';
import { CloseCode } from '../../protocol/link.ts';
import { Index, Workspace } from '../../workers/index.ts';
import { signed } from '../support/nostr-socket.ts';
import { breakMethod, channelStub, goIdle, indexStub, owner, workspaceStub } from '../support/workerd.ts';

const hex = (bytes) => Buffer.from(crypto.getRandomValues(new Uint8Array(bytes))).toString('hex');

/** A channel that has one of everything, all marked with `word`. `outsider` is a member, unless it is `unseen`. */
async function furnishedChannel(visibility, unseen = false) {
  const word = `w${hex(8)}`;
  const [host, outsider] = [await owner.mint({ person: true }), await owner.mint({ person: true })];
  const bot = await host.mint();
  const channel = await host.channel({ name: word, description: word, visibility, channel_type: 'forum' });
  const channel_id = channel.id;
  const members = unseen ? [bot] : [bot, outsider];
  await host.call('add_channel_member', { channel_id, pubkeys: members.map(({ pubkey }) => pubkey) });
  const { event_id } = await host.post(channel, word, { mentions: [outsider.pubkey] });
  await bot.post(channel, word, { parent_event_id: event_id });
  await host.call('add_reaction', { event_id, emoji: word });
  await host.call('pin_message', { event_id });
  await host.call('set_canvas', { channel_id, content: word });
  return { word, host, bot, outsider, channel, channel_id, event_id };
}

/** What each route that ranges over the workspace shows of a channel: the names of those that show anything. */
async function routesShowing({ word, host, bot, outsider, channel_id, event_id }) {
  const socket = await outsider.nostr();
  const showing = [];
  const look = (route, seen) => {
    if ([word, channel_id, event_id].some((mark) => JSON.stringify(seen).includes(mark))) showing.push(route);
  };
  const calls = [
    ['list_channels', { limit: 500 }],
    ['get_feed', { types: 'activity' }],
    ['get_feed', { types: 'agent_activity' }],
    ['get_feed_mentions', {}],
    ...[word, `${word.slice(0, 9)}*`, `from:${host.name}`, `in:${word}`, `in:${channel_id}`].map((q) => [
      'search',
      { q },
    ]),
  ];
  for (const [name, input] of calls) look(`${name} ${Object.values(input)}`, await outsider.call(name, input));
  const filters = [
    { ids: [event_id] },
    { authors: [host.pubkey, bot.pubkey] },
    { '#e': [event_id] },
    { '#p': [outsider.pubkey], authors: [host.pubkey] },
    { '#d': [channel_id] },
    { kinds: [39001, 39002], '#p': [host.pubkey] },
    { search: word },
    { search: word, kinds: [39000] },
    { '#h': [channel_id, (await owner.channel()).id], authors: [host.pubkey] },
  ];
  for (const filter of filters) {
    const name = JSON.stringify(filter);
    look(`REQ ${name}`, await socket.query(filter));
    look(`/query ${name}`, await outsider.bridge('/query', [filter]));
    if ((await socket.count(filter)) !== 0) showing.push(`COUNT ${name}`);
    if ((await outsider.bridge('/count', [filter])).body.count !== 0) showing.push(`/count ${name}`);
  }
  // The notices of its own coming and going are the outsider's to keep.
  look(
    'REQ for all',
    (await socket.query({})).filter(({ kind }) => kind !== 44100 && kind !== 44101),
  );
  look('/query for the feed', await outsider.bridge('/query', [{ feed_types: ['mentions', 'activity'] }]));
  return { showing, routes: calls.length + 4 * filters.length + 2 };
}

/** What the outsider is told by all that takes a channel or a message, with the given ones blanked out. */
async function answersAbout({ outsider, host }, channel, event_id) {
  const answers = {};
  const values = {
    ...{ channel_id: channel, event_id, parent_event_id: event_id, pubkey: host.pubkey },
    ...{ name: 'Renamed', content: 'Text', topic: 'Text', purpose: 'Text', emoji: '👍', vote: 'up' },
  };
  for (const { name, input } of CATALOGUE.filter(({ input }) => input.shape.channel_id ?? input.shape.event_id)) {
    const given = Object.entries(values).filter(([field]) => field in input.shape);
    answers[name] = await outsider.client.call(name, Object.fromEntries(given));
  }
  answers.resolve = await outsider.client.call('resolve_names', { channel, head: true });
  answers.resolveMessage = await outsider.client.call('resolve_names', { message: event_id });
  answers.search = await outsider.client.call('search', { q: `in:${channel}` });
  const socket = await outsider.nostr();
  for (const kind of [5, 7, 9, 9000, 9001, 9002, 9005, 9008, 9021, 9022, 20002, 40003, 40004, 40100, 41011, 45002]) {
    const tags = [
      ['e', event_id, '', 'reply'],
      ['p', host.pubkey],
      ['name', 'Renamed'],
    ];
    answers[kind] = await socket.publish(signed(outsider.key, kind, [['h', channel], ...tags], '+'));
    answers[`${kind} with no h`] = await socket.publish(signed(outsider.key, kind, tags, '+'));
  }
  for (const filter of [{ '#h': [channel] }, { '#h': [channel], search: 'w*' }]) {
    const fields = Object.keys(filter);
    answers[`REQ ${fields}`] = (await socket.subscribe(filter)).refusal;
    answers[`COUNT ${fields}`] = await socket.count(filter);
    answers[`/query ${fields}`] = await outsider.bridge('/query', [filter]);
  }
  const link = await fetch(`http://relay.test/api/channels/${channel}/live`, {
    headers: { Upgrade: 'websocket', Authorization: `Bearer ${outsider.token}` },
  });
  answers.link = [link.status, await link.text()];
  return JSON.parse(JSON.stringify(answers).replaceAll(channel, 'CHANNEL').replaceAll(event_id, 'MESSAGE'));
}

async function expectHidden(scene) {
  const { word, host, outsider, channel_id } = scene;
  expect((await routesShowing(scene)).showing).toEqual([]);
  const profiles = await Promise.all([
    outsider.call('get_user_profile', { pubkey: host.pubkey }),
    outsider.call('whoami'),
    outsider.call('list_members'),
  ]);
  expect(JSON.stringify(profiles)).not.toMatch(new RegExp(`${word}|${channel_id}`));
}

const remove = ({ host, outsider, channel_id }) =>
  host.client.call('remove_channel_member', { channel_id, pubkey: outsider.pubkey });
const makePrivate = ({ host, channel_id }) => host.client.call('update_channel', { channel_id, visibility: 'private' });
const leave = ({ outsider, channel_id }) => outsider.client.call('leave_channel', { channel_id });
const destroy = ({ host, channel_id }) => host.client.call('delete_channel', { channel_id });

const ofAMember = () => furnishedChannel('private');
const ofAPasserBy = () => furnishedChannel('open', true);
const WAYS_OUT = [
  ['a member is removed', ofAMember, remove],
  ['a member leaves', ofAMember, leave],
  ['an open channel is made private', ofAPasserBy, makePrivate],
];
const ALL_WAYS_OUT = [...WAYS_OUT, ['the channel is deleted', ofAMember, destroy]];

test('every route shows a private channel to its member', async () => {
  const { showing, routes } = await routesShowing(await ofAMember());
  expect(showing).toHaveLength(routes);
});

test('none shows it to someone who is only mentioned in it', async () => {
  await expectHidden(await furnishedChannel('private', true));
});

test("nor to the workspace's owner", async () => {
  const scene = await furnishedChannel('private', true);
  const { token } = await owner.call('create_token', { private_key: owner.nsec });
  await expectHidden({ ...scene, outsider: owner.withToken(token) });
});

test.each([
  ['by its id', ({ channel_id }) => [channel_id, crypto.randomUUID()]],
  ['by its name', ({ word }) => [word, `w${hex(8)}`]],
])('someone who was removed and asks for it %s is refused as if it did not exist', async (_how, references) => {
  const scene = await ofAMember();
  await remove(scene);
  const [known, unknown] = references(scene);
  expect(await answersAbout(scene, known, scene.event_id)).toEqual(await answersAbout(scene, unknown, hex(32)));
});

test('a message of a private channel cannot be reached through an open one', async () => {
  const scene = await furnishedChannel('private', true);
  const { outsider } = scene;
  const channel_id = (await outsider.channel()).id;
  const answersTo = async (event_id) => {
    const socket = await outsider.nostr();
    const tags = [
      ['h', channel_id],
      ['e', event_id, '', 'reply'],
    ];
    const answers = await Promise.all([
      outsider.client.call('get_thread', { channel_id, event_id }),
      outsider.client.call('send_reply', { channel_id, parent_event_id: event_id, content: 'Text' }),
      ...[5, 7, 9, 9005, 40003, 40004].map((kind) => socket.publish(signed(outsider.key, kind, tags, '+'))),
    ]);
    return JSON.stringify(answers).replaceAll(event_id, 'MESSAGE');
  };
  expect(await answersTo(scene.event_id)).toBe(await answersTo(hex(32)));
});

test.each(ALL_WAYS_OUT)('nothing shows once it is acknowledged that %s', async (_what, furnish, shutOut) => {
  const scene = await furnish();
  expect(await shutOut(scene)).not.toHaveProperty('refused');
  await expectHidden(scene);
});

function breakD1Writes() {
  return breakMethod({ prototype: Object.getPrototypeOf(env.DB) }, 'batch');
}

describe.each([
  ['the index', () => breakMethod(Index, 'apply')],
  ['D1', breakD1Writes],
])('while %s fails', (_part, fail) => {
  test.each(ALL_WAYS_OUT)(
    'it is not acknowledged that %s, and the alarm finishes the work',
    async (_what, furnish, shutOut) => {
      const scene = await furnish();
      const { outsider, channel, channel_id } = scene;
      const mend = fail();

      expect(await shutOut(scene)).toMatchObject({ refused: 'unavailable' });
      await evictDurableObject(channelStub(channel));
      expect(await shutOut(scene)).toHaveProperty('refused');
      expect(await outsider.client.call('get_channel_history', { channel_id })).toMatchObject({
        refused: 'unknown_channel',
      });

      mend();
      await runDurableObjectAlarm(channelStub(channel));
      expect((await routesShowing(scene)).showing).toEqual([]);
    },
  );

  test('a removal that is sent again is acknowledged only after the failure has passed', async () => {
    const scene = await ofAMember();
    const { host, outsider, channel_id } = scene;
    const socket = await host.nostr();
    const removal = signed(host.key, 9001, [
      ['h', channel_id],
      ['p', outsider.pubkey],
    ]);
    const mend = fail();
    expect([(await socket.publish(removal)).ok, (await socket.publish(removal)).ok]).toEqual([false, false]);
    mend();
    expect((await socket.publish(removal)).ok).toBe(true);
    expect((await routesShowing(scene)).showing).toEqual([]);
  });
});

async function evictAll(channel) {
  for (const stub of [channelStub(channel), workspaceStub(), indexStub(channel)]) await evictDurableObject(stub);
}

async function idleAndEvict(channel) {
  await goIdle(channel);
  await evictAll(channel);
}

describe.each([
  ['is awake', async () => {}],
  ['was evicted', evictAll],
  ['went idle and was evicted', idleAndEvict],
  ['lost its links', (channel) => evictDurableObject(channelStub(channel), { webSockets: 'close' })],
])('when the channel %s', (_state, upset) => {
  test.each(WAYS_OUT)('and %s, only the notice arrives, and then CLOSED', async (_what, furnish, shutOut) => {
    const scene = await furnish();
    const { host, outsider, channel, channel_id, event_id } = scene;
    const elsewhere = await owner.channel();
    const [socket, witness] = [await outsider.nostr(), await host.nostr()];
    const one = await socket.subscribe({ '#h': [channel_id], limit: 0 });
    const two = await socket.subscribe({ '#h': [channel_id, elsewhere.id], limit: 0 });
    const all = await socket.subscribe({ limit: 0 });
    const witnessed = await witness.subscribe({ '#h': [channel_id], limit: 0 });
    await upset(channel);
    const link = await outsider.link(channel, 1_000_000);

    await shutOut(scene);
    const closed = await socket.take(([type]) => type === 'CLOSED');
    await upset(channel);
    await host.call('send_typing', { channel_id });
    await host.call('edit_message', { event_id, content: 'Edited' });
    await host.call('add_reaction', { event_id, emoji: '👍' });
    await host.call('send_typing', { channel_id });
    await witnessed.receives((await host.post(channel, 'After', { mentions: [outsider.pubkey] })).event_id);
    // The gateway has handled all of that by now, so this comes behind anything that leaked.
    const last = await owner.post(elsewhere, 'Elsewhere');
    await Promise.all([two.receives(last.event_id), all.receives(last.event_id)]);

    const notices = shutOut === makePrivate ? [] : [44101];
    const kinds = ({ live }) => live().map(({ kind }) => kind);
    expect([one, two, all].map(kinds)).toEqual([[], [9], [...notices, 9]]);
    expect(closed).toEqual(['CLOSED', one.id, expect.stringMatching(/^restricted: channel access revoked/)]);
    const beforeClosed = socket.frames.slice(0, socket.frames.indexOf(closed));
    expect(beforeClosed.flatMap(([type, , event]) => (type === 'EVENT' ? event.kind : []))).toEqual(notices);
    expect(kinds(witnessed)).toEqual(expect.arrayContaining([40003, 7]));
    expect(await link.closed).toBe(CloseCode.revoked);
    expect(link.frames.map(({ type }) => type)).toEqual(['live']);
    expect((await routesShowing(scene)).showing).toEqual([]);
  });
});

test('CLOSED waits for a notice that is slow to come', async () => {
  const scene = await ofAMember();
  const socket = await scene.outsider.nostr();
  await socket.subscribe({ '#h': [scene.channel_id], limit: 0 });
  await socket.subscribe({ kinds: [44101], '#p': [scene.outsider.pubkey] });
  const { notify } = Workspace.prototype;
  const slow = vi.spyOn(Workspace.prototype, 'notify').mockImplementation(async function (notices) {
    await scheduler.wait(200);
    return notify.call(this, notices);
  });
  onTestFinished(() => slow.mockRestore());

  await remove(scene);

  await socket.take(([type]) => type === 'CLOSED');
  expect(socket.frames.slice(-2).map(([type]) => type)).toEqual(['EVENT', 'CLOSED']);
});

test('a subscription to several channels is closed with the last of them, also while the index fails', async () => {
  const scene = await ofAMember();
  const socket = await scene.outsider.nostr();
  const { id } = await socket.subscribe({ '#h': [scene.channel_id, crypto.randomUUID()] });
  const mend = breakMethod(Index, 'apply');
  await remove(scene);
  await socket.take(([type, subscription]) => type === 'CLOSED' && subscription === id);
  mend();
  expect(await remove(scene)).not.toHaveProperty('refused');
});

describe.each([
  ['an active', async () => {}],
  ['an idle', goIdle],
  ['an idle and evicted', idleAndEvict],
])('typing in %s channel', (_state, upset) => {
  const writesOf = (stub) =>
    runInDurableObject(stub, async (_instance, { storage }) => ({
      rows: storage.sql.exec('SELECT total_changes() AS n').one().n,
      alarm: await storage.getAlarm(),
    }));

  test('reaches its members alone, and writes no row', async () => {
    const { host, bot, outsider, channel, channel_id } = await furnishedChannel('private', true);
    const [typist, member, stranger] = [await host.nostr(), await bot.nostr(), await outsider.nostr()];
    const heard = await Promise.all(
      [{ '#h': [channel_id] }, {}].map((scope) => member.subscribe({ ...scope, kinds: [20002] })),
    );
    const overheard = await stranger.subscribe({ kinds: [20002] });
    const stubs = [channelStub(channel), workspaceStub(), indexStub(channel)];
    // Their checkpoints would otherwise fall due in the middle of the count.
    for (const stub of stubs) await runDurableObjectAlarm(stub);
    await upset(channel);
    const link = await bot.link(channel, 1_000_000);
    const before = await Promise.all(stubs.map(writesOf));
    const typing = signed(host.key, 20002, [['h', channel_id]]);

    expect((await typist.publish(typing)).ok).toBe(true);

    await Promise.all(heard.map(({ receives }) => receives(typing.id)));
    expect(await link.take(({ type }) => type === 'passing')).toMatchObject({ events: [{ id: typing.id }] });
    expect(await Promise.all(stubs.map(writesOf))).toEqual(before);
    expect(await stranger.query({ ids: [typing.id] })).toEqual([]);
    expect(await member.query({ ids: [typing.id] })).toEqual([]);
    expect([overheard, ...heard].map(({ live }) => live().length)).toEqual([0, 1, 1]);
    await host.post(channel, 'This one is stored');
    expect((await writesOf(stubs[0])).rows).toBeGreaterThan(before[0].rows);
  });
});
