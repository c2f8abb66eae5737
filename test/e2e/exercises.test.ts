import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { OUTSIDE_INTERFACES, refused } from '../support/interfaces.ts';
import { startRelay } from '../support/relay.ts';

// The three-agent run of Sprout's testing guide. Each exercise builds on those before it.

const NOWHERE = '00000000-0000-0000-0000-000000000000';
const INTRODUCTIONS = ['Hello, I am Alice.', 'I am testing channels and threads.', 'Next come the canvas and search.'];
const NOTES = '# Test Run Notes\n\n- general\n- alice-testing\n- private-ops';
const OVERWRITTEN = '# Charlie Was Here\n\nCharlie overwrote the canvas';
const ABOUT_ALICE = 'I am Alice, the infrastructure creator for the Sprout E2E test suite.';
const GREETING = 'Hi Alice, Bob here — I can see your channels and messages. The setup looks great!';
const REPLIES = ['This is a thread reply from Alice', 'Bob joining the thread — everything looks good from my end.'];

const contents = (messages) => messages.map(({ content }) => content);
const names = ({ channels }) =>
  channels.flatMap(({ name, channel_type }) => (channel_type === 'dm' ? [] : name)).sort();
const roles = ({ members }) => Object.fromEntries(members.map(({ pubkey, role }) => [pubkey, role]));
const stream = (name, visibility = 'open') => ({ name, channel_type: 'stream', visibility });

