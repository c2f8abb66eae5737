import { randomUUID } from 'node:crypto';
import { finalizeEvent } from 'nostr-tools/pure';
import { parse } from 'yaml';
import { socketOf } from './nostr-socket.ts';

// A client that knows only the kinds and tags of Buzz's protocol. It answers to the operations' names, with as many of
// their fields as events can tell.

class Refused extends Error {}

const tag = (event, name) => event?.tags.find(([each]) => each === name)?.[1] ?? null;
const marked = (event, marker) => event.tags.find(([name, , , each]) => name === 'e' && each === marker)?.[1];
const keysIn = (event) => event.tags.filter(([name]) => name === 'p');
const asTags = (fields) => Object.entries(fields).filter(([, value]) => value !== undefined);
const workflowOf = (event) => ({ ...parse(event.content), id: tag(event, 'd'), owner_pubkey: tag(event, 'actor') });
const lastDates = new Map();

/** Nostr orders by date alone, so each event on a relay is dated after the one before, starting ten minutes ago. */
function nextDate(url) {
  lastDates.set(url, Math.min((lastDates.get(url) ?? Date.now() / 1000 - 600) + 1, Date.now() / 1000));
  return Math.floor(lastDates.get(url));
}

function clientFor(member, socket) {
  async function publish(kind, tags, content = '') {
    const event = finalizeEvent({ kind, tags, content, created_at: nextDate(member.url) }, member.key.secret);
    const { ok, reason } = await socket.publish(event);
    if (!ok) throw new Refused(reason);
    return { event_id: event.id, ...(reason.startsWith('response:') && JSON.parse(reason.slice('response:'.length))) };
  }

  const query = (filter) => socket.query(filter).catch(({ message }) => Promise.reject(new Refused(message)));

  async function one(filter) {
    const [event] = await query(filter);
    if (!event) throw new Refused('not found');
    return event;
  }

  const inChannel = (kind, channelId, tags = [], content = '') => publish(kind, [['h', channelId], ...tags], content);
  const change = ({ channel_id, description: about, ...fields }) =>
    inChannel(9002, channel_id, asTags({ ...fields, about }));

  const about =
    (kind) =>
    async ({ event_id, content }) =>
      inChannel(kind, tag(await one({ ids: [event_id] }), 'h'), [['e', event_id]], content);

  const channelOf = (event) => ({
    id: tag(event, 'd'),
    name: tag(event, 'name'),
    channel_type: tag(event, 't'),
    visibility: event.tags.some(([name]) => name === 'private') ? 'private' : 'open',
    topic: tag(event, 'topic'),
    purpose: tag(event, 'purpose'),
    archived_at: tag(event, 'archived') && event.created_at,
    participants: keysIn(event).map(([, pubkey]) => ({ pubkey })),
  });
  const channels = async () => (await query({ kinds: [39000] })).map(channelOf);

  const messages = async (filter) =>
    (await query({ kinds: [9], ...filter })).map(({ id, pubkey, content }) => ({ event_id: id, pubkey, content }));

  async function profileOf(pubkey) {
    const [event] = await query({ kinds: [0], authors: [pubkey] });
    return event && JSON.parse(event.content);
  }

  const calls = {
    async create_workflow({ channel_id, yaml_definition }) {
      const { workflow_id } = await inChannel(30620, channel_id, [['d', randomUUID()]], yaml_definition);
      return workflowOf(await one({ kinds: [30620], '#d': [workflow_id] }));
    },
    list_workflows: async () => ({ workflows: (await query({ kinds: [30620] })).map(workflowOf) }),
    trigger_workflow: ({ workflow_id }) => publish(46020, [['d', workflow_id]]),
    async create_channel(settings) {
      const id = randomUUID();
      await inChannel(9007, id, asTags(settings));
      return calls.get_channel({ channel_id: id });
    },
    get_channel: async ({ channel_id }) => channelOf(await one({ kinds: [39000], '#d': [channel_id] })),
    list_channels: async () => ({ channels: await channels() }),
    update_channel: change,
    set_channel_topic: change,
    set_channel_purpose: change,
    archive_channel: (input) => change({ ...input, archived: 'true' }),
    unarchive_channel: (input) => change({ ...input, archived: 'false' }),
    delete_channel: ({ channel_id }) => inChannel(9008, channel_id),
    join_channel: ({ channel_id }) => inChannel(9021, channel_id),
    leave_channel: ({ channel_id }) => inChannel(9022, channel_id),
    add_channel_member: ({ channel_id, pubkey: p, role }) => inChannel(9000, channel_id, asTags({ p, role })),
    remove_channel_member: ({ channel_id, pubkey }) => inChannel(9001, channel_id, [['p', pubkey]]),
    list_channel_members: async ({ channel_id }) => ({
      members: keysIn(await one({ kinds: [39002], '#d': [channel_id] })).map(([, pubkey, , role]) => ({
        pubkey,
        role,
      })),
    }),
    set_canvas: ({ channel_id, content }) => inChannel(40100, channel_id, [], content),
    async get_canvas({ channel_id }) {
      const [event] = await query({ kinds: [40100], '#h': [channel_id], limit: 1 });
      return { content: event?.content ?? null, author: event?.pubkey ?? null };
    },
    send_message: ({ channel_id, content }) => inChannel(9, channel_id, [], content),
    send_reply: ({ channel_id, parent_event_id, content }) =>
      inChannel(9, channel_id, [['e', parent_event_id, '', 'reply']], content),
    send_typing: ({ channel_id }) => inChannel(20002, channel_id),
    edit_message: about(40003),
    pin_message: about(40004),
    async delete_message(input) {
      const { pubkey } = await one({ ids: [input.event_id] });
      return pubkey === member.pubkey ? publish(5, [['e', input.event_id]]) : about(9005)(input);
    },
    get_channel_history: async ({ channel_id, limit }) => ({ messages: await messages({ '#h': [channel_id], limit }) }),
    async get_thread({ channel_id, event_id }) {
      const replies = (await query({ kinds: [9], '#h': [channel_id], '#e': [event_id] })).reverse();
      return {
        replies: replies.map((reply) => ({ ...reply, parent_event_id: marked(reply, 'reply') })),
        total_replies: replies.length,
      };
    },
    add_reaction: ({ event_id, emoji }) => publish(7, [['e', event_id]], emoji),
    async get_reactions({ event_id }) {
      const events = (await query({ kinds: [7], '#e': [event_id] })).reverse();
      const groups = [...Map.groupBy(events, ({ content }) => content)];
      return { reactions: groups.map(([emoji, same]) => ({ emoji, users: same.map(({ pubkey }) => pubkey) })) };
    },
    async open_dm({ pubkeys, content }) {
      const tags = pubkeys.map((pubkey) => ['p', pubkey]);
      const dm = await publish(41010, tags);
      if (content) await inChannel(9, dm.channel_id, [], content);
      return dm;
    },
    list_dms: async () => ({
      dms: (await channels()).flatMap(({ id, channel_type, participants }) =>
        channel_type === 'dm' ? { channel_id: id, participants } : [],
      ),
    }),
    get_feed: async () => ({ feed: { activity: await messages({ limit: 20 }) } }),
    search: async ({ q }) => ({ hits: await messages({ search: q }) }),
    async set_profile({ nip05_handle: nip05, ...fields }) {
      return publish(0, [], JSON.stringify({ ...(await profileOf(member.pubkey)), ...fields, nip05 }));
    },
    async get_user_profile({ pubkey = member.pubkey }) {
      const profile = await profileOf(pubkey);
      if (!profile && pubkey !== member.pubkey) throw new Refused('not found');
      return { pubkey, display_name: null, ...profile, nip05_handle: profile?.nip05 };
    },
    set_presence: ({ status }) => publish(20001, [], status),
    /** Presence is not stored, so Buzz's tools ask the bridge. */
    async get_presence({ pubkeys }) {
      const authors = pubkeys.split(',');
      const body = JSON.stringify([{ kinds: [20001], authors }]);
      const events = await (await member.fetch('/query', { method: 'POST', body })).json();
      const statusOf = (pubkey) => events.find((event) => tag(event, 'p') === pubkey)?.content ?? 'offline';
      return Object.fromEntries(authors.map((pubkey) => [pubkey, statusOf(pubkey)]));
    },
    /** No event says that a member without a profile exists. */
    get_users_batch: (input) => member.call('get_users_batch', input),
  };
  return calls;
}

export async function plainNostr(member, name, input = {}) {
  const calls = clientFor(member, await socketOf(member));
  return calls[name](input).catch((error) =>
    error instanceof Refused ? { refusal: error.message } : Promise.reject(error),
  );
}
