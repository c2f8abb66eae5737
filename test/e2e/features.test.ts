import { beforeAll, describe, expect, test } from 'vitest';
import { LIMITS } from '../../protocol/limits.ts';
import { INTERFACES, refused } from '../support/interfaces.ts';
import { message, NostrSocket, signed, socketOf } from '../support/nostr-socket.ts';
import { startRelay, unique } from '../support/relay.ts';

let owner, crowd;

beforeAll(async () => {
  ({ owner } = await startRelay());
  crowd = await Promise.all(Array.from({ length: 8 }, () => owner.mint({ person: true })));
});

const historyOf = async (reader, channel_id, more) =>
  (await reader.call('get_channel_history', { channel_id, ...more })).messages;

// What is under test goes through the interface. What sets the scene, or looks at it again, goes through REST.
describe.each(INTERFACES)('through %s', (_name, call) => {
  let ada, bob;

  beforeAll(async () => {
    [ada, bob] = [await owner.mint({ person: true }), await owner.mint({ person: true })];
  });

  test('an edit shows in history, threads and the feed, and moves its mentions', async () => {
    const channel = await ada.channel();
    const root = await ada.post(channel, 'Root');
    const { event_id } = await ada.post(channel, `Frist, @${crowd[0].name}`, { parent_event_id: root.event_id });
    await ada.call('edit_message', { event_id, content: 'Second' });
    const content = `Third, @${bob.name}`;
    const { edited_at } = await call(ada, 'edit_message', { event_id, content });

    const edited = { event_id, content, edited_at, mentions: [bob.pubkey] };
    expect(await historyOf(bob, channel.id)).toMatchObject([edited, { content: 'Root' }]);
    expect((await bob.thread(root)).replies).toMatchObject([edited]);
    const { feed } = await call(bob, 'get_feed', { types: 'mentions,activity', limit: 1 });
    expect(feed).toMatchObject({ mentions: [edited], activity: [edited], agent_activity: [] });
    expect(JSON.stringify(await crowd[0].call('get_feed_mentions'))).not.toContain(event_id);
  });

  test('a deleted message is gone everywhere, and its replies stay', async () => {
    const channel = await ada.channel();
    const root = await ada.post(channel, `Oops, @${bob.name}`);
    const { event_id } = root;
    await ada.call('edit_message', { event_id, content: `Oops again, @${bob.name}` });
    await bob.call('pin_message', { event_id });
    await bob.post(channel, 'Kept', { parent_event_id: event_id });
    expect(await call(ada, 'delete_message', { event_id })).toEqual({ ok: true, deleted: true });

    expect(await historyOf(bob, channel.id)).toMatchObject([{ content: 'Kept' }]);
    const blank = { event_id, deleted: true, content: '' };
    expect(await historyOf(bob, channel.id, { top_level: true })).toMatchObject([blank]);
    expect(await call(bob, 'get_thread', { channel_id: channel.id, event_id })).toMatchObject({
      root: blank,
      replies: [{ content: 'Kept' }],
    });
    expect(await bob.call('list_pins', { channel_id: channel.id })).toEqual({ messages: [] });
    const events = await (await socketOf(bob)).query([{ '#h': [channel.id] }, { authors: [ada.pubkey] }]);
    expect(JSON.stringify([events, await bob.call('get_feed')])).not.toContain('Oops');
    expect(await call(ada, 'edit_message', { event_id, content: 'Back' })).toEqual(refused('not found'));
  });

  test('reactions are tallied, and can be taken back and given again', async () => {
    const channel = await ada.channel();
    const { event_id } = await ada.post(channel, 'Ship it');
    await ada.call('add_reaction', { event_id, emoji: '❤️' });
    expect(await call(bob, 'add_reaction', { event_id, emoji: '❤' })).toEqual({ added: true });
    expect(await call(ada, 'remove_reaction', { event_id, emoji: '❤' })).toEqual({ removed: true });
    expect(await call(ada, 'remove_reaction', { event_id, emoji: '❤' })).toEqual(refused('not found'));
    await ada.call('add_reaction', { event_id, emoji: '❤️' });
    const reactions = [{ emoji: '❤', count: 2, users: [bob.pubkey, ada.pubkey] }];
    expect(await call(bob, 'get_reactions', { event_id })).toEqual({ reactions, next_cursor: null });
    expect(await historyOf(bob, channel.id)).toMatchObject([{ reactions }]);
  });

  test('text that means something in a URL is still only a name', async () => {
    const channel = await ada.channel();
    const { event_id } = await ada.post(channel, 'Still here');
    for (const emoji of ['..', 'a/b?c#%2F']) {
      await bob.call('add_reaction', { event_id, emoji });
      expect(await call(bob, 'remove_reaction', { event_id, emoji })).toEqual({ removed: true });
    }
    await ada.channel({ name: 'canvas', visibility: 'private' });
    expect(await call(ada, 'get_canvas', { channel_id: '.' })).toEqual(refused('channel "." not found'));
  });

  test('anyone unpins what anyone pinned', async () => {
    const channel = await ada.channel();
    const [first, second] = [await ada.post(channel, 'First'), await ada.post(channel, 'Second')];
    for (const { event_id } of [first, second]) await bob.call('pin_message', { event_id });
    expect(await call(ada, 'pin_message', { event_id: second.event_id })).toEqual({ ok: true });
    expect(await call(ada, 'unpin_message', { event_id: first.event_id })).toEqual({ ok: true });
    expect(await call(ada, 'unpin_message', { event_id: first.event_id })).toEqual(refused('not pinned'));
    const { messages } = await call(bob, 'list_pins', { channel_id: channel.id });
    expect(messages).toMatchObject([{ content: 'Second', pinned: true }]);
  });

  test("in a forum, each voter's latest vote counts", async () => {
    const forum = await ada.channel({ channel_type: 'forum' });
    const { event_id } = await call(ada, 'send_message', { channel_id: forum.id, content: 'Proposal', kind: 45001 });
    for (const voter of [ada, bob, ...crowd.slice(0, 2)]) await voter.call('vote', { event_id, vote: 'up' });
    await call(bob, 'vote', { event_id, vote: 'down' });
    await call(ada, 'vote', { event_id, vote: 'none' });
    expect(await historyOf(bob, forum.id)).toMatchObject([{ kind: 45001, votes: { score: 1, up: 2, down: 1 } }]);
    const chat = await ada.post(await ada.channel(), 'Chat');
    expect(await call(bob, 'vote', { event_id: chat.event_id, vote: 'up' })).toEqual(refused('for forums'));
  });

  test('of two who write the canvas from one revision, the second is refused', async () => {
    const { id: channel_id } = await ada.channel();
    expect(await ada.call('get_canvas', { channel_id })).toMatchObject({ content: null, revision: 0 });
    const write = (writer, base_revision) =>
      call(writer, 'set_canvas', { channel_id, content: writer.name, base_revision });
    const answers = await Promise.all([write(ada, 0), write(bob, 0)]);
    const [winner, loser] = answers[0].ok ? [ada, bob] : [bob, ada];
    const { revision } = answers.find(({ ok }) => ok);
    expect(answers).toContainEqual(refused(`now at revision ${revision}`));
    const canvas = await call(loser, 'get_canvas', { channel_id });
    expect(canvas).toMatchObject({ content: winner.name, author: winner.pubkey, revision });
    expect((await write(loser, revision)).revision).toBeGreaterThan(revision);
  });

  test('the same people share one DM, and a newcomer gets another', async () => {
    const dm = await call(ada, 'open_dm', { pubkeys: [bob.name], content: 'Just us' });
    const { channel_id } = dm;
    expect(dm.created).toBe(true);
    expect(dm.participants.map(({ name }) => name).sort()).toEqual([ada.name, bob.name].sort());
    expect(await call(bob, 'open_dm', { pubkeys: [ada.pubkey] })).toMatchObject({ channel_id, created: false });
    expect(await historyOf(bob, channel_id)).toMatchObject([{ event_id: dm.event_id, pubkey: ada.pubkey }]);
    expect((await call(bob, 'list_dms')).dms).toMatchObject([{ channel_id, unread_count: 1 }]);
    expect((await bob.call('get_feed_mentions')).items).toContainEqual(expect.objectContaining({ content: 'Just us' }));

    const nine = await call(ada, 'add_dm_member', { channel_id, pubkeys: crowd.slice(1).map(({ name }) => name) });
    expect(nine.participants).toHaveLength(9);
    expect(await historyOf(crowd[1], nine.channel_id)).toEqual([]);
    expect((await crowd[1].client.call('get_channel_history', { channel_id })).refused).toBe('unknown_channel');
    const tenth = { channel_id: nine.channel_id, pubkey: crowd[0].pubkey };
    expect(await call(ada, 'add_dm_member', tenth)).toEqual(refused('at most 9'));
  });

  test('a read marker resets the unread and mention counts', async () => {
    const channel = await ada.channel();
    const channel_id = channel.id;
    const standing = async () => (await bob.call('list_channels')).channels.find(({ id }) => id === channel_id);
    await ada.post(channel, 'Before Bob');
    await bob.call('join_channel', { channel_id });
    const first = await ada.post(channel, `One, @${bob.name}`);
    await bob.post(channel, 'My own');
    await ada.post(channel, 'Two');
    const last = await ada.post(channel, `Three, @${bob.name}`);
    expect(await standing()).toMatchObject({ unread_count: 3, mention_count: 2, read_seq: null });
    expect(await call(bob, 'mark_read', { channel_id, seq: first.seq })).toEqual({ ok: true, read_seq: first.seq });
    expect(await standing()).toMatchObject({ unread_count: 2, mention_count: 1, read_seq: first.seq });
    await ada.call('delete_message', { event_id: last.event_id });
    expect(await standing()).toMatchObject({ unread_count: 1, mention_count: 0 });
    await call(bob, 'mark_read', { channel_id });
    expect(await standing()).toMatchObject({ unread_count: 0, mention_count: 0 });
  });

  test('profile changes made at once all stay, and a NIP-05 name has one holder', async () => {
    const nip05_handle = `${unique('name')}@localhost`;
    const changes = [{ display_name: 'Ada 🌱' }, { about: 'Counts' }, { nip05_handle }];
    await Promise.all(changes.map((change) => call(ada, 'set_profile', change)));
    expect(await call(bob, 'get_user_profile', { pubkey: ada.name })).toMatchObject(Object.assign({}, ...changes));
    expect(await call(bob, 'set_profile', { nip05_handle })).toEqual(refused('taken'));
    await call(ada, 'set_profile', { nip05_handle: '' });
    await bob.call('set_profile', { nip05_handle });
    expect(await ada.call('get_user_profile')).toMatchObject({ about: 'Counts', nip05_handle: null });
  });

  test('typing and presence reach subscribers, and are not stored', async () => {
    const { id: channel_id } = await ada.channel();
    const filters = [{ kinds: [20002], '#h': [channel_id] }, { kinds: [20001] }];
    const socket = await socketOf(bob);
    const subscription = await socket.subscribe(filters);
    await call(ada, 'send_typing', { channel_id });
    await call(ada, 'set_presence', { status: 'away' });
    await expect
      .poll(() =>
        subscription
          .live()
          .map(({ kind }) => kind)
          .sort(),
      )
      .toEqual([20001, 20002]);
    for (const { pubkey, tags } of subscription.live()) {
      expect(tags.find(([name]) => name === 'actor')?.[1] ?? pubkey).toBe(ada.pubkey);
    }
    expect(await socket.query(filters)).toEqual([]);
    expect(await call(bob, 'get_presence', { pubkeys: `${ada.name}, ${bob.name}` })).toEqual({
      [ada.pubkey]: 'away',
      [bob.pubkey]: 'offline',
    });
  });

  test('a deleted channel leaves nothing to find', async () => {
    const channel = await ada.channel();
    const channel_id = channel.id;
    const { event_id } = await ada.post(channel, `Doomed, @${bob.name}`);
    expect(await call(ada, 'archive_channel', { channel_id })).toEqual({ ok: true });
    expect(await call(ada, 'archive_channel', { channel_id })).toEqual(refused('already archived'));
    expect(await call(ada, 'delete_channel', { channel_id })).toEqual({ ok: true, deleted: true });
    for (const reader of [ada, bob]) {
      const socket = await socketOf(reader);
      const seen = await Promise.all([
        reader.call('list_channels'),
        reader.call('get_feed'),
        reader.call('search', { q: 'doomed' }),
        socket.query([{ ids: [event_id] }, { '#d': [channel_id] }]),
      ]);
      expect(JSON.stringify(seen)).not.toContain(channel_id);
      expect((await reader.client.call('send_message', { channel_id, content: 'Hi' })).refused).toBe('unknown_channel');
    }
  });
});

