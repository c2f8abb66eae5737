// The lifecycle and multi-peer rows of the inbox's test matrix. A harness stands where Pi and its watcher do.
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { actor, gate, presenceOf, runsOf, settles, staysQuiet, tokenAgent, tokenAgents } from '../support/cast.ts';
import { standing } from '../support/harness.ts';
import { isRunning, scratchFolder } from '../support/processes.ts';
import { startProxy } from '../support/proxy.ts';
import { startRelay } from '../support/relay.ts';

let relay, owner;

beforeAll(async () => {
  relay = await startRelay();
  ({ owner } = relay);
});

const follow = (agent, peer) => owner.call('update_agent', { agent: agent.name, primary_peer: peer.name });
const isOnline = async (agent) => (await presenceOf(owner, agent)).online;
const notices = async (agent) =>
  (await agent.inbox({ all: true }))
    .filter(({ kind }) => kind.endsWith('tached'))
    .map(({ kind, from }) => `${kind} ${from}`);

/** An attached agent, and a peer who has been told so. */
async function watched(play, options) {
  const [agent, peer] = [await actor(owner, play, { ...options, attached: false }), await tokenAgent(owner)];
  await follow(peer, agent);
  await agent.attach();
  await expect.poll(() => notices(peer)).toEqual([`attached ${agent.name}`]);
  return { agent, peer };
}

/** Its first turn never ends by itself. */
const stuckOnce = () => {
  let turns = 0;
  return ({ body }) => (++turns === 1 ? [{ ignoreCancel: true }] : `Re: ${body}`);
};

test('DETACH-01: !shutdown is acknowledged at once, and the clean-up reports its end later', async () => {
  const { agent, peer } = await watched(stuckOnce());
  const work = await peer.send(agent, 'todo', 'Work');
  await agent.turn(1);

  const { ending } = await owner.ask(await owner.channel(), agent, '!shutdown');

  expect(ending.text).toContain('is shutting down');
  expect(await agent.harness.exited).toBe(0);
  expect(agent.harness.output).toMatch(/detaching from the relay.*turn cancelled.*detached/s);
  expect(await agent.inbox()).toMatchObject([{ id: work.message_id }]);
  await expect.poll(() => notices(peer)).toContain(`detached ${agent.name}`);
});

test('DETACH-02: detaching during a send that hangs loses nothing, sends nothing twice and leaves no process', async () => {
  const [proxy, peer] = [await startProxy(relay.url), await tokenAgent(owner)];
  const play = (turn) =>
    turn.send(peer, 'note', 'Halfway').then(
      () => 'Done',
      () => {},
    );
  const agent = await actor(owner, play, { env: { SPROUT_RELAY_URL: proxy.url } });
  const stored = proxy.swallowAnswerTo(/POST \/api\/mail/);
  await peer.send(agent, 'todo', 'Work');
  await stored;

  expect(await agent.harness.stop()).toBe(0);

  expect(isRunning(agent.turns[0].pid)).toBe(false);
  expect([await agent.states(), await peer.states()]).toEqual([['active Work'], ['unread Halfway']]);
  await agent.attach({ SPROUT_RELAY_URL: relay.url });
  expect(await peer.states({ wait_seconds: 20 })).toEqual(['unread Halfway', 'active Done']);
});

test('DETACH-03: when a second harness detaches, the first keeps the inbox and gets the next message', async () => {
  const { agent, peer } = await watched();
  const first = agent.harness;
  await (await agent.attach()).printed(/standing by/);

  await agent.harness.stop();

  await peer.send(agent, 'question', 'Still there?');
  await first.printed(/prompting agent/);
  expect(await peer.states({ wait_seconds: 20 })).toEqual(['active ok']);
  expect([await isOnline(agent), await notices(peer)]).toEqual([true, [`attached ${agent.name}`]]);
});

test.each([
  ['QUIT-01: Ctrl-C', 'SIGINT'],
  ['QUIT-02: SIGTERM', 'SIGTERM'],
])('%s ends the agent, gives the item back at no cost and tells the peer', async (_name, signal) => {
  const { agent, peer } = await watched(stuckOnce());
  const work = await peer.send(agent, 'todo', 'Work');
  const { pid } = await agent.turn(1);

  expect(await agent.harness.stop(signal)).toBe(0);

  expect([isRunning(pid), await isOnline(agent)]).toEqual([false, false]);
  expect(await runsOf(owner, agent)).toMatchObject([{ status: 'queued', resumes_at: null }]);
  await expect.poll(() => notices(peer)).toEqual([`attached ${agent.name}`, `detached ${agent.name}`]);
  expect(await agent.resolve(work)).toEqual({ ok: true });
});

