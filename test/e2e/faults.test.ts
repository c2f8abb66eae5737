// The seed fixes the mentions and the faults between them, though not the timing of the processes.
// FAULT_MENTIONS=1000 gives the long form, and FAULT_SEED another story.
import * as fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { followChannel } from '../../client/follow-channel.ts';
import { agentLineOf, endingOf } from '../../protocol/agent-lines.ts';
import { untilDecided } from '../../protocol/patience.ts';
import { endedRun, script, startHarness } from '../support/harness.ts';
import { isRunning, scratchFolder } from '../support/processes.ts';
import { ok, startRelay } from '../support/relay.ts';

const MENTIONS = Number(process.env.FAULT_MENTIONS ?? 72);
const SEED = Number(process.env.FAULT_SEED ?? 1);
const MENTIONS_PER_FAULT = 8;
const OPEN_AT_ONCE = 24;
const PATIENCE = { timeout: 120_000 };
const CREWS = [
  {},
  { PUPPET_CAN: 'http,prompt,steer,resume' },
  { PUPPET_CAN: 'http,prompt,steer', SPROUT_ACP_PARALLEL: '4' },
];

const tally = (names) => Object.fromEntries([...Map.groupBy(names, String)].map(([name, all]) => [name, all.length]));

async function startWorld() {
  const relay = await startRelay({ SPROUT_FAULT_SEED: `${SEED}` }, ['test/support/unreliable-relay.ts']);
  const channels = await Promise.all([1, 2, 3].map(() => relay.owner.channel()));
  const crews = await Promise.all(
    CREWS.map(async (settings) => {
      const agent = await relay.owner.mint();
      const env = { ...settings, SPROUT_ACP_STATE_DIR: scratchFolder(), SPROUT_ACP_LOG_FORMAT: 'json' };
      return { agent, env, harness: await startHarness(agent, env) };
    }),
  );
  return { relay, channels, crews, relayProcesses: [relay.process] };
}

/** Every event of the channels, each once. */
function follow({ relay, channels }) {
  const [events, stop] = [[], new AbortController()];
  const onEntry = (entry) => events.push(entry);
  for (const { id } of channels)
    void followChannel(relay.owner.client.relay, { channelId: id, after: 0, signal: stop.signal, onEntry });
  onTestFinished(() => stop.abort());
  return events;
}

const evict = ({ relay }, binding, name) => fetch(`${relay.url}/evict/${binding}/${name}`);

const FAULTS = {
  async 'relay killed'({ relay, relayProcesses }) {
    await relay.kill();
    relayProcesses.push((await relay.restart()).process);
  },
  async 'harness killed'(_world, crew) {
    await crew.harness.stop('SIGKILL');
    crew.harness = await startHarness(crew.agent, crew.env);
  },
  async 'harness stopped'(_world, crew) {
    await crew.harness.stop();
    crew.harness = await startHarness(crew.agent, crew.env);
  },
  async 'agent killed'(_world, { harness }) {
    const latest = () => Number([...harness.output.matchAll(/agent initialized.*"pid":(\d+)/g)].at(-1)[1]);
    await expect.poll(() => isRunning(latest()), PATIENCE).toBe(true);
    process.kill(latest(), 'SIGKILL');
  },
  'Agent evicted': (world, { agent }) => evict(world, 'AGENT', agent.pubkey),
  'Channel evicted': (world, _crew, channel) => evict(world, 'CHANNEL', channel.id),
  'Workspace and Index evicted': (world) =>
    Promise.all([
      evict(world, 'WORKSPACE', 'workspace'),
      evict(world, 'INDEX', `index-0-of-${process.env.SPROUT_INDEXES ?? 1}`),
    ]),
};

const mentionArbitrary = fc.record({
  crews: fc.subarray([0, 1, 2], { minLength: 1, maxLength: 2 }),
  channel: fc.nat(2),
  repliesTo: fc.option(fc.nat(5), { freq: 2 }),
  think: fc.constantFrom(0, 0, 20, 100, 300),
});

