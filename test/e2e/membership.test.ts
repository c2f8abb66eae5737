import { npubEncode, nsecEncode } from 'nostr-tools/nip19';
import { beforeAll, describe, expect, test } from 'vitest';
import { SproutClient } from '../../client/client.ts';
import { DEFAULT_SCOPES, SCOPES } from '../../protocol/identity.ts';
import { newKeyPair, parseSecretKey } from '../../protocol/keys.ts';
import { NostrSocket, signed } from '../support/nostr-socket.ts';
import { runProgram } from '../support/processes.ts';
import { startRelay, unique } from '../support/relay.ts';

let relay, owner;

beforeAll(async () => {
  relay = await startRelay();
  ({ owner } = relay);
});

const clientOf = (key) => new SproutClient({ url: relay.url, credential: { key } });
const accept = ({ code }, key = newKeyPair(), name = unique('guest')) =>
  clientOf(key).call('accept_invite', { code, name });
const usableInvites = async () => (await owner.call('list_invites')).invites.map(({ invite_id }) => invite_id);
const refused = (code) => ({ refused: code });
const json = ({ stdout }) => JSON.parse(stdout);
const person = () => owner.mint({ person: true });

async function admin() {
  const member = await person();
  await owner.call('set_member_role', { pubkey: member.pubkey, role: 'admin' });
  return member;
}

describe('an invite', () => {
  test('lets a stranger in by `sprout join`, whose output is all that they need', async () => {
    const { url } = json(await owner.cli(['invites', 'create', '--json']));
    const joined = await runProgram('sprout', ['join', url, '--name', 'grace']);
    const env = Object.fromEntries(
      Array.from(joined.stdout.matchAll(/^export (\w+)=(.*)$/gm), (line) => line.slice(1)),
    );

    const me = json(await runProgram('sprout', ['whoami', '--json'], { env }));
    expect(me).toMatchObject({ name: 'grace', type: 'person', owner: null, scopes: DEFAULT_SCOPES });
    await NostrSocket.connect(relay.url, parseSecretKey(env.SPROUT_PRIVATE_KEY));
    expect(await runProgram('sprout', ['join', url, '--name', 'late'])).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('used up'),
    });
  });

  test('takes a key that its holder has already, and `sprout join` does not print it', async () => {
    const [{ url }, key] = [await owner.call('create_invite', { role: 'admin' }), newKeyPair()];
    const env = { SPROUT_PRIVATE_KEY: nsecEncode(key.secret) };
    expect(await clientOf(key).call('whoami', {})).toMatchObject(refused('not_invited'));
    const { code, stdout } = await runProgram('sprout', ['join', url, '--name', 'alan'], { env });
    expect([code, stdout]).toEqual([0, expect.not.stringContaining('nsec1')]);
    expect(await clientOf(key).call('whoami', {})).toMatchObject({ name: 'alan', scopes: SCOPES });
    expect((await runProgram('sprout', ['join', relay.url, '--name', 'alan'])).stderr).toContain('not an invite link');
  });

  test('admits no more than its limit, however many come at once', async () => {
    const invite = await owner.call('create_invite', { max_uses: 3 });
    const outcomes = await Promise.all(Array.from({ length: 8 }, () => accept(invite)));
    expect(outcomes.map((outcome) => outcome.refused ?? outcome.role).sort()).toEqual([
      ...Array(3).fill('member'),
      ...Array(5).fill('not_invited'),
    ]);
    expect(await usableInvites()).not.toContain(invite.invite_id);
  });

  test('is not used up by a taken handle or by a retry', async () => {
    const [invite, key] = [await owner.call('create_invite', { max_uses: 2 }), newKeyPair()];
    expect(await accept(invite, key, 'owner')).toMatchObject(refused('conflict'));
    const member = await accept(invite, key, 'linus');
    expect(await accept(invite, key, 'linus')).toEqual(member);
    const { invites } = await owner.call('list_invites');
    expect(invites).toContainEqual(expect.objectContaining({ invite_id: invite.invite_id, uses: 1 }));
    expect(JSON.stringify(invites)).not.toContain(invite.code);
  });

  test('expires', async () => {
    const invite = await owner.call('create_invite', { expires_in_hours: 1 / 3600 });
    await expect.poll(() => Date.now() / 1000).toBeGreaterThanOrEqual(invite.expires_at);
    expect(await accept(invite)).toMatchObject(refused('not_invited'));
    expect(await usableInvites()).not.toContain(invite.invite_id);
  });

  test.each([
    ['it is revoked', (_maker, { invite_id }) => owner.call('revoke_invite', { invite_id })],
    ['its maker is demoted', ({ pubkey }) => owner.call('set_member_role', { pubkey, role: 'member' })],
    ['its maker is removed', ({ pubkey }) => owner.call('revoke_identity', { pubkey })],
  ])('stops when %s, and those who joined stay', async (_name, stop) => {
    const [maker, early] = [await admin(), newKeyPair()];
    const invite = await maker.call('create_invite', { max_uses: 5 });
    await accept(invite, early);
    await stop(maker, invite);
    expect(await accept(invite)).toEqual(await accept({ code: 'guessed' }));
    expect(await accept(invite)).toMatchObject(refused('not_invited'));
    expect(await clientOf(early).call('whoami', {})).toMatchObject({ pubkey: early.pubkey });
  });

  test('does not tell a person that they have joined when their key is held as an agent', async () => {
    const key = newKeyPair();
    await (await person()).call('add_member', { pubkey: key.pubkey, agent: true, name: 'captive' });
    expect(await accept(await owner.call('create_invite'), key)).toMatchObject({
      refused: 'conflict',
      message: expect.stringContaining('agent @captive'),
    });
  });
});