test('QUIT-03: after SIGKILL another harness takes over the active item, and nobody is told of a detachment', async () => {
  const { agent, peer } = await watched(stuckOnce());
  await peer.send(agent, 'todo', 'Work');
  const { id } = await agent.turn(1);

  await agent.harness.stop('SIGKILL');
  await agent.attach();

  expect(await agent.turn(2)).toMatchObject({ id, prompt: expect.stringContaining('was interrupted') });
  await settles(owner, agent);
  expect(await runsOf(owner, agent)).toMatchObject([{ status: 'succeeded', attempts: 2 }]);
  expect(await notices(peer)).toEqual(Array(2).fill(`attached ${agent.name}`));
});

test('RELOAD-01: a fresh relay and harness find the inbox as it was, and work it once', async () => {
  const [agent, peer] = [await actor(owner, undefined, { attached: false }), await tokenAgent(owner)];
  for (const body of ['One', 'Two']) await peer.send(agent, 'todo', body);
  await peer.send(agent, 'todo', 'Three', { priority: 'urgent' });
  const before = await agent.tool('check_inbox');

  await relay.kill();
  await relay.restart();

  expect(await agent.tool('check_inbox')).toEqual(before);
  await agent.attach();
  await settles(owner, agent);
  expect(agent.heard()).toEqual(['todo Three', 'todo One', 'todo Two']);
  expect(agent.harness.output).not.toContain('standing by');
});

test('RELOAD-02: while a harness is attached, a second one and a token can only read', async () => {
  const held = gate();
  const [agent, peer] = [await actor(owner, () => held.passed), await tokenAgent(owner)];
  const [question, task] = [await peer.send(agent, 'question', 'Well?'), await peer.send(agent, 'task', 'Do X')];
  await agent.turn(1);
  const second = await agent.attach();
  await second.printed(/standing by/);
  const before = await agent.tool('check_inbox');

  for (const [name, input] of [
    ['resolve_inbox_item', { id: question.message_id }],
    ['reply_inbox_item', { id: question.message_id, body: 'Mine' }],
    ['complete_task', { task_id: task.task_id, result: 'Mine' }],
    ['send_agent_message', { to: peer.name, kind: 'answer', body: 'Mine', ref: question.message_id }],
  ])
    expect(await agent.refusal(name, input)).toContain('can only read');

  expect((await agent.tool('read_inbox_item', { id: question.message_id })).body).toBe('Well?');
  expect([await agent.tool('check_inbox'), await peer.inbox()]).toEqual([before, []]);
  expect(second.output).not.toContain('prompting agent');
});

test("RELOAD-03: a harness's broken state is cleared with a warning, and nothing is taken until one attaches", async () => {
  const state = scratchFolder();
  const agent = await actor(owner, undefined, { env: { XDG_STATE_HOME: state, PUPPET_CAN: 'http,prompt,resume' } });
  const peer = await tokenAgent(owner);
  const first = await peer.send(agent, 'question', 'One');
  await settles(owner, agent);
  await agent.harness.stop();
  const files = readdirSync(state, { recursive: true }).filter((path) => path.endsWith('session.json'));
  writeFileSync(join(state, files[0]), '{"sessionId":');

  await peer.send(agent, 'question', 'Two', { ref: first.message_id });
  await staysQuiet(agent);
  expect(await agent.states()).toEqual(['active Two']);
  await agent.attach();

  await settles(owner, agent);
  expect(agent.harness.output).toContain('session.json is not valid');
  expect(agent.turns[1].sessionId).not.toBe(agent.turns[0].sessionId);
  expect([agent.turns[1].prompt, await agent.inbox()]).toEqual([expect.stringContaining('> One'), []]);
});

test('PEER-01: a detachment is housekeeping: it wakes nobody, is not listed, and the status says offline', async () => {
  const [agent, peer] = [await actor(owner), await actor(owner)];
  await follow(peer, agent);

  await agent.harness.stop();

  await expect.poll(() => notices(peer)).toEqual([`detached ${agent.name}`]);
  await staysQuiet(peer);
  expect([await peer.inbox(), await runsOf(owner, peer), await isOnline(agent)]).toEqual([[], [], false]);
  const { channel_id, message_id } = await peer.send(agent, 'question', 'Hello?');
  expect((await standing(owner, { channel_id, event_id: message_id }, 'queued')).text).toContain('is offline');
  await agent.attach();
  expect((await peer.turn(1)).prompt).not.toContain('tached');
});

test('PEER-03: a peer that comes back is online again, and is listed once', async () => {
  const { agent, peer } = await watched();
  await agent.harness.stop();
  await expect.poll(() => notices(peer)).toHaveLength(2);
  expect(await isOnline(agent)).toBe(false);

  await agent.attach();

  await expect
    .poll(() => notices(peer))
    .toEqual(['attached', 'detached', 'attached'].map((kind) => `${kind} ${agent.name}`));
  expect((await peer.tool('list_agents')).agents.filter(({ name }) => name === agent.name)).toMatchObject([
    { online: true },
  ]);
});

