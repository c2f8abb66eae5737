import { env } from 'cloudflare:workers';
import { expect, onTestFinished, test, vi } from 'vitest';
import { SproutClient } from '../../client/client.ts';
import { newKeyPair } from '../../protocol/keys.ts';
import { owner } from '../support/workerd.ts';

/** What is recorded while `work` runs, oldest first, as "actor action subject". */
async function recordedBy(work) {
  const [{ seq: before }] = (await owner.call('list_audit', { limit: 1 })).entries;
  await work();
  return async () =>
    (await owner.call('list_audit')).entries
      .filter(({ seq }) => seq > before)
      .map(({ actor, action, subject }) => [actor.name, action, subject?.name].join(' ').trim())
      .reverse();
}

test('minting, admitting, roles, revoking and removing are each recorded once, and a refusal is not', async () => {
  const recorded = await recordedBy(async () => {
    const ada = await owner.mint({ name: 'ada', person: true });
    const bot = await ada.mint({ name: 'bot' });
    await expect(ada.mint({ name: 'bot' })).rejects.toThrow(/conflict/);
    await ada.call('create_hosted_agent', { name: 'hosted', provider: 'openai', model: 'any', api_key: 'secret' });
    const { token_id } = await bot.call('create_token');
    const guest = { pubkey: newKeyPair().pubkey, name: 'guest' };
    for (const _time of ['first', 'again']) {
      await ada.call('revoke_token', { token_id });
      await owner.call('add_member', guest);
    }
    for (const role of ['admin', 'member']) await owner.call('set_member_role', { pubkey: 'ada', role });
    await owner.call('transfer_agent', { agent: 'bot', owner: 'guest' });
    await ada.call('delete_agent', { agent: 'hosted' });
    await expect(ada.call('revoke_identity', { pubkey: 'guest' })).rejects.toThrow(/forbidden/);
    for (const _time of ['first', 'again']) await owner.call('revoke_identity', { pubkey: 'ada' });
  });
  expect(await recorded()).toEqual([
    'owner minted ada',
    'ada minted bot',
    'ada minted hosted',
    'bot issued_token',
    'ada revoked_token bot',
    'owner admitted guest',
    'owner set_role ada',
    'owner set_role ada',
    'owner transferred bot',
    'ada removed hosted',
    'owner removed ada',
  ]);
});

test('an invite can be followed from its maker to those who joined, without its code', async () => {
  let invite;
  const recorded = await recordedBy(async () => {
    invite = await owner.call('create_invite', { role: 'admin' });
    for (const name of ['first', 'too-late']) {
      const newcomer = new SproutClient({ url: 'http://relay.test', credential: { key: newKeyPair() } });
      await newcomer.call('accept_invite', { code: invite.code, name });
    }
    for (const _time of ['first', 'again']) await owner.client.call('revoke_invite', { invite_id: invite.invite_id });
  });
  expect(await recorded()).toEqual(['owner invited', 'first joined', 'owner revoked_invite']);
  const { entries } = await owner.call('list_audit', { limit: 3 });
  expect(entries.map(({ detail }) => detail)).toEqual(
    ['', 'admin, ', 'admin, '].map((role) => `${role}invite ${invite.invite_id}`),
  );
});

