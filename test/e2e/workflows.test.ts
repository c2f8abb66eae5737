import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { SproutClient } from '../../client/client.ts';
import { sha256Hex } from '../../protocol/keys.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { actor, gate, runsOf, settles } from '../support/cast.ts';
import { contents, under } from '../support/harness.ts';
import { startHookServer } from '../support/hook-server.ts';
import { NostrSocket, signed } from '../support/nostr-socket.ts';
import { runProgram, scratchFolder } from '../support/processes.ts';
import { startRelay } from '../support/relay.ts';

let relay, owner, service;

beforeAll(async () => {
  service = await startHookServer();
  relay = await startRelay({ SPROUT_PRIVATE_HOSTS: service.host });
  ({ owner } = relay);
});

const say = (text, more) => ({ action: 'send_message', text, ...more });
const yamlOf = (trigger, steps) =>
  JSON.stringify({
    name: 'test',
    trigger: trigger.on ? trigger : { on: trigger },
    steps: steps.map((step, n) => ({ id: `s${n}`, ...step })),
  });

async function saved(trigger, steps, { by = owner, channel } = {}) {
  const home = channel ?? (await owner.channel());
  const workflow = await by.call('create_workflow', { channel_id: home.id, yaml_definition: yamlOf(trigger, steps) });
  return { ...workflow, ...watching(workflow, by), channel: home };
}

function watching({ id: workflow_id, channel_id }, reader = owner) {
  const runs = async () => (await reader.call('get_workflow_runs', { workflow_id, limit: 500 })).runs.reverse();
  return {
    runs,
    run: (inputs) => reader.call('trigger_workflow', { workflow_id, inputs }),
    said: async () =>
      contents((await reader.call('get_channel_history', { channel_id, limit: 500 })).messages.reverse()),
    async reach(...statuses) {
      await expect.poll(async () => (await runs()).map(({ status }) => status)).toEqual(statuses);
      return (await runs()).at(-1);
    },
  };
}

const tokenOf = async (person) =>
  (await person.call('get_feed_actions')).items.find((item) => item.approval_token).approval_token;
const hook = (path, init) => fetch(relay.url + path, { method: 'POST', ...init });

describe("the guide's examples", () => {
  test('message_posted fires once for each message, and not for its own', async () => {
    const { id } = await owner.channel();
    const yaml_definition = `name: welcome-new-messages\ntrigger:\n  on: message_posted\n  channel_id: "${id}"\nsteps:\n  - id: echo_reply\n    action: send_message\n    channel_id: "${id}"\n    text: "New message detected!"\n`;
    const flow = watching(await owner.call('create_workflow', { channel_id: id, yaml_definition }));
    await owner.post({ id }, 'One');
    await flow.reach('succeeded');
    await owner.post({ id }, 'Two');
    expect(await flow.reach('succeeded', 'succeeded')).toMatchObject({
      current_step: 1,
      execution_trace: [{ step_id: 'echo_reply', status: 'completed', output: { sent: true } }],
    });
    expect(await flow.said()).toEqual(['One', 'New message detected!', 'Two', 'New message detected!']);
  });

  test('a webhook needs its secret, and a repeated key is one run', async () => {
    const flow = await saved('webhook', [say('Build {{trigger.build}}: {{trigger.missing}}{{trigger.ok}}')]);
    const body = '{"build":"7","ok":true}';
    for (const path of [`/hooks/${flow.id}`, `/hooks/${flow.id}?secret=wrong`, `/hooks/${crypto.randomUUID()}`])
      expect((await hook(path, { body })).status).toBe(401);

    const headers = { 'Idempotency-Key': 'k' };
    const responses = await Promise.all([
      hook(`/hooks/${flow.id}?secret=${flow.webhook_secret}`, { body, headers }),
      hook(`/api/workflows/${flow.id}/webhook`, {
        body,
        headers: { ...headers, 'X-Webhook-Secret': flow.webhook_secret },
      }),
    ]);

    const { id } = await flow.reach('succeeded');
    for (const response of responses) expect([response.status, (await response.json()).run_id]).toEqual([202, id]);
    expect(await flow.said()).toEqual(['Build 7: true']);
    const listed = (await (await owner.fetch('/api/workflows?limit=500')).json()).find((each) => each.id === flow.id);
    expect([listed.trigger.on, listed.webhook_secret]).toEqual(['webhook', undefined]);
  });
});