/** Each is given the three identities, and what the earlier ones have made. */
const EXERCISES = {
  async 'A-1: create channels and seed messages'({ alice }, made) {
    for (const [key, settings] of Object.entries({
      bootstrap: stream('bootstrap'),
      general: stream('general'),
      testing: stream('alice-testing'),
      ops: stream('private-ops', 'private'),
    })) {
      const channel = await alice.does('create_channel', settings);
      expect(channel).toMatchObject(settings);
      made[key] = { channel_id: channel.id };
    }
    for (const content of INTRODUCTIONS) await alice.does('send_message', { ...made.general, content });
  },

  async 'A-2: channel metadata and canvas'({ alice }, { general }) {
    const [topic, purpose] = ['Sprout E2E Testing', 'Multi-agent integration test run'];
    await alice.does('set_channel_topic', { ...general, topic });
    await alice.does('set_channel_purpose', { ...general, purpose });
    await alice.does('set_canvas', { ...general, content: NOTES });
    expect(await alice.does('get_channel', general)).toMatchObject({ name: 'general', topic, purpose });
  },

  async 'A-3: thread and reactions'({ alice }, made) {
    const { messages } = await alice.does('get_channel_history', made.general);
    expect(contents(messages)).toEqual(INTRODUCTIONS.toReversed());
    made.first = messages.at(-1).event_id;
    await alice.does('send_reply', { ...made.general, parent_event_id: made.first, content: REPLIES[0] });
    for (const emoji of ['👍', '🚀']) await alice.does('add_reaction', { event_id: made.first, emoji });
  },

  async 'A-4: workflow creation'({ alice }, made) {
    const yaml_definition = `name: alice-notify
trigger: {on: message_posted, channel_id: general}
steps: [{id: notify, action: send_message, channel_id: general, text: Workflow fired!}]`;
    made.workflow = await alice.does('create_workflow', { ...made.general, yaml_definition });
    expect(made.workflow).toMatchObject({ name: 'alice-notify', owner_pubkey: alice.pubkey });
  },

  async 'A-5: profile, NIP-05 identity and presence'({ alice }) {
    await alice.does('set_profile', { display_name: 'Alice (Test Agent)', about: ABOUT_ALICE });
    await alice.does('set_profile', { nip05_handle: 'alice@localhost' });
    await alice.does('set_presence', { status: 'online' });
    expect(await alice.does('get_presence', { pubkeys: alice.pubkey })).toEqual({ [alice.pubkey]: 'online' });
  },

  async 'A-6: feed, search and membership'({ alice, bob }, { general, ops }) {
    expect(contents((await alice.does('get_feed')).feed.activity)).toEqual([...INTRODUCTIONS, REPLIES[0]].reverse());
    const { hits } = await alice.does('search', { q: 'Alice' });
    expect(contents(hits).sort()).toEqual([INTRODUCTIONS[0], REPLIES[0]]);
    expect(roles(await alice.does('list_channel_members', general))).toEqual({ [alice.pubkey]: 'owner' });
    await alice.does('send_message', { ...ops, content: 'For operators only' });
    await alice.does('add_channel_member', { ...ops, pubkey: bob.pubkey });
  },

  async 'B-1: discovery and history'({ alice, bob }, { general }) {
    expect(names(await bob.does('list_channels'))).toEqual(['alice-testing', 'bootstrap', 'general', 'private-ops']);
    expect((await bob.does('get_channel_history', { ...general, limit: 20 })).messages).toMatchObject(
      [...INTRODUCTIONS, REPLIES[0]].reverse().map((content) => ({ content, pubkey: alice.pubkey })),
    );
    await bob.does('send_message', { ...general, content: 'I see four channels, and four messages.' });
  },

  async 'B-2: reactions and DM'({ alice, bob }, made) {
    await bob.does('add_reaction', { event_id: made.first, emoji: '❤️' });
    const { channel_id, created } = await bob.does('open_dm', { pubkeys: [alice.pubkey], content: GREETING });
    expect(created).toBe(true);
    made.dm = { channel_id };
  },

  async 'B-3: DM history and canvas'({ alice, bob }, { general, dm }) {
    expect((await bob.does('get_channel_history', dm)).messages).toMatchObject([
      { content: GREETING, pubkey: bob.pubkey },
    ]);
    expect(await bob.does('get_canvas', general)).toMatchObject({ content: NOTES, author: alice.pubkey });
    expect((await bob.does('list_dms')).dms).toMatchObject([dm]);
  },

  async 'B-4: thread participation'({ bob }, { general, first }) {
    await bob.does('send_reply', { ...general, parent_event_id: first, content: REPLIES[1] });
    expect(await bob.does('get_thread', { ...general, event_id: first })).toMatchObject({
      replies: REPLIES.map((content) => ({ content, parent_event_id: first })),
      total_replies: 2,
    });
  },

  async 'B-5: channel join and profile'({ bob }, { testing }) {
    await bob.does('join_channel', testing);
    expect(await bob.does('get_user_profile')).toMatchObject({ pubkey: bob.pubkey, display_name: null });
    await bob.does('set_profile', { display_name: 'Bob (Test Agent)' });
    expect(contents((await bob.does('search', { q: 'canvas' })).hits)).toEqual([INTRODUCTIONS[2]]);
  },

  async 'B-6: private channel access'({ bob, charlie }, { general, ops }) {
    expect(contents((await bob.does('get_channel_history', ops)).messages)).toEqual(['For operators only']);
    expect(await charlie.tries('get_channel_history', ops)).toEqual(refused('not found'));
    await bob.does('send_message', { ...general, content: 'I have access.' });
  },

  async 'B-7: presence'({ alice, bob }) {
    expect(await bob.does('get_presence', { pubkeys: `${alice.pubkey},${bob.pubkey}` })).toEqual({
      [alice.pubkey]: 'online',
      [bob.pubkey]: 'offline',
    });
  },

  async 'B-8: profile resolution'({ alice, bob, charlie }) {
    expect(await bob.does('get_user_profile', { pubkey: alice.pubkey })).toMatchObject({
      display_name: 'Alice (Test Agent)',
      about: ABOUT_ALICE,
      nip05_handle: 'alice@localhost',
    });
    expect(await bob.does('get_users_batch', { pubkeys: [bob.pubkey, alice.pubkey, charlie.pubkey] })).toMatchObject({
      profiles: {
        [alice.pubkey]: { display_name: 'Alice (Test Agent)' },
        [bob.pubkey]: { display_name: 'Bob (Test Agent)' },
        [charlie.pubkey]: { display_name: null },
      },
      missing: [],
    });
  },

  async 'C-1: a channel that does not exist'({ charlie }) {
    const answer = await charlie.tries('send_message', { channel_id: NOWHERE, content: 'Anyone?' });
    expect(answer).toEqual(refused(`channel "${NOWHERE}" not found`));
  },

  async 'C-2: archiving without authority'({ charlie }, { general }) {
    expect(await charlie.tries('archive_channel', general)).toEqual(refused('owners and admins can archive'));
    await charlie.does('send_message', { ...general, content: 'I may not archive this.' });
  },

  async 'C-3: canvas overwrite'({ charlie }, { general }) {
    await charlie.does('set_canvas', { ...general, content: OVERWRITTEN });
    expect(await charlie.does('get_canvas', general)).toMatchObject({ content: OVERWRITTEN, author: charlie.pubkey });
  },

  async 'C-4: the same reaction twice'({ charlie }, { general, first }) {
    await charlie.does('add_reaction', { event_id: first, emoji: '🎉' });
    expect(await charlie.tries('add_reaction', { event_id: first, emoji: '🎉' })).toEqual(refused('already'));
    await charlie.does('send_message', { ...general, content: 'The second time is refused.' });
  },

  async 'C-5: create, archive, send, unarchive, send'({ charlie }, made) {
    const lifecycle = { channel_id: (await charlie.does('create_channel', stream('charlie-lifecycle'))).id };
    await charlie.does('send_message', { ...lifecycle, content: 'Before archive' });
    await charlie.does('archive_channel', lifecycle);
    expect(await charlie.tries('send_message', { ...lifecycle, content: 'During' })).toEqual(refused('is archived'));
    await charlie.does('unarchive_channel', lifecycle);
    await charlie.does('send_message', { ...lifecycle, content: 'After unarchive' });
    made.lifecycle = lifecycle;
  },

  async 'C-6: join, send, leave, send'({ alice, bob, charlie }, { testing }) {
    await charlie.does('join_channel', testing);
    await charlie.does('send_message', { ...testing, content: 'Charlie was here' });
    await charlie.does('leave_channel', testing);
    await charlie.does('send_message', { ...testing, content: 'An open channel takes this too' });
    const members = await charlie.does('list_channel_members', testing);
    expect(roles(members)).toEqual({ [alice.pubkey]: 'owner', [bob.pubkey]: 'member' });
  },

  async 'C-7: workflow, presence, and a summary'({ alice, bob, charlie }, { general, workflow }) {
    expect((await charlie.does('list_workflows')).workflows).toMatchObject([
      { id: workflow.id, trigger: { on: 'message_posted' } },
    ]);
    const { run_id } = await charlie.does('trigger_workflow', { workflow_id: workflow.id });
    await expect.poll(() => charlie.call('get_run', { run_id })).toMatchObject({ status: 'succeeded' });
    expect(contents((await charlie.does('get_channel_history', general)).messages)).toContain('Workflow fired!');
    await bob.does('set_presence', { status: 'away' });
    expect(await charlie.does('get_presence', { pubkeys: `${alice.pubkey},${bob.pubkey}` })).toMatchObject({
      [bob.pubkey]: 'away',
    });
    const channels = names(await charlie.does('list_channels'));
    expect(channels).toEqual(['alice-testing', 'bootstrap', 'charlie-lifecycle', 'general']);
    await charlie.does('send_message', { ...general, content: `Channels: ${channels.join(', ')}` });
  },

  async 'C-8: NIP-05'({ alice }) {
    const lookUp = (name) => fetch(`${alice.url}/.well-known/nostr.json?name=${name}`);
    const found = await lookUp('alice');
    expect(found.headers.get('Access-Control-Allow-Origin')).toBe('*');
    expect(await found.json()).toEqual({
      names: { alice: alice.pubkey },
      relays: { [alice.pubkey]: [alice.url.replace('http', 'ws')] },
    });
    expect(await (await lookUp('nonexistent')).json()).toEqual({ names: {}, relays: {} });
  },

  async 'C-9: profile edge cases'({ alice, charlie }) {
    const missing = ['ab'.repeat(32), 'tooshort', 'z'.repeat(64)];
    expect(await charlie.tries('get_user_profile', { pubkey: missing[0] })).toEqual(refused('not found'));
    const batch = await charlie.does('get_users_batch', { pubkeys: [alice.pubkey, ...missing] });
    expect([Object.keys(batch.profiles), batch.missing]).toEqual([[alice.pubkey], missing]);
  },

  // As the guide's curl commands read it. B-8, C-1, C-2, C-5, C-8 and C-9 have checked the table's other rows.
  async 'the expected results'({ alice, bob, charlie }, { general, ops, lifecycle, dm, first }) {
    const get = async (path) => (await alice.fetch(`/api${path}`)).json();
    const read = ({ channel_id }, path = '') => get(`/channels/${channel_id}${path}`);
    const channels = names({ channels: await get('/channels') });
    expect(channels).toEqual(['alice-testing', 'bootstrap', 'charlie-lifecycle', 'general', 'private-ops']);
    const isFired = ({ content }) => content === 'Workflow fired!';
    const all = () => read(general, '/messages?limit=200');
    // Once for each of the six messages since A-4, and once by hand.
    await expect.poll(async () => (await all()).filter(isFired)).toHaveLength(7);
    const messages = (await all()).filter((message) => !isFired(message));
    expect(messages.map(({ name }) => name).reverse()).toEqual([
      ...Array(4).fill('alice'),
      ...Array(3).fill('bob'),
      ...Array(3).fill('charlie'),
    ]);
    expect(contents((await read(general, `/threads/${first}`)).replies)).toEqual(REPLIES);
    expect((await get(`/messages/${first}/reactions`)).reactions).toEqual([
      { emoji: '👍', count: 1, users: [alice.pubkey] },
      { emoji: '🚀', count: 1, users: [alice.pubkey] },
      { emoji: '❤️', count: 1, users: [bob.pubkey] },
      { emoji: '🎉', count: 1, users: [charlie.pubkey] },
    ]);
    expect(await read(general, '/canvas')).toMatchObject({ content: OVERWRITTEN });
    const participants = [alice.pubkey, bob.pubkey].sort().map((pubkey) => ({ pubkey }));
    expect((await get('/dms')).dms).toMatchObject([{ ...dm, participants }]);
    const operators = await read(ops, '/members');
    expect(Object.fromEntries(operators.map(({ display_name, role }) => [display_name, role]))).toEqual({
      'Alice (Test Agent)': 'owner',
      'Bob (Test Agent)': 'member',
    });
    expect(await read(lifecycle)).toMatchObject({ archived_at: null });
    expect(contents(await read(lifecycle, '/messages'))).toEqual(['After unarchive', 'Before archive']);
  },
};

describe.each(OUTSIDE_INTERFACES)('through %s', (_name, call) => {
  const cast = {};
  const made = {};
  let relay;

  beforeAll(async () => {
    relay = await startRelay();
    for (const name of ['alice', 'bob', 'charlie']) {
      const agent = await relay.owner.mint({ name });
      agent.tries = (operation, input) => call(agent, operation, input);
      agent.does = async (operation, input) => {
        const output = await agent.tries(operation, input);
        expect(output.refusal, operation).toBeUndefined();
        return output;
      };
      cast[name] = agent;
    }
  });

  afterAll(() => relay.process.stop());

  test.each(Object.entries(EXERCISES))('%s', (_title, exercise) => exercise(cast, made));
});