test('every mention ends exactly once, whatever breaks', { timeout: 180_000 + MENTIONS * 2000 }, async () => {
  const world = await startWorld();
  const { owner } = world.relay;
  const entries = follow(world);
  const endings = () => entries.flatMap(({ event }) => endingOf(event) ?? []);
  const [names, rounds] = [Object.keys(FAULTS), Math.ceil(MENTIONS / MENTIONS_PER_FAULT)];
  const everyFault = fc.shuffledSubarray(names, { minLength: names.length });
  const faults = (await fc.sample(everyFault, { seed: SEED, numRuns: rounds })).flat().slice(0, rounds);
  const plan = await fc.sample(mentionArbitrary, { seed: SEED, numRuns: MENTIONS, unbiased: true });
  const [asks, sent] = [[], world.channels.map(() => [])];

  for (const [n, { crews, channel, repliesTo, think }] of plan.entries()) {
    await expect.poll(() => asks.length - endings().length, PATIENCE).toBeLessThan(OPEN_AT_ONCE);
    const input = {
      channel_id: world.channels[channel].id,
      content: script({ think }, { say: `answer ${n}` }),
      mentions: crews.map((crew) => world.crews[crew].agent.pubkey),
      parent_event_id: repliesTo === null ? undefined : sent[channel].at(-1 - repliesTo),
      idempotency_key: `mention ${n}`,
    };
    const { event_id } = ok(
      await untilDecided(() => owner.client.call('send_message', input), AbortSignal.timeout(PATIENCE.timeout)),
    );
    sent[channel].push(event_id);
    asks.push(...input.mentions.map((agent) => `${event_id} ${agent}`));
    if (n % MENTIONS_PER_FAULT === MENTIONS_PER_FAULT - 1) {
      await FAULTS[faults[Math.floor(n / MENTIONS_PER_FAULT)]](world, world.crews[crews[0]], world.channels[channel]);
    }
  }

  const askOf = ({ ask_event_id, agent }) => `${ask_event_id} ${agent}`;
  const lastLineOf = (ask) =>
    entries.map(({ event }) => agentLineOf(event)).findLast((line) => line && askOf(line) === ask);
  const unended = () =>
    [...new Set(asks).difference(new Set(endings().map(askOf)))].map(
      (ask) => `ask ${asks.indexOf(ask)} of ${asks.length}: ${JSON.stringify(lastLineOf(ask))}`,
    );
  await expect.poll(unended, PATIENCE).toEqual([]);
  const runs = [];
  for (const run_id of new Set(endings().map(({ run_id }) => run_id))) runs.push(await endedRun(owner, { run_id }));
  for (const status of ['queued', 'running', 'waiting'])
    await expect.poll(() => owner.call('list_runs', { status })).toMatchObject({ runs: [] });
  for (const channel of world.channels) {
    const { event_id } = await owner.post(channel, 'The end');
    await expect.poll(() => entries.some(({ event }) => event.id === event_id)).toBe(true);
  }

  expect(endings().map(askOf).sort()).toEqual(asks.toSorted());
  expect(runs.flatMap(({ ask_event_ids, agent }) => ask_event_ids.map((id) => `${id} ${agent}`)).sort()).toEqual(
    asks.toSorted(),
  );
  const agents = world.crews.map(({ agent }) => agent.pubkey);
  const posts = entries.map(({ event }) => event).filter(({ pubkey, kind }) => agents.includes(pubkey) && kind === 9);
  expect(posts.map(({ id }) => id).sort()).toEqual(runs.flatMap(({ answer_event_id }) => answer_event_id ?? []).sort());
  expect(new Set(posts.map(({ pubkey, content }) => pubkey + content)).size).toBe(posts.length);
  // The only way out of an answer is to have been hit on every attempt, or on every delivery.
  for (const { outcome, text } of endings())
    if (outcome !== 'answered') expect(text).toMatch(/last of 3 attempts|could not hand the request over/);
  const injected = tally(world.relayProcesses.flatMap(({ output }) => output.match(/(?<=fault: ).+/g) ?? []));
  expect(Object.keys(injected)).toHaveLength(6);
  console.log({
    mentions: MENTIONS,
    asks: asks.length,
    endings: tally(endings().map(({ outcome }) => outcome)),
    runsByAttempts: tally(runs.map(({ attempts }) => attempts)),
    answers: posts.length,
    faults: { ...tally(faults), ...injected },
  });
});

test('every delegated request gets its own result, once, whatever breaks', {
  timeout: 180_000 + MENTIONS * 2000,
}, async () => {
  const world = await startWorld();
  const { owner } = world.relay;
  const entries = follow(world);
  const [names, requests] = [Object.keys(FAULTS), []];
  const faults = await fc.sample(fc.tuple(fc.nat(2), fc.nat(2)), { seed: SEED, numRuns: MENTIONS, unbiased: true });
  const endingsOf = ({ event_id }) =>
    entries.flatMap(({ event }) => endingOf(event) ?? []).filter(({ ask_event_id }) => ask_event_id === event_id);
  const open = () => requests.filter((request) => endingsOf(request).length === 0);

  for (let n = 0; n < MENTIONS / 8; n++) {
    const [lead, worker] = [n, n + 1].map((crew) => world.crews[crew % 3].agent);
    const body = script({ think: 50 }, { complete: [{ say: `result ${n}` }] });
    const input = {
      channel_id: world.channels[n % 3].id,
      content: script({ tool: ['send_agent_message', { to: worker.pubkey, kind: 'task', body }] }),
      mentions: [lead.pubkey],
      idempotency_key: `request ${n}`,
    };
    // One request to a channel, so that none is batched with another.
    await expect.poll(() => open().filter(({ channel_id }) => channel_id === input.channel_id), PATIENCE).toEqual([]);
    requests.push(
      ok(await untilDecided(() => owner.client.call('send_message', input), AbortSignal.timeout(PATIENCE.timeout))),
    );
    await expect
      .poll(
        async () =>
          (await owner.client.call('list_tasks', {})).tasks?.some(({ root }) => root === requests[n].event_id),
        PATIENCE,
      )
      .toBe(true);
    await FAULTS[names[n % names.length]](world, world.crews[faults[n][0]], world.channels[faults[n][1]]);
  }

  await expect.poll(open, PATIENCE).toEqual([]);
  const { tasks } = await owner.call('list_tasks', { limit: 500 });
  expect(tasks.reverse()).toMatchObject(
    requests.map(({ event_id }) => ({ root: event_id, status: 'done', reason: null })),
  );
  for (const [n, request] of requests.entries()) {
    expect(endingsOf(request)).toMatchObject([{ outcome: 'answered' }]);
    expect((await owner.thread(request)).replies).toMatchObject([{ content: `result ${n}` }]);
  }
});