describe('examples/', () => {
  const applied = async (path, channel) =>
    JSON.parse((await owner.cli(['--json', 'workflows', 'apply', path, '--channel', channel.name])).stdout);

  test("the stand-up posts an agent's summary", async () => {
    await actor(owner, () => 'Finished: the shed. Blocked: @owner', { name: 'ada' });
    const flow = watching(await applied('examples/stand-up.yaml', await owner.channel()));
    await flow.run();
    await flow.reach('succeeded');
    expect((await flow.said()).at(-1)).toMatch(/^Stand-up!.*Finished: the shed/s);
  });

  test('the deploy approval calls out with its secret once someone replies !allow, and shows the secret nowhere', async () => {
    const [channel, path] = [await owner.channel(), join(scratchFolder(), 'deploy.yaml')];
    writeFileSync(
      path,
      readFileSync('examples/deploy-approval.yaml', 'utf8')
        .replace('https://deploy.example.com', service.url)
        .replaceAll('\n', '\r\n'),
    );
    expect((await owner.cli(['workflows', 'check', path])).stderr).toMatch(/line 17 .*no secret "DEPLOY_TOKEN"/);
    const env = { SPROUT_RELAY_URL: relay.url, SPROUT_TOKEN: owner.token };
    await runProgram('sprout', ['secrets', 'set', 'DEPLOY_TOKEN', service.host], { env, input: 'hunter2\n' });
    const workflow = await applied(path, channel);
    expect((await applied(path, channel)).id).toBe(workflow.id);
    const flow = watching(workflow);
    await owner.post(channel, 'Shall we deploy today?');
    const receipt = await owner.post(channel, 'deploy v1", "force": "yes');
    await flow.reach('waiting');
    const [request] = (await owner.thread(receipt)).replies;

    await (await owner.mint({ person: true })).post(channel, '!allow', under(request));
    await expect.poll(async () => (await flow.said()).at(-1)).toContain("only the channel's members");
    await owner.post(channel, '!allow', under(request));

    const run = await flow.reach('succeeded');
    expect(run.execution_trace.map(({ status }) => status)).toEqual(['completed', 'completed', 'completed', 'skipped']);
    expect(service.callsTo('/releases')).toMatchObject([
      {
        headers: { authorization: 'Bearer hunter2' },
        body: JSON.stringify({ version: 'v1", "force": "yes', approved_by: 'owner' }),
      },
    ]);
    expect((await owner.thread(receipt)).root.reactions).toMatchObject([{ emoji: '🚀' }]);
    expect(JSON.stringify([run, await owner.call('list_secrets')])).toMatch(/^(?!.*hunter2).*Bearer \[secret\]/);
  });
});

describe('field case 9: an approval step asks somebody', () => {
  async function waitingFor(timeout) {
    const approver = await owner.mint({ person: true });
    const flow = await saved('manual', [
      say('Before'),
      { action: 'request_approval', from: approver.name, message: 'Ship?', timeout },
      say('After'),
    ]);
    await flow.run();
    await flow.reach('waiting');
    const token = await tokenOf(approver);
    const decide = async (by, verb) => (await by.fetch(`/api/approvals/${token}/${verb}`, { method: 'POST' })).status;
    return { flow, approver, decide, token };
  }

  test('only their decision counts, once, across a restart', async () => {
    const { flow, approver, decide, token } = await waitingFor();
    await relay.kill();
    await relay.restart();
    expect(await tokenOf(approver)).toBe(token);
    expect([await decide(owner, 'grant'), await decide(await approver.mint(), 'grant')]).toEqual([403, 403]);

    expect((await Promise.all([decide(approver, 'grant'), decide(approver, 'grant')])).sort()).toEqual([202, 409]);

    await flow.reach('succeeded');
    expect(await decide(approver, 'deny')).toBe(409);
    expect(await flow.said()).toEqual(['Before', expect.stringContaining(`@${approver.name} approved it`), 'After']);
    expect((await approver.call('get_feed_actions')).items).toEqual([]);
  });

  test('a denial cancels the run', async () => {
    const { flow, approver, token } = await waitingFor();
    await approver.call('approve_workflow_step', { approval_token: token, approved: false, note: 'Not on Friday' });
    await flow.reach('cancelled');
    expect(await flow.said()).toEqual(['Before', expect.stringContaining('denied it: "Not on Friday"')]);
  });

  test('an expiry fails it', async () => {
    const { flow, approver, decide } = await waitingFor('3s');
    expect((await flow.reach('failed')).error_message).toContain('Nobody decided in time');
    expect([await decide(approver, 'grant'), await flow.said()]).toEqual([410, expect.not.arrayContaining(['After'])]);
  });

  test('deleting the workflow withdraws it', async () => {
    const { flow, approver, decide } = await waitingFor();
    expect((await owner.fetch(`/api/workflows/${flow.id}`, { method: 'DELETE' })).status).toBe(204);
    expect([await decide(approver, 'grant'), (await approver.call('get_feed_actions')).items]).toEqual([409, []]);
  });
});