test("a workflow's approval is recorded, whether it comes by a call or by a reply", async () => {
  const [person, channel] = [await owner.mint({ name: 'grace', person: true }), await owner.channel()];
  await person.call('join_channel', { channel_id: channel.id });
  const steps = [{ id: 'ask', action: 'request_approval', from: 'grace', message: 'A secret plan' }];
  const yaml_definition = JSON.stringify({ name: 'gate', trigger: { on: 'webhook' }, steps });
  const { id } = await owner.call('create_workflow', { channel_id: channel.id, yaml_definition });
  async function request() {
    const { run_id } = await owner.call('trigger_workflow', { workflow_id: id });
    const waiting = async () =>
      (await person.call('get_feed_actions')).items.find(({ approval_token }) => approval_token?.startsWith(run_id));
    await expect.poll(waiting).toBeDefined();
    return waiting();
  }
  const recorded = await recordedBy(async () => {
    const { approval_token } = await request();
    await expect(owner.call('grant_approval', { approval_token })).rejects.toThrow(/forbidden/);
    await person.call('grant_approval', { approval_token });
    await expect(person.call('deny_approval', { approval_token })).rejects.toThrow(/conflict/);
    await person.post(channel, '!deny', { parent_event_id: (await request()).event_id });
  });
  await expect.poll(recorded).toEqual(['grace approved owner', 'grace denied owner']);
  expect(JSON.stringify(await owner.call('list_audit'))).not.toContain('secret plan');
});

test("an owner's permission is recorded by either way, and so is stopping a chain", async () => {
  const person = await owner.mint({ name: 'linus', person: true });
  const [agent, channel] = [await person.mint({ name: 'shell' }), await person.channel()];
  const harness = await agent.harness();
  const { event_id } = await person.post(channel, '@shell tidy up');
  const { lease } = await harness.offer();
  async function request(number) {
    harness.send({ type: 'permission', lease, number, tool: { name: 'rm' }, seconds: 60 });
    await harness.synced();
    return (await person.call('get_feed_actions')).items[0];
  }
  const recorded = await recordedBy(async () => {
    await person.call('decide_permission', { approval_token: (await request(1)).approval_token, decision: 'deny' });
    await person.post(channel, '!allow', { parent_event_id: (await request(2)).event_id });
  });
  await expect.poll(recorded).toEqual(['linus denied shell', 'linus approved shell']);
  const stopping = await recordedBy(async () => {
    for (const _time of ['first', 'again']) await person.client.call('stop_chain', { root: event_id });
  });
  expect(await stopping()).toEqual(['linus stopped_chain']);
});

test('a change that cannot be recorded is not made', async () => {
  const agent = await owner.mint();
  const quiet = vi.spyOn(console, 'error').mockImplementation(() => {});
  await env.DB.exec("CREATE TRIGGER broken BEFORE INSERT ON audit BEGIN SELECT raise(ABORT, 'broken'); END");
  onTestFinished(() => env.DB.exec('DROP TRIGGER broken').finally(() => quiet.mockRestore()));
  await expect(owner.mint({ name: 'unrecorded' })).rejects.toThrow(/unavailable/);
  await expect(owner.call('revoke_identity', { pubkey: agent.pubkey })).rejects.toThrow(/unavailable/);
  const names = (await owner.call('list_members')).members.map(({ name }) => name);
  expect([names.includes('unrecorded'), names.includes(agent.name)]).toEqual([false, true]);
});

test('only admins read it, and a page deep in a long list reads rows in proportion to the page', async () => {
  await expect((await owner.mint({ person: true })).call('list_audit')).rejects.toThrow(/missing_scope/);
  await env.DB.prepare(
    `WITH RECURSIVE numbers(n) AS (SELECT 1000 UNION ALL SELECT n + 1 FROM numbers WHERE n < 20000)
     INSERT INTO audit SELECT n, n, ?1, 'minted', ?1, null, 0 FROM numbers`,
  )
    .bind(owner.pubkey)
    .run();
  const statements = vi.spyOn(Object.getPrototypeOf(env.DB.prepare('')), 'raw');
  const first = await owner.call('list_audit', { limit: 10, cursor: '10000' });
  const statement = statements.mock.contexts.at(-1);
  statements.mockRestore();
  const { results, meta } = await statement.all();
  expect([results.length, meta.rows_read < 100]).toEqual([11, true]);
  const second = await owner.call('list_audit', { limit: 10, cursor: first.next_cursor });
  expect([...first.entries, ...second.entries].map(({ seq }) => seq)).toEqual(
    Array.from({ length: 20 }, (_, place) => 9999 - place),
  );
});