describe('sprout members add', () => {
  test('admits a person for an admin, and an agent for anyone', async () => {
    const [member, first, second] = [await person(), newKeyPair(), newKeyPair()];
    expect(await member.cli(['members', 'add', first.pubkey])).toMatchObject({
      code: 4,
      stderr: expect.stringContaining('admin:users'),
    });
    expect((await owner.cli(['members', 'add', npubEncode(first.pubkey), '--name', 'edsger'])).code).toBe(0);
    expect((await member.cli(['members', 'add', second.pubkey, '--agent'])).code).toBe(0);

    expect(await clientOf(first).call('whoami', {})).toMatchObject({ name: 'edsger', scopes: DEFAULT_SCOPES });
    expect(await clientOf(second).call('whoami', {})).toMatchObject({ type: 'agent', owner: member.pubkey });
    expect((await member.cli(['members', 'list'])).stdout).toMatch(/^edsger +person +member +[0-9a-f]{64}$/m);
  });

  test('takes over nobody, and does not repeat a secret key', async () => {
    const [member, other] = [await person(), await person()];
    const { self } = await (await fetch(`${relay.url}/info`)).json();
    for (const pubkey of [other.pubkey, owner.pubkey, self]) {
      expect(await member.client.call('add_member', { pubkey, agent: true })).toMatchObject(refused('conflict'));
    }
    expect(await other.call('whoami')).toMatchObject({ type: 'person', owner: null });
    const { code, stderr } = await member.cli(['members', 'add', other.nsec, '--agent']);
    expect([code, stderr]).toEqual([2, expect.not.stringContaining(other.nsec)]);
  });
});

describe('roles', () => {
  const adminCalls = (subject) => [
    ['create_invite', {}],
    ['list_invites', {}],
    ['list_orphaned_channels', {}],
    ['mint_token', { name: unique('made'), person: true }],
    ['set_member_role', { pubkey: subject.pubkey, role: 'member' }],
    ['revoke_identity', { pubkey: subject.pubkey }],
  ];

  async function allowedTo(member) {
    const allowed = [];
    for (const [name, input] of adminCalls(await person())) {
      if (!(await member.client.call(name, input)).refused) allowed.push(name);
    }
    return allowed;
  }

  test('an admin runs the workspace with the token that they had, until demoted', async () => {
    const member = await person();
    expect(await allowedTo(member)).toEqual([]);
    expect(json(await owner.cli(['members', 'role', member.name, 'admin', '--json'])).role).toBe('admin');
    expect(await allowedTo(member)).toEqual(adminCalls(member).map(([name]) => name));

    const deputy = await member.mint({ scopes: ['admin:channels', 'channels:read'] });
    await owner.call('set_member_role', { pubkey: member.name, role: 'member' });
    expect(await allowedTo(member)).toEqual([]);
    expect((await deputy.call('whoami')).scopes).toEqual(['channels:read']);
  });

  test('the owner stays, and agents have none', async () => {
    const { client } = await admin();
    const { pubkey } = owner;
    expect(await client.call('set_member_role', { pubkey, role: 'member' })).toMatchObject(refused('forbidden'));
    expect(await client.call('revoke_identity', { pubkey })).toMatchObject(refused('forbidden'));
    const agent = await owner.mint();
    expect((await client.call('set_member_role', { pubkey: agent.name, role: 'admin' })).message).toMatch(/an agent/);
  });
});