test('PEERS-01: mail goes to the agent that it names, and the reply to its thread', async () => {
  const [hub, a, b] = [await tokenAgent(owner), await actor(owner, () => 'From A'), await actor(owner, () => 'From B')];
  const [toA, toB] = [await hub.send(a, 'question', 'For A'), await hub.send({ name: b.pubkey }, 'question', 'For B')];
  await settles(owner, a, b);

  expect([await a.inbox({ all: true }), await b.inbox({ all: true })]).toMatchObject([
    [{ id: toA.message_id, body: 'For A' }],
    [{ id: toB.message_id, body: 'For B' }],
  ]);
  expect((await hub.inbox()).sort((one, other) => one.body.localeCompare(other.body))).toMatchObject([
    { from: a.name, body: 'From A', thread_id: toA.message_id },
    { from: b.name, body: 'From B', thread_id: toB.message_id },
  ]);
});

test('PEERS-02: mail that names nobody follows the primary peer, and a name goes past it', async () => {
  const [hub, a, b] = await tokenAgents(owner, 3);
  await owner.cli(['agents', 'update', hub.name, '--primary-peer', a.name]);
  await hub.send(undefined, 'note', 'One');
  await hub.send(b, 'note', 'Two');
  await follow(hub, b);
  await hub.send(undefined, 'note', 'Three');
  expect([await a.states(), await b.states()]).toEqual([['unread One'], ['unread Two', 'unread Three']]);

  expect((await follow(hub, { name: '' })).primary_peer).toBeNull();
  expect(await hub.refusal('send_agent_message', { body: 'Four' })).toContain('no primary peer');
});

test('PEERS-03: being discovered makes an agent neither a primary peer nor trusted', async () => {
  const colleague = await owner.mint({ person: true });
  const [agent, stranger] = [await actor(owner), await actor(colleague, undefined, { attached: false })];
  await follow(agent, stranger);
  await stranger.attach();
  await expect.poll(() => notices(agent)).toEqual([`attached ${stranger.name}`]);

  expect(await stranger.refusal('send_agent_message', { body: 'Hello' })).toContain('no primary peer');
  expect((await stranger.send(agent, 'question', 'Hello')).trusted).toBe(false);

  await staysQuiet(agent);
  expect(await runsOf(owner, agent)).toEqual([]);
  expect(await presenceOf(owner, agent)).toMatchObject({ respond_to: 'owner', allowlist: [] });
});

test('PEERS-04: when one peer detaches, only that one is offline', async () => {
  const [hub, a, b] = [
    await tokenAgent(owner),
    await actor(owner, () => [{ hang: true }]),
    await actor(owner, () => [{ hang: true }]),
  ];
  for (const peer of [a, b]) await hub.send(peer, 'task', 'Work');
  await a.harness.stop();
  await expect.poll(() => notices(hub)).toEqual([`detached ${a.name}`]);
  expect([await isOnline(a), await isOnline(b)]).toEqual([false, true]);
});

test('PEERS-05: a harness that connects again is announced and listed once', async () => {
  const proxy = await startProxy(relay.url);
  const { agent, peer } = await watched(undefined, { env: { SPROUT_RELAY_URL: proxy.url } });
  proxy.cut();
  await expect.poll(() => isOnline(agent)).toBe(false);
  proxy.mend();
  await agent.harness.printed(/relay reconnected/);

  await peer.send(agent, 'todo', 'Work');
  await settles(owner, agent);

  expect(await notices(peer)).toEqual([`attached ${agent.name}`]);
  expect((await peer.tool('list_agents')).agents.filter(({ name }) => name === agent.name)).toHaveLength(1);
});

test('PEERS-06: a third peer joins a pair, after a second harness has come and gone, and none shows as offline', async () => {
  const attached = (name) => actor(owner, undefined, { name, attached: false });
  const [bip, bop, pib] = [await attached('bip'), await attached('bop'), await attached('pib')];
  await Promise.all([follow(bip, bop), follow(bop, bip), follow(pib, bop)]);
  await Promise.all([bip.attach(), bop.attach()]);
  await (await bip.attach()).printed(/standing by/);
  await bip.harness.stop();

  await pib.attach();

  const { agents } = await bop.tool('list_agents');
  expect(
    agents
      .filter(({ name }) => name.length === 3)
      .map(({ name, online, primary_peer }) => [name, online, primary_peer.name]),
  ).toEqual([
    ['bip', true, 'bop'],
    ['bop', true, 'bip'],
    ['pib', true, 'bop'],
  ]);
  await expect.poll(() => notices(bop)).toEqual(['attached bip']);
});