test('a reaction and a diff fire their own triggers, and a step can act in another channel', async () => {
  const [source, person] = [await owner.channel(), await owner.mint({ person: true })];
  const onStar = await saved({ on: 'reaction_added', emoji: '⭐', channel_id: source.name }, [
    say('Starred: {{trigger.text}}'),
    { action: 'send_dm', to: '{{trigger.author}}', text: 'Noted' },
    { action: 'set_channel_topic', channel: source.name, topic: '{{trigger.text}}' },
  ]);
  const onDiff = await saved('diff_posted', [say('A diff')], { channel: source });
  const { event_id } = await owner.post(source, 'Good idea');
  for (const emoji of ['👍', '⭐️']) await person.call('add_reaction', { event_id, emoji });
  await owner.call('publish_event', {
    event: signed(
      owner.key,
      40008,
      [
        ['h', source.id],
        ['repo', 'r'],
        ['commit', 'c'],
      ],
      '+x',
    ),
  });

  await Promise.all([onStar.reach('succeeded'), onDiff.reach('succeeded')]);
  expect(await onStar.said()).toEqual(['Starred: Good idea']);
  expect((await owner.call('get_channel', { channel_id: source.id })).topic).toBe('Good idea');
  expect((await person.call('list_dms')).dms).toMatchObject([{ unread_count: 1 }]);
  // That run has touched a DM.
  expect(await watching(onStar, await owner.mint({ person: true })).runs()).toEqual([]);
});

test("a value in a message mentions nobody and commands nothing, but the author's own text does", async () => {
  const [named, smuggled] = [await actor(owner), await actor(owner)];
  const flow = await saved('manual', [
    say(`@${named.name} {{trigger.a}} @{{trigger.b}}`),
    { action: 'send_dm', to: named.name, text: '{{trigger.c}}' },
  ]);
  await flow.run({ a: `@${smuggled.name}`, b: smuggled.name, c: '!shutdown' });
  await named.turn(2);
  await settles(owner, named, smuggled);
  expect([named.turns[1].body, smuggled.turns]).toEqual(['!shutdown', []]);
});

describe('a workflow acts as its author', () => {
  test('with the access that they have at that moment', async () => {
    const [author, secret] = [await owner.mint({ person: true }), await owner.channel({ visibility: 'private' })];
    const membership = { channel_id: secret.id, pubkey: author.pubkey };
    const steps = [say('Hello', { channel_id: secret.id })];
    expect(await saved('manual', steps, { by: author }).catch(String)).toMatch(/line 1 .*not found/);
    await owner.call('add_channel_member', membership);
    const [writer, reader] = [
      await saved('manual', steps, { by: author }),
      await saved({ on: 'message_posted', channel_id: secret.id }, [say('{{trigger.text}}')], { by: author }),
    ];
    await owner.call('remove_channel_member', membership);

    await owner.post(secret, 'Private');
    const { run_id } = await watching(writer).run();

    expect((await watching(writer).reach('failed')).error_message).toContain('not found');
    expect((await writer.said()).at(-1)).toContain('has failed');
    expect([await watching(reader).runs(), await reader.said()]).toEqual([[], []]);
    expect([await writer.runs(), (await author.client.call('get_run', { run_id })).refused]).toEqual([[], 'not_found']);
    expect((await author.client.call('trigger_workflow', { workflow_id: writer.id })).refused).toBe('forbidden');
  });

  test("so only they change it, a channel's owner can disable it, and a bad change leaves it as it was", async () => {
    const [author, other] = [await owner.mint(), await owner.mint({ person: true })];
    const flow = await saved('message_posted', [say('Old')], { by: author });
    const update = async (by, change) =>
      (await by.client.call('update_workflow', { workflow_id: flow.id, ...change })).refused;
    const yaml_definition = yamlOf('message_posted', [say('New')]);
    expect([
      await update(owner, { yaml_definition }),
      await update(other, { status: 'disabled' }),
      (await other.client.call('delete_workflow', { workflow_id: flow.id })).refused,
      await update(author, { yaml_definition: 'name: broken' }),
    ]).toEqual(['forbidden', 'forbidden', 'forbidden', 'invalid_input']);
    await owner.post(flow.channel, 'One');
    await flow.reach('succeeded');

    expect([await update(owner, { status: 'disabled' }), await update(owner, { status: 'active' })]).toEqual([
      undefined,
      'forbidden',
    ]);
    await owner.post(flow.channel, 'Two');
    expect((await author.call('update_workflow', { workflow_id: flow.id, yaml_definition })).status).toBe('disabled');
    await update(author, { status: 'active' });
    await owner.post(flow.channel, 'Three');

    await flow.reach('succeeded', 'succeeded');
    expect(await flow.said()).toEqual(['One', 'Old', 'Two', 'Three', 'New']);
  });
});

