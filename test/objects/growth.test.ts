import { describe, expect, test } from 'vitest';
import { CATALOGUE } from '../../operations/catalogue.ts';
import { nowSeconds, sign } from '../../protocol/event.ts';
import { SCOPES } from '../../protocol/identity.ts';
import { draftMessage } from '../../protocol/message-events.ts';
import { answer, WORKFLOW } from '../support/agent-work.ts';
import { holdBackground } from '../support/background.ts';
import { billOf } from '../support/meter.ts';
import { indexStubs, owner } from '../support/workerd.ts';

const SMALL = 3;
const ADDED = 9 * SMALL;
/** Each part of the index counts a reader's channels up to about this many, to choose how it reads. */
const MANY_CHANNELS = 32 * (2 * indexStubs().length - 1);
const page = { limit: 2 };
const NOTES = { path: 'notes.md', content: 'Noon' };
const SECRET = { name: 'TOKEN', value: 'secret', hosts: ['api.example.com'] };
const APPROVAL = (from) =>
  WORKFLOW.replace('send_message\n    text', `request_approval\n    from: ${from}\n    message`);

/**
 * `admin` is in every channel. `guest` is only in one, to which nothing is added, so that the rest of the store is hidden
 * from them and lies in front of what they can see.
 */
async function found() {
  const admin = await owner.mint({ person: true, scopes: SCOPES });
  const [guest, agent, requester] = [await admin.mint({ person: true }), await admin.mint(), await admin.mint()];
  const local = await admin.mint({ person: true });
  const cast = { admin, guest, local, agent, requester, harness: await agent.harness() };
  const [quiet, channel] = [await privateChannel(cast, guest), await privateChannel(cast, local)];
  for (let n = 0; n < SMALL; n++) {
    await automate(cast, quiet);
    await admin.post(quiet, 'A quiet aardvark', { mentions: [guest.pubkey] });
  }
  for (let n = 0; n < MANY_CHANNELS; n++) await admin.channel({ visibility: 'private' });
  const { event_id } = await admin.post(channel, 'An aardvark');
  for (let n = 0; n < SMALL; n++) await admin.post(channel, 'A reply', { parent_event_id: event_id });
  await admin.call('pin_message', { event_id });
  await admin.call('add_reaction', { event_id, emoji: '👍' });
  await admin.call('set_secret', SECRET);
  await admin.call('write_agent_memory', { agent: agent.pubkey, channel_id: channel.id, ...NOTES });
  await admin.call('open_dm', { pubkeys: [guest.pubkey], content: 'Hello' });
  return { ...cast, channel, channel_id: channel.id, event_id, ...(await automate(cast, channel)) };
}

async function privateChannel({ admin, agent, requester }, ...people) {
  const channel = await admin.channel({ name: `c-${crypto.randomUUID()}`, visibility: 'private' });
  await admin.call('add_channel_member', {
    channel_id: channel.id,
    pubkeys: [agent, requester, ...people].map(({ pubkey }) => pubkey),
  });
  return channel;
}

/** A run, a task, a workflow that waits for approval, and a trigger. */
async function automate({ admin, agent, requester, harness }, { id: channel_id }) {
  await admin.call('send_message', { channel_id, content: 'What time is it?', mentions: [agent.pubkey] });
  const offer = await harness.offer();
  await answer(agent, harness, offer);
  const { task_id } = await agent.call('send_agent_message', {
    to: requester.pubkey,
    kind: 'task',
    body: 'Look',
    channel_id,
  });
  await agent.call('cancel_task', { task_id });
  const workflow = await admin.call('create_workflow', { channel_id, yaml_definition: APPROVAL(admin.pubkey) });
  await admin.call('trigger_workflow', { workflow_id: workflow.id });
  const when = { on: 'reaction_added', emoji: '🐛' };
  const trigger = await admin.call('create_trigger', {
    channel_id,
    name: 'bugs',
    ...when,
    agent: agent.pubkey,
    prompt: 'Look',
  });
  return { run_id: offer.lease.run_id, workflow_id: workflow.id, trigger_id: trigger.id };
}

let minted = 0;

/** Agents are listed by handle, so random ones would put a random number of people between them. */
const mintInOrder = (minter, person) => minter.mint({ name: `member-${1000 + minted++}`, person });