test('sprout members remove ends every way in, for their agents too, and for good', async () => {
  const [member, channel] = [await person(), await owner.channel()];
  const agent = await member.mint();
  await member.post(channel, 'I was here');
  const socket = await NostrSocket.connect(relay.url, member.key);

  const { disabled } = json(await owner.cli(['members', 'remove', member.name, '--json']));

  expect(disabled.sort()).toEqual([member.pubkey, agent.pubkey].sort());
  expect(await socket.closed).toBe(4003);
  for (const { client, key } of [member, agent]) {
    for (const each of [client, clientOf(key)]) {
      expect(await each.call('whoami', {})).toMatchObject(refused('unauthenticated'));
    }
  }
  const invite = await owner.call('create_invite');
  expect(await accept(invite, member.key)).toMatchObject(refused('unauthenticated'));
  expect(await owner.client.call('add_member', { pubkey: member.pubkey })).toMatchObject(refused('forbidden'));
  expect(JSON.stringify(await owner.call('list_members'))).not.toContain(member.pubkey);
  expect((await owner.call('get_channel_history', { channel_id: channel.id })).messages).toMatchObject([
    { name: member.name, content: 'I was here' },
  ]);
});

describe('recovering a channel', () => {
  const orphans = async () => (await owner.call('list_orphaned_channels')).channels.map(({ id }) => id);
  const remove = ({ pubkey }) => owner.call('revoke_identity', { pubkey });

  test('is for an admin, once all its owners are gone', async () => {
    const [first, second, heir] = [await person(), await person(), await person()];
    const { id: channel_id, name } = await first.channel({ visibility: 'private' });
    await first.call('add_channel_member', { channel_id, pubkey: second.pubkey, role: 'owner' });
    await first.post({ id: channel_id }, 'The plans');
    const recover = (member, id = channel_id) => member.client.call('recover_channel', { channel_id: id });

    await remove(first);
    expect(await orphans()).not.toContain(channel_id);
    expect(await recover(owner)).toEqual(await recover(owner, crypto.randomUUID()));
    expect(await recover(owner)).toMatchObject(refused('not_found'));
    await remove(second);
    expect(await orphans()).toContain(channel_id);
    expect(await recover(heir)).toMatchObject(refused('missing_scope'));

    expect((await owner.cli(['recover-channel', name, '--pubkey', heir.name])).code).toBe(0);

    expect((await heir.call('list_channel_members', { channel_id })).members).toMatchObject([
      { pubkey: heir.pubkey, role: 'owner' },
    ]);
    expect((await heir.call('search', { q: `plans in:${name}` })).hits).toMatchObject([{ content: 'The plans' }]);
    expect(await owner.client.call('get_channel', { channel_id })).toMatchObject(refused('unknown_channel'));
    expect(await orphans()).not.toContain(channel_id);
    expect(await recover(owner)).toMatchObject(refused('not_found'));
  });

  test("works for an archived channel and an agent's, but hands none to someone who is gone", async () => {
    const member = await person();
    const [archived, agents] = [await member.channel(), await (await member.mint()).channel()];
    await member.call('archive_channel', { channel_id: archived.id });
    await remove(member);
    expect(await owner.client.call('recover_channel', { channel_id: agents.id, pubkey: member.pubkey })).toMatchObject(
      refused('not_found'),
    );
    for (const { id } of [archived, agents]) {
      expect(await owner.call('recover_channel', { channel_id: id })).toEqual({ id, owner: owner.pubkey });
    }
    expect(await owner.call('unarchive_channel', { channel_id: archived.id })).toEqual({ ok: true });
  });

  test("opens no DM, and cannot be done with an event of one's own", async () => {
    const [first, second] = [await person(), await person()];
    const { channel_id } = await first.call('open_dm', { pubkeys: [second.pubkey] });
    const live = await second.channel({ visibility: 'private' });
    const socket = await NostrSocket.connect(relay.url, owner.key);
    const claim = signed(owner.key, 40911, [
      ['h', live.id],
      ['p', owner.pubkey],
      ['gone', second.pubkey],
    ]);
    expect((await socket.publish(claim)).reason).toMatch(/^restricted: .*kind 40911/);

    await Promise.all([first, second].map(remove));
    expect(await orphans()).not.toContain(channel_id);
    expect(await owner.client.call('recover_channel', { channel_id })).toMatchObject(refused('not_found'));
  });
});