test("the feed sets agents' messages apart, and starts at `since`", async () => {
  const [person, agent] = [await owner.mint({ person: true }), await owner.mint()];
  const channel = await person.channel({ visibility: 'private' });
  await person.call('add_channel_member', { channel_id: channel.id, pubkey: agent.pubkey });
  // Later than all that the other tests have posted.
  const since = Math.floor(Date.now() / 1000) + 100;
  for (const [author, content, date] of [
    [agent, 'Too early', since - 1],
    [agent, 'By an agent', since],
    [person, 'By a person', since + 1],
  ]) {
    await author.call('publish_event', { event: signed(author.key, 9, [['h', channel.id]], content, date) });
  }
  expect(await person.call('get_feed', { since })).toMatchObject({
    feed: {
      activity: [{ content: 'By a person', channel_name: channel.name }, { content: 'By an agent' }],
      agent_activity: [{ content: 'By an agent', name: agent.name }],
      mentions: [],
    },
    meta: { since, total: 3 },
  });
  expect(await historyOf(person, channel.id, { before: since })).toMatchObject([{ content: 'Too early' }]);
});

test('unread and mention counts stop at their limit', async () => {
  const [writer, reader] = crowd;
  const { channel_id } = await writer.call('open_dm', { pubkeys: [reader.pubkey] });
  const socket = await socketOf(writer);
  const events = Array.from({ length: LIMITS.unreadCount + 1 }, (_, n) => message(writer.key, channel_id, `${n}`));
  await Promise.all(events.map((event) => socket.publish(event)));
  const standing = async () => (await reader.call('list_channels')).channels.find(({ id }) => id === channel_id);
  expect(await standing()).toMatchObject({ unread_count: LIMITS.unreadCount, mention_count: LIMITS.unreadCount });
  const [, , third] = await historyOf(reader, channel_id);
  await reader.call('mark_read', { channel_id, seq: third.seq });
  expect(await standing()).toMatchObject({ unread_count: 2, mention_count: 2 });
});