async function addOneOfEverything(world, drain) {
  const { admin, agent, harness, channel, channel_id, workflow_id } = world;
  // A harness that is silent for a minute is dropped.
  harness.send({ type: 'ready', instance: harness.instance, holding: [] });
  const [colleague, leaver] = [await mintInOrder(admin, true), await mintInOrder(admin, true)];
  const [own, peer] = [await privateChannel(world, colleague), await mintInOrder(colleague, false)];
  await automate(world, own);
  await admin.call('add_channel_member', { channel_id, pubkeys: [colleague.pubkey, peer.pubkey] });
  await admin.call('trigger_workflow', { workflow_id });
  await colleague.post(channel, 'Some words', {
    parent_event_id: (await admin.post(channel, 'A topic')).event_id,
    mentions: [admin.pubkey],
  });
  await colleague.call('add_reaction', { ...pick(await colleague.post(channel, 'More words')), emoji: '👍' });
  await colleague.call('pin_message', pick(await colleague.post(own, 'Hidden words')));
  await colleague.call('open_dm', { pubkeys: [admin.pubkey], content: 'Hello' });
  await colleague.call('set_secret', SECRET);
  await admin.call('write_agent_memory', { agent: agent.pubkey, channel_id: own.id, ...NOTES });
  await admin.call('create_invite');
  await leaver.channel({ visibility: 'private' });
  await admin.call('revoke_identity', { pubkey: leaver.pubkey });
  await drain();
}

/** A page of the feed reads all that was said in its last second, so the newest messages get a second each. */
async function postAhead({ agent, channel_id: channelId }, seconds) {
  for (let n = 0; n <= SMALL; n++) {
    const draft = { ...draftMessage({ channelId, content: 'News' }), created_at: nowSeconds() + seconds + n };
    await agent.call('publish_event', { event: sign(draft, agent.key) });
  }
}

const pick = ({ event_id }) => ({ event_id });

const forBoth = (name, input = {}) => ({
  [name]: ({ admin }) => admin.call(name, { ...page, ...input }),
  [`${name} of a guest`]: ({ guest }) => guest.call(name, { ...page, ...input }),
});

/** Each name begins with its operation's. A list that has no pages keeps its length while the rest of the store grows. */
const LISTS = {
  ...forBoth('list_channels'),
  'list_dms of a guest': ({ guest }) => guest.call('list_dms', page),
  ...forBoth('get_feed'),
  ...forBoth('get_feed_mentions'),
  ...forBoth('get_feed_actions'),
  ...forBoth('search', { q: 'aardvark' }),
  ...forBoth('list_agents'),
  ...forBoth('list_runs'),
  ...forBoth('list_tasks'),
  'list_runs of a member of one busy channel': ({ local }) => local.call('list_runs', page),
  'list_runs that have failed': ({ admin }) => admin.call('list_runs', { status: 'failed', ...page }),
  'list_runs that are running': ({ admin }) => admin.call('list_runs', { status: 'running', ...page }),
  'list_tasks that are open': ({ admin }) => admin.call('list_tasks', { status: 'open', ...page }),
  'list_tasks of an agent': ({ admin, requester }) => admin.call('list_tasks', { agent: requester.pubkey, ...page }),
  'list_tasks of a root': ({ admin, event_id }) => admin.call('list_tasks', { root: event_id, ...page }),
  'list_workflows of a guest, short of a page': ({ guest }) => guest.call('list_workflows', { limit: 50 }),
  ...forBoth('list_workflows'),
  ...forBoth('list_triggers'),
  ...forBoth('list_tokens'),
  ...forBoth('list_members'),
  'list_runs of an agent': ({ admin, agent }) => admin.call('list_runs', { agent: agent.pubkey, ...page }),
  'list_runs of a channel': ({ admin, channel_id }) => admin.call('list_runs', { channel_id, ...page }),
  list_channel_members: ({ admin, channel_id }) => admin.call('list_channel_members', { channel_id, ...page }),
  get_channel_history: ({ admin, channel_id }) => admin.call('get_channel_history', { channel_id, ...page }),
  get_thread: ({ admin, channel_id, event_id }) => admin.call('get_thread', { channel_id, event_id, ...page }),
  get_reactions: ({ admin, event_id }) => admin.call('get_reactions', { event_id }),
  list_pins: ({ admin, channel_id }) => admin.call('list_pins', { channel_id }),
  get_run: ({ admin, run_id }) => admin.call('get_run', { run_id, ...page }),
  get_trigger: ({ admin, trigger_id }) => admin.call('get_trigger', { trigger_id, ...page }),
  list_channel_workflows: ({ admin, channel_id }) => admin.call('list_channel_workflows', { channel_id, ...page }),
  get_workflow_runs: ({ admin, workflow_id }) => admin.call('get_workflow_runs', { workflow_id, ...page }),
  list_secrets: ({ admin }) => admin.call('list_secrets'),
  list_audit: ({ admin }) => admin.call('list_audit', page),
  list_invites: ({ admin }) => admin.call('list_invites', page),
  list_agent_memory: ({ admin, agent, channel_id }) =>
    admin.call('list_agent_memory', { agent: agent.pubkey, channel_id }),
  list_memory: ({ agent, turn }) => agent.call('list_memory', {}, { binding: { lease: turn.lease } }),
  check_inbox: ({ agent }) => agent.call('check_inbox'),
  list_models: ({ admin }) =>
    admin.call('list_models', { provider: 'openai-compatible', base_url: 'http://relay.test/v1' }),
};