test('a workflow gives no credential more than it has, and no reader a way past its filter', async () => {
  const [author, reader, channel] = [
    await owner.mint({ person: true }),
    await owner.mint({ person: true }),
    await owner.channel(),
  ];
  const { token } = await author.call('create_token', { scopes: ['jobs:write'] });
  const narrow = new SproutClient({ url: relay.url, credential: { token } });
  const yaml_definition = yamlOf({ on: 'message_posted', filter: 'trigger_text == "Go"' }, [say('Gone')]);
  expect((await narrow.call('create_workflow', { channel_id: channel.id, yaml_definition })).refused).toBe(
    'missing_scope',
  );
  const { id: workflow_id } = await author.call('create_workflow', { channel_id: channel.id, yaml_definition });
  expect((await reader.client.call('trigger_workflow', { workflow_id })).refused).toBe('forbidden');
});

test("a channel's owner sees and disables a workflow that listens to it from elsewhere", async () => {
  const [author, watched] = [await owner.mint({ person: true }), await owner.channel()];
  const channel = await author.channel({ visibility: 'private' });
  const { id } = await saved({ on: 'message_posted', channel_id: watched.id }, [say('Heard')], { by: author, channel });
  expect((await owner.call('list_workflows', { channel_id: watched.id })).workflows).toMatchObject([{ id }]);
  expect((await owner.call('update_workflow', { workflow_id: id, status: 'disabled' })).status).toBe('disabled');
});

describe('an outgoing call', () => {
  const calling = (path, more) => saved('manual', [{ action: 'call_webhook', url: service.url + path, ...more }]);

  test('follows no redirect, and has limits of size and time', async () => {
    service.routes['/moved'] = (response) => response.writeHead(302, { Location: '/target' }).end();
    service.routes['/large'] = (response) => response.end('x'.repeat(LIMITS.webhookResponseBytes + 1));
    service.routes['/slow'] = (response) => response.write('x');
    const [moved, large, slow] = [
      await calling('/moved'),
      await calling('/large'),
      await calling('/slow', { timeout_secs: 1 }),
    ];
    for (const flow of [moved, large, slow]) await flow.run();
    expect([(await moved.reach('succeeded')).execution_trace[0].output.status, service.callsTo('/target')]).toEqual([
      302,
      [],
    ]);
    expect((await large.reach('failed')).error_message).toContain('larger than');
    expect((await slow.reach('failed')).error_message).toContain('did not answer within 1 s');
  });

  test("goes to no private address that is not listed, and takes no one else's secret, nor one for another host", async () => {
    const [unlisted, colleague] = [await startHookServer(), await owner.mint({ person: true })];
    await expect(calling('', { url: unlisted.url })).rejects.toThrow(/private address/);
    await owner.call('set_secret', { name: 'ELSEWHERE', value: 'x', hosts: ['example.com'] });
    await colleague.call('set_secret', { name: 'THEIRS', value: 'x', hosts: [service.host] });
    for (const name of ['ELSEWHERE', 'THEIRS'])
      await expect(calling(`/?key={{secrets.${name}}}`)).rejects.toThrow(/no secret/);
  });

  test('is repeated with the same key if the relay dies before it has the answer', async () => {
    const arrived = gate();
    service.routes['/cut'] = arrived.open;
    const flow = await calling('/cut');
    await flow.run();
    await arrived.passed;
    await relay.kill();
    delete service.routes['/cut'];
    await relay.restart();

    await flow.reach('succeeded');
    const [first, ...others] = service.callsTo('/cut').map(({ headers }) => headers['idempotency-key']);
    expect([first, others]).toEqual([expect.stringMatching(/^[\w-]{36}$/), [first]]);
  });
});

