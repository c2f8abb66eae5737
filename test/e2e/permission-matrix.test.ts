import { beforeAll, describe, expect, test } from 'vitest';
import { OUTSIDE_INTERFACES, refused } from '../support/interfaces.ts';
import { startRelay } from '../support/relay.ts';

// The outsider was a member once, and is an admin of the workspace. Neither gives any right in a channel.
const READERS = ['owner', 'admin', 'member', 'guest', 'bot', 'outsider'];
const MEMBERS = ['owner', 'admin', 'member', 'guest', 'bot'];
const MANAGERS = ['owner', 'admin'];
const OWNERS = ['owner'];
const NOBODY = [];

let founder, actor, ownAgent, colleague, newcomer, deputy;

const person = ({ pubkey }, role) => (role ? { pubkey, role } : { pubkey });

/**
 * Who may do what in a channel that they can read, in the order in which it is tried. The input is added to the
 * channel's id, unless it names a message. `stores: false` marks what may succeed and add nothing to the log.
 */
const actions = ({ own, theirs }) => [
  ['read the settings', READERS, 'get_channel', {}, { stores: false }],
  ['read the history', READERS, 'get_channel_history', {}, { stores: false }],
  ['read the members', READERS, 'list_channel_members', {}, { stores: false }],
  ['post', READERS, 'send_message', { content: 'Hello' }],
  ['react', READERS, 'add_reaction', { event_id: theirs, emoji: '👍' }],
  ['pin', READERS, 'pin_message', { event_id: theirs }],
  ['write the canvas', READERS, 'set_canvas', { content: '# Plan' }],
  ['edit their own message', READERS, 'edit_message', { event_id: own, content: 'Mine, edited' }],
  ["edit another's message", NOBODY, 'edit_message', { event_id: theirs, content: 'Not mine' }],
  ['delete their own message', READERS, 'delete_message', { event_id: own }],
  ["delete another's message", MANAGERS, 'delete_message', { event_id: theirs }],
  ['set the topic', MEMBERS, 'set_channel_topic', { topic: 'Today' }],
  ['rename', MANAGERS, 'update_channel', { name: 'renamed' }],
  ['add someone', READERS, 'add_channel_member', person(newcomer)],
  ['add someone as an admin', MANAGERS, 'add_channel_member', person(deputy, 'admin')],
  ["change a member's role", MANAGERS, 'add_channel_member', person(colleague, 'guest')],
  ['remove a member', MANAGERS, 'remove_channel_member', person(colleague)],
  ['remove their own agent', MEMBERS, 'remove_channel_member', person(ownAgent)],
  ['archive', MANAGERS, 'archive_channel', {}],
  ['unarchive', MANAGERS, 'unarchive_channel', {}, { archived: true }],
  ['join', READERS, 'join_channel', {}, { stores: false }],
  ['leave', READERS, 'leave_channel', {}],
  ['delete the channel', OWNERS, 'delete_channel', {}],
];

beforeAll(async () => {
  const { owner } = await startRelay();
  [founder, colleague, newcomer, deputy] = await Promise.all([1, 2, 3, 4].map(() => owner.mint({ person: true })));
  actor = await owner.mint({ person: true, scopes: [...founder.scopes, 'admin:channels', 'admin:users'] });
  ownAgent = await actor.mint();
});

async function channelWith(role, visibility) {
  const channel = await founder.channel({ visibility });
  const channel_id = channel.id;
  await founder.call('add_channel_member', { channel_id, ...person(actor, role === 'outsider' ? 'member' : role) });
  await founder.call('add_channel_member', { channel_id, pubkeys: [colleague.pubkey, ownAgent.pubkey] });
  const [own, theirs] = [await actor.post(channel, 'Mine'), await founder.post(channel, 'Theirs')];
  if (role === 'outsider') await actor.call('leave_channel', { channel_id });
  return { channel_id, own: own.event_id, theirs: theirs.event_id };
}

const headOf = async (channel) => (await founder.client.call('resolve_names', { channel, head: true })).head;