const EVERYDAY = {
  send_message: ({ admin, channel }) => admin.post(channel, 'Some words'),
  'send_message, by the name of its channel': ({ admin, channel }) => admin.post({ id: channel.name }, 'Some words'),
  'send_message, with a mention': ({ admin, guest, channel }) => admin.post(channel, `Hello, @${guest.name}`),
  send_reply: ({ admin, channel_id, event_id }) =>
    admin.call('send_reply', { channel_id, parent_event_id: event_id, content: 'Yes' }),
  edit_message: ({ admin, event_id }) => admin.call('edit_message', { event_id, content: 'An aardvark' }),
  'add_reaction and remove_reaction': async ({ admin, event_id }) => {
    for (const name of ['add_reaction', 'remove_reaction']) await admin.call(name, { event_id, emoji: '🎉' });
  },
  delete_message: async ({ admin, channel }) => admin.call('delete_message', pick(await admin.post(channel, 'Oops'))),
  send_typing: ({ admin, channel_id }) => admin.call('send_typing', { channel_id }),
  mark_read: ({ admin, channel_id }) => admin.call('mark_read', { channel_id }),
  set_presence: ({ admin }) => admin.call('set_presence', { status: 'online' }),
  set_profile: ({ admin }) => admin.call('set_profile', { about: crypto.randomUUID() }),
  get_channel: ({ admin, channel_id }) => admin.call('get_channel', { channel_id }),
  set_channel_topic: ({ admin, channel_id }) =>
    admin.call('set_channel_topic', { channel_id, topic: crypto.randomUUID() }),
  create_channel: ({ admin }) => admin.channel({ visibility: 'private' }),
  'add_channel_member and remove_channel_member': async ({ admin, channel_id }) => {
    for (const name of ['add_channel_member', 'remove_channel_member'])
      await admin.call(name, { channel_id, pubkey: owner.pubkey });
  },
  'a mention and its answer': async ({ admin, agent, harness, channel }) => {
    await admin.post(channel, 'What time is it?', { mentions: [agent.pubkey] });
    await answer(agent, harness, await harness.offer());
  },
};

async function billsOf(works, world, drain) {
  const bills = {};
  for (const [name, work] of Object.entries(works)) {
    await work(world).then(drain);
    bills[name] = await billOf(() => work(world).then(drain));
  }
  return bills;
}

const CALLS = ['objectCalls', 'd1Queries', 'queueMessages'];
const READS = [...CALLS, 'rowsRead', 'd1RowsRead'];

/** Two pages differ by a few rows with what is on them. A scan reads at least one more for each addition. */
const slackOf = (field) => (CALLS.includes(field) ? 0 : ADDED - 1);

const growthOf = (small, large, fields) =>
  Object.keys(small).flatMap((name) =>
    fields.flatMap((field) => {
      const [before, after] = [small[name][field], large[name][field]];
      return after > before + slackOf(field) ? `${name}: ${field} from ${before} to ${after}` : [];
    }),
  );

describe('in a workspace ten times the size', () => {
  // Finding the orphans takes a look at every channel's owners.
  test('every operation that gives a list or a page is measured, except the search for orphaned channels', () => {
    const measured = Object.keys(LISTS).map((name) => name.split(' ')[0]);
    const lists = CATALOGUE.filter(({ list, input }) => list || 'cursor' in input.shape).map(({ name }) => name);
    expect(lists.filter((name) => !measured.includes(name))).toEqual(['list_orphaned_channels']);
  });

  test('a page reads no more rows, and nothing makes more calls', { timeout: 180_000 }, async () => {
    const { drain } = holdBackground();
    const world = await found();
    async function measureAfter(additions) {
      for (let n = 0; n < additions; n++) await addOneOfEverything(world, drain);
      await postAhead(world, 300 + 10 * additions);
      await world.admin.post(world.channel, 'Remember', { mentions: [world.agent.pubkey] });
      const turn = await world.harness.offer();
      const lists = await billsOf(LISTS, { ...world, turn }, drain);
      await answer(world.agent, world.harness, turn);
      return { lists, everyday: await billsOf(EVERYDAY, world, drain) };
    }
    const [small, large] = [await measureAfter(SMALL), await measureAfter(ADDED)];
    expect([...growthOf(small.lists, large.lists, READS), ...growthOf(small.everyday, large.everyday, CALLS)]).toEqual(
      [],
    );
  });
});
