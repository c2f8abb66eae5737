import { beforeAll, describe, expect, test } from 'vitest';
import { INTERFACES, refused } from '../support/interfaces.ts';
import { startRelay, unique } from '../support/relay.ts';

let owner;

beforeAll(async () => {
  ({ owner } = await startRelay());
});

describe.each(INTERFACES)('through %s', (_name, call) => {
  let ada, bob, bot;

  beforeAll(async () => {
    [ada, bob] = [await owner.mint({ person: true }), await owner.mint({ person: true })];
    bot = await ada.mint();
  });

  test('an open channel is created, found by name and joined', async () => {
    const name = unique('Café Crème');
    const made = await call(ada, 'create_channel', { name, description: 'Coffee' });
    expect(made).toMatchObject({
      name,
      visibility: 'open',
      channel_type: 'stream',
      role: 'owner',
      created_by: ada.pubkey,
    });
    const channel_id = `#${name.toUpperCase().normalize('NFD')}`;
    expect(await call(bob, 'get_channel', { channel_id })).toEqual({ ...made, role: null });
    expect(await call(bob, 'join_channel', { channel_id })).toEqual({ joined: true, role: 'member' });
    expect(await call(ada, 'join_channel', { channel_id })).toEqual({ joined: true, role: 'owner' });
    const listed = (await call(bob, 'list_channels')).channels.find(({ id }) => id === made.id);
    expect(listed).toMatchObject({ name, description: 'Coffee', role: 'member', member_count: 2, unread_count: 0 });
  });

  test('a private channel does not exist until one is added to it', async () => {
    const { id: channel_id, name } = await call(ada, 'create_channel', {
      name: unique('secret'),
      visibility: 'private',
    });
    expect(JSON.stringify(await call(bot, 'list_channels'))).not.toContain(channel_id);
    expect(await call(bot, 'get_channel', { channel_id: name })).toEqual(refused('not found'));
    for (const [operation, input] of [
      ['join_channel'],
      ['get_channel_history'],
      ['list_channel_members'],
      ['send_message', { content: 'Hello' }],
      ['add_channel_member', { pubkey: bot.pubkey }],
    ]) {
      expect(await call(bot, operation, { channel_id, ...input })).toEqual(refused('not found'));
    }

    const added = await call(ada, 'add_channel_member', { channel_id, pubkeys: [bot.name, 'nobody'], role: 'bot' });
    expect(added).toMatchObject({ added: [bot.pubkey], errors: [{ pubkey: 'nobody' }] });
    const { members } = await call(bot, 'list_channel_members', { channel_id: name });
    expect(Object.fromEntries(members.map((member) => [member.name, member.role]))).toEqual({
      [ada.name]: 'owner',
      [bot.name]: 'bot',
    });
    expect(await call(bot, 'add_channel_member', { channel_id, pubkey: ada.name, role: 'member' })).toEqual(
      refused('only'),
    );
  });

  test('messages form threads, and history includes replies unless asked otherwise', async () => {
    const { id: channel_id } = await ada.channel();
    const root = await call(ada, 'send_message', { channel_id, content: `-- "Hi" @${bob.name}, ünï 🌱\n$(two) lines` });
    const reply = await call(ada, 'send_reply', { channel_id, parent_event_id: root.event_id, content: 'Reply' });
    const deeper = await call(bot, 'send_message', { channel_id, parent_event_id: reply.event_id, content: 'Deeper' });
    expect(deeper).toMatchObject({ depth: 2, root_event_id: root.event_id, parent_event_id: reply.event_id });

    expect((await call(bob, 'get_channel_history', { channel_id })).messages).toMatchObject([
      { content: 'Deeper', name: bot.name },
      { content: 'Reply', pubkey: ada.pubkey },
      { content: `-- "Hi" @${bob.name}, ünï 🌱\n$(two) lines`, mentions: [bob.pubkey] },
    ]);
    expect(
      (await call(bob, 'get_channel_history', { channel_id, top_level: true, with_threads: true })).messages,
    ).toMatchObject([
      {
        event_id: root.event_id,
        thread_summary: { reply_count: 1, descendant_count: 2, participants: [ada.pubkey, bot.pubkey] },
      },
    ]);
    expect(await call(bob, 'get_thread', { channel_id, event_id: deeper.event_id, depth_limit: 1 })).toMatchObject({
      root: { event_id: root.event_id },
      replies: [{ content: 'Reply' }],
      total_replies: 2,
    });
  });

  test('equal messages are two, a retry is one, and pages have no gap', async () => {
    const { id: channel_id } = await ada.channel();
    const send = (more) => call(ada, 'send_message', { channel_id, content: 'Same', ...more });
    await Promise.all([send(), send()]);
    const first = await send({ idempotency_key: 'k' });
    expect(await send({ idempotency_key: 'k' })).toEqual({ ...first, duplicate: true });
    expect(await send({ idempotency_key: 'k', content: 'Other' })).toEqual(refused('idempotency key'));

    const page = await call(ada, 'get_channel_history', { channel_id, limit: 2 });
    const rest = await call(ada, 'get_channel_history', { channel_id, limit: 2, cursor: page.next_cursor });
    expect([...page.messages, ...rest.messages].map(({ seq }) => seq)).toEqual(
      [0, 1, 2].map((back) => first.seq - back),
    );
    expect(rest.next_cursor).toBeNull();
  });

  test('a missing scope and an unknown channel are named', async () => {
    const narrow = await ada.mint({ scopes: ['messages:read', 'messages:write', 'channels:read'] });
    expect(await call(narrow, 'create_channel', { name: 'nope' })).toEqual(refused('channels:write'));
    const nowhere = '00000000-0000-0000-0000-000000000000';
    expect(await call(narrow, 'send_message', { channel_id: nowhere, content: 'Hi' })).toEqual(
      refused(`"${nowhere}" not found`),
    );
  });
});

test('REST gives lists as bare arrays, with the next page in a Link header', async () => {
  const person = await owner.mint({ person: true });
  const body = JSON.stringify({ name: 'twin', channel_type: 'stream', visibility: 'private' });
  for (const _ of [1, 2, 3]) expect((await person.fetch('/api/channels', { method: 'POST', body })).status).toBe(201);

  const names = [];
  for (let path = '/api/channels?visibility=private&limit=2'; path;) {
    const response = await person.fetch(path);
    names.push((await response.json()).map(({ name }) => name));
    path = /<http:\/\/[^/]+(.*)>; rel="next"/.exec(response.headers.get('Link'))?.[1];
  }
  expect(names).toEqual([['twin', 'twin'], ['twin']]);
  expect((await person.client.call('get_channel', { channel_id: 'twin' })).refused).toBe('ambiguous_name');
});