const REASONS = {
  hidden: /not found/,
  forbidden: /only (the channel's owners|members|its author|an owner)/,
  archived: /is archived/,
};

/** What came of an attempt. An answer that disagrees with the channel's log is a verdict of its own. */
async function verdictOn(call, channel_id, operation, input, stores) {
  const before = await headOf(channel_id);
  const { refusal } = await call(actor, operation, input.event_id ? input : { channel_id, ...input });
  const changed = (await headOf(channel_id)) !== before;
  if (!refusal) return stores && !changed ? 'accepted, yet not stored' : 'allowed';
  if (changed) return 'refused, yet stored';
  return Object.keys(REASONS).find((reason) => REASONS[reason].test(refusal)) ?? refusal;
}

describe.each(OUTSIDE_INTERFACES)('through %s', (_name, call) => {
  describe.each(['open', 'private'])('in a channel that is %s', (visibility) => {
    test.concurrent.for(READERS)('the %s', { timeout: 300_000 }, async (role, { expect }) => {
      const channel = await channelWith(role, visibility);
      const { channel_id } = channel;
      const [verdicts, expected] = [{}, {}];
      for (const [action, allowed, operation, input, { stores = true, archived } = {}] of actions(channel)) {
        if (archived) await founder.client.call('archive_channel', { channel_id });
        verdicts[action] = await verdictOn(call, channel_id, operation, input, stores);
        if (archived) await founder.client.call('unarchive_channel', { channel_id });
        if (action === 'leave' && role !== 'outsider') {
          await founder.call('add_channel_member', { channel_id, ...person(actor, role) });
        }
        expected[action] = allowed.includes(role) ? 'allowed' : 'forbidden';
        if (role === 'outsider' && visibility === 'private') expected[action] = 'hidden';
      }
      expect(verdicts).toEqual(expected);
    });
  });

  test('an archived channel is read, and refuses even its owner all but taking access away', async () => {
    const channel = await channelWith('owner', 'open');
    await founder.call('archive_channel', { channel_id: channel.channel_id });
    const [verdicts, expected] = [{}, {}];
    for (const [action, , operation, input, { stores = true } = {}] of actions(channel)) {
      if (['archive', 'unarchive', 'leave'].includes(action)) continue;
      verdicts[action] = await verdictOn(call, channel.channel_id, operation, input, stores);
      expected[action] = /^(read|remove|delete the channel)/.test(action) ? 'allowed' : 'archived';
    }
    expect(verdicts).toEqual(expected);
  });

  async function rolesIn(channel_id) {
    const { members } = await founder.call('list_channel_members', { channel_id });
    const roleOf = ({ pubkey }) => members.find((member) => member.pubkey === pubkey)?.role;
    return { founder: roleOf(founder), actor: roleOf(actor) };
  }

  test.each(['member', 'admin'])('an owner is neither demoted nor removed by a mere %s', async (role) => {
    const { channel_id } = await channelWith(role, 'open');
    // With a second owner, only the lack of authority can refuse it.
    await founder.call('add_channel_member', { channel_id, ...person(deputy, 'owner') });
    expect(await call(actor, 'add_channel_member', { channel_id, ...person(founder, 'member') })).toEqual(
      refused('only'),
    );
    expect(await call(actor, 'remove_channel_member', { channel_id, ...person(founder) })).toEqual(refused('only'));
    expect(await call(actor, 'add_channel_member', { channel_id, ...person(founder) })).not.toHaveProperty('refusal');
    expect(await rolesIn(channel_id)).toEqual({ founder: 'owner', actor: role });
  });

  test('a member cannot promote themselves, or change who can read', async () => {
    const { channel_id } = await channelWith('member', 'private');
    expect(await call(actor, 'add_channel_member', { channel_id, ...person(actor, 'owner') })).toEqual(refused('only'));
    expect(await call(actor, 'update_channel', { channel_id, visibility: 'open' })).toEqual(refused('only'));
    expect(await rolesIn(channel_id)).toEqual({ founder: 'owner', actor: 'member' });
    expect(await founder.call('get_channel', { channel_id })).toMatchObject({ visibility: 'private' });
  });

  test('the sole owner stays one until there is another', async () => {
    const { channel_id } = await channelWith('member', 'open');
    const self = (role) => ({ channel_id, ...person(founder, role) });
    expect(await call(founder, 'add_channel_member', self())).not.toHaveProperty('refusal');
    expect(await call(founder, 'add_channel_member', self('member'))).toEqual(refused('last owner'));
    expect(await call(founder, 'remove_channel_member', self())).toEqual(refused('last owner'));
    expect(await call(founder, 'leave_channel', { channel_id })).toEqual(refused('last owner'));
    expect(await rolesIn(channel_id)).toEqual({ founder: 'owner', actor: 'member' });

    await call(founder, 'add_channel_member', { channel_id, ...person(actor, 'owner') });
    await call(founder, 'add_channel_member', self('member'));
    expect(await rolesIn(channel_id)).toEqual({ founder: 'member', actor: 'owner' });
  });

  test('of two owners who leave at once, one has to stay', async () => {
    const { channel_id } = await channelWith('owner', 'open');
    const answers = await Promise.all([founder, actor].map((owner) => call(owner, 'leave_channel', { channel_id })));
    expect(answers.filter(({ refusal }) => refusal)).toEqual([refused('last owner')]);
    expect(Object.values(await rolesIn(channel_id)).filter(Boolean)).toEqual(['owner']);
  });
});