test('someone is offline once their last socket has closed', async () => {
  const person = await owner.mint({ person: true });
  const { socket } = await NostrSocket.connect(person.url, person.key);
  const status = async () => (await owner.call('get_presence', { pubkeys: person.pubkey }))[person.pubkey];
  await person.call('set_presence', { status: 'online' });
  expect(await status()).toBe('online');
  socket.close();
  await expect.poll(status).toBe('offline');
});

test("REST answers with the statuses that Sprout's clients expect", async () => {
  const [person, other] = crowd;
  const channel = await person.channel();
  const { event_id } = await person.post(channel, 'Hello');
  const inChannel = `/channels/${channel.id}`;
  for (const [status, method, path, body] of [
    [200, 'POST', `/messages/${event_id}/reactions`, { emoji: '🎉' }],
    [409, 'POST', `/messages/${event_id}/reactions`, { emoji: '🎉' }],
    [200, 'DELETE', `/messages/${event_id}/reactions/🎉`],
    [200, 'POST', `${inChannel}/members`, { pubkeys: [other.pubkey], role: 'guest' }],
    [409, 'DELETE', `${inChannel}/members/${person.pubkey}`],
    [409, 'POST', `${inChannel}/unarchive`],
    [200, 'POST', `${inChannel}/archive`],
    [409, 'POST', `${inChannel}/archive`],
    [200, 'GET', `/events/${event_id}`],
    [404, 'GET', `/users/${'ab'.repeat(32)}/profile`],
    [409, 'PUT', '/users/me/profile', { nip05_handle: `${other.name}@localhost` }],
    [200, 'DELETE', inChannel],
    [404, 'GET', inChannel],
  ]) {
    const response = await person.fetch(`/api${path}`, { method, body: JSON.stringify(body) });
    expect([response.status, 'error' in (await response.json())], `${method} ${path}`).toEqual([status, status > 200]);
  }
});
