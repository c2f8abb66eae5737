import { beforeAll, describe, expect, test } from 'vitest';
import { INTERFACES } from '../support/interfaces.ts';
import { startRelay } from '../support/relay.ts';

let owner, reader, channel, root;
/** Every message that was posted, oldest first. */
const posted = [];

const idsOf = (messages) => messages.map(({ event_id }) => event_id);

async function allPages(name, input, list, { between } = {}) {
  const items = [];
  for (let cursor; cursor !== null; await between?.()) {
    const page = await reader.call(name, { ...input, cursor });
    expect(page[list].length).toBeLessThanOrEqual(input.limit);
    items.push(...page[list]);
    cursor = page.next_cursor;
  }
  return items;
}

// Many messages share a second. Between them lie other events, and some are deleted: a reply, a lone message, and
// two roots in a row whose threads go on.
beforeAll(async () => {
  ({ owner } = await startRelay());
  reader = await owner.mint({ person: true });
  channel = await owner.channel();
  const parents = { 3: 0, 4: 3, 5: 0, 8: 6, 9: 7, 10: 0, 12: 10, 13: 0 };
  for (let index = 0; index < 15; index++) {
    const more = { parent_event_id: posted[parents[index]]?.event_id, broadcast_to_channel: index === 5 };
    const receipt = await owner.post(channel, `Number ${index}, @${reader.name}`, more);
    posted.push({ ...receipt, isTop: receipt.depth === 0 || more.broadcast_to_channel });
    if (index % 3 === 0) await reader.call('add_reaction', { event_id: receipt.event_id, emoji: '👀' });
  }
  await owner.call('edit_message', { event_id: posted[1].event_id, content: `Edited, @${reader.name}` });
  for (const index of [2, 6, 7, 10]) {
    await owner.call('delete_message', { event_id: posted[index].event_id });
    Object.assign(posted[index], { deleted: true, isTop: index === 6 || index === 7 });
  }
  [root] = posted;
});

const standing = () => posted.filter(({ deleted }) => !deleted);

describe.each(['oldest', 'newest'])('%s first', (order) => {
  const inOrder = (messages) => idsOf(order === 'oldest' ? messages : messages.toReversed());

  test.each([1, 2, 3, 4, 11, 12])('pages of %i have no gap and no repeat', async (limit) => {
    const input = { channel_id: channel.id, order, limit };
    expect(idsOf(await allPages('get_channel_history', input, 'messages'))).toEqual(inOrder(standing()));
    expect(idsOf(await allPages('get_channel_history', { ...input, top_level: true }, 'messages'))).toEqual(
      inOrder(posted.filter(({ isTop }) => isTop)),
    );
    expect(idsOf(await allPages('get_thread', { ...input, event_id: root.event_id }, 'replies'))).toEqual(
      inOrder(standing().filter(({ root_event_id }) => root_event_id === root.event_id)),
    );
  });

  test.each(INTERFACES)("a message's seq starts the pages through %s", async (_name, call) => {
    const from = posted[8];
    const input = { channel_id: channel.id, order, limit: 3 };
    const first = await call(reader, 'get_channel_history', { ...input, cursor: String(from.seq) });
    const second = await call(reader, 'get_channel_history', { ...input, cursor: first.next_cursor });
    const beyond = standing().filter(({ seq }) => (order === 'oldest' ? seq > from.seq : seq < from.seq));
    expect(idsOf([...first.messages, ...second.messages])).toEqual(inOrder(beyond));
    expect(second.next_cursor).toBeNull();
  });

  test('posts and deletions between pages shift nothing', async () => {
    const busy = await owner.channel();
    const receipts = [];
    for (let index = 0; index < 9; index++) receipts.push(await owner.post(busy, `Number ${index}`));
    const original = inOrder(receipts);
    let pages = 0;
    async function between() {
      if (++pages > 2) return;
      await owner.call('delete_message', { event_id: original[2 * pages - 1] });
      receipts.push(await owner.post(busy, 'Meanwhile'));
    }
    const read = await allPages('get_channel_history', { channel_id: busy.id, order, limit: 2 }, 'messages', {
      between,
    });
    expect(idsOf(read)).toEqual(order === 'oldest' ? idsOf(receipts) : original);
  });
});

test.each([1, 4])('mentions come in pages of %i', async (limit) => {
  expect(idsOf(await allPages('get_feed_mentions', { limit }, 'items'))).toEqual(idsOf(standing().reverse()));
});

test('a summary counts the replies that stand', async () => {
  expect((await reader.thread(root)).root.thread_summary).toMatchObject({ reply_count: 3, descendant_count: 5 });
});

test('members and DMs come in pages', async () => {
  const others = await Promise.all([1, 2, 3, 4, 5].map(() => owner.mint({ person: true })));
  const pubkeys = others.map(({ pubkey }) => pubkey);
  await owner.call('add_channel_member', { channel_id: channel.id, pubkeys });
  const members = await allPages('list_channel_members', { channel_id: channel.id, limit: 2 }, 'members');
  expect(members.map(({ pubkey }) => pubkey).sort()).toEqual([owner.pubkey, ...pubkeys].sort());

  const channelIds = (dms) => dms.map(({ channel_id }) => channel_id).sort();
  const opened = await Promise.all(pubkeys.map((pubkey) => reader.call('open_dm', { pubkeys: [pubkey] })));
  expect(channelIds(await allPages('list_dms', { limit: 2 }, 'dms'))).toEqual(channelIds(opened));
});