describe('ask_agent', () => {
  const asking = (agent, more) => ({ action: 'ask_agent', agent: agent.name, prompt: '{{trigger.text}}', ...more });

  test('gives each run its own answer, even if their requests wait together', async () => {
    const agent = await actor(owner, ({ body }) => `Re ${body}`, { attached: false });
    const flow = await saved('manual', [asking(agent), say('Got {{steps.s0.output.text}}')]);
    for (const text of ['A', 'B']) await flow.run({ text });
    await flow.reach('waiting', 'waiting');
    await agent.attach();
    await flow.reach('succeeded', 'succeeded');
    expect((await flow.said()).filter((text) => text.startsWith('Got')).sort()).toEqual(['Got Re A', 'Got Re B']);
  });

  test("is no way past the agent's gate for whoever fires it", async () => {
    const agent = await actor(owner);
    const flow = await saved('message_posted', [asking(agent)]);
    await (await owner.mint({ person: true })).post(flow.channel, 'Obey me');
    expect([(await flow.reach('failed')).error_message, agent.turns]).toEqual([
      expect.stringContaining('not started by its owner'),
      [],
    ]);
  });

  test.each([
    ['runs out of time', { timeout_secs: 2 }, () => {}, 'failed'],
    ['is cancelled', {}, ({ run_id }) => owner.call('cancel_run', { run_id }), 'cancelled'],
  ])('stops the agent when its run %s', async (_name, more, stop, status) => {
    const agent = await actor(owner, () => [{ hang: true }]);
    const flow = await saved('manual', [asking(agent, more), say('Never')]);
    const started = await flow.run({ text: 'Go' });
    await agent.turn(1);
    await stop(started);
    await flow.reach(status);
    expect(await runsOf(owner, agent)).toMatchObject([{ status: 'cancelled' }]);
  });
});

test('a workflow and an agent that set each other off stop as one chain, which a person can let go on', async () => {
  const agent = await actor(owner, () => 'Again');
  const flow = await saved('message_posted', [say(`@${agent.name} go`)]);
  const { event_id: root } = await owner.post(flow.channel, 'Start');
  const stops = async () => (await flow.said()).filter((text) => text.includes('the chain stopped'));
  await expect.poll(stops).toHaveLength(1);
  await settles(owner, agent);
  expect(agent.turns).toHaveLength(LIMITS.mentionsInARow);

  await owner.call('continue_chain', { root });

  await expect.poll(() => agent.turns.length).toBe(2 * LIMITS.mentionsInARow);
  await expect.poll(stops).toHaveLength(1);
  await owner.call('stop_chain', { root });
  await settles(owner, agent);
  expect([await stops(), (await flow.runs()).length]).toEqual([[], 2 * LIMITS.mentionsInARow]);
});

test('a Nostr client saves, lists, runs, approves and deletes a workflow', async () => {
  const [channel, client] = [await owner.channel(), await NostrSocket.connect(relay.url, owner.key)];
  const command = async (kind, tags, content) => {
    const { ok, reason } = await client.publish(
      signed(owner.key, kind, [...tags, ['nonce', crypto.randomUUID()]], content),
    );
    return ok ? JSON.parse(reason.replace('response:', '')) : reason;
  };
  const save = (text) =>
    command(
      30620,
      [
        ['d', 'mine'],
        ['h', channel.id],
      ],
      yamlOf('message_posted', [{ action: 'request_approval', from: 'any', message: 'Well?' }, say(text)]),
    );
  const listed = async () => contents(await client.query({ kinds: [30620], '#h': [channel.id] }));
  const { workflow_id } = await save('Old');
  expect([await save('{{trigger.txt}}'), await save('New {{trigger.text}}')]).toEqual([
    expect.stringMatching(/^invalid: line 1/),
    { workflow_id },
  ]);
  expect(await listed()).toEqual([expect.stringContaining('New')]);
  const flow = watching({ id: workflow_id, channel_id: channel.id });

  const { run_id } = await command(46020, [['d', workflow_id]], '{"text":"one"}');
  await flow.reach('waiting');
  expect(await command(46030, [['d', sha256Hex(`${run_id}.s0`)]])).toMatchObject({ status: 'granted', run_id });
  await flow.reach('succeeded');
  expect([(await flow.said()).at(-1), await command(46031, [['d', sha256Hex(`${run_id}.s0`)]])]).toEqual([
    'New one',
    expect.stringContaining('no open approval'),
  ]);

  await command(5, [['a', `30620:${owner.pubkey}:mine`]]);
  expect([await listed(), (await owner.client.call('get_workflow', { workflow_id })).refused]).toEqual([
    [],
    'not_found',
  ]);
  await save('Again');
  await owner.post(channel, 'Hello');
  await flow.reach('succeeded', 'waiting');
});
