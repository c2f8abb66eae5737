import { beforeAll, describe, expect, test } from 'vitest';
import { LIMITS } from '../../protocol/limits.ts';
import {
  contents,
  endedRun,
  firstTime,
  latch,
  script,
  staffed,
  standing,
  startHarness,
  told,
  under,
} from '../support/harness.ts';
import { NostrSocket } from '../support/nostr-socket.ts';
import { startProgram } from '../support/processes.ts';
import { startRelay } from '../support/relay.ts';

let relay, owner, colleague;

beforeAll(async () => {
  relay = await startRelay();
  ({ owner } = relay);
  colleague = await owner.mint({ person: true });
});

const shell = (changes) => ({ update: { sessionUpdate: 'tool_call', toolCallId: 'shell', ...changes } });
const make = shell({
  title: 'make deploy KEY=hunter2',
  kind: 'execute',
  status: 'in_progress',
  rawInput: { command: 'make' },
});
const made = shell({ sessionUpdate: 'tool_call_update', status: 'completed', rawOutput: 'hunter2 worked' });
const runOf = async (receipt, state) =>
  owner.call('get_run', { run_id: (await standing(owner, receipt, state)).run_id });

describe("a run's record", () => {
  test("has timings, tokens and a transcript, whose tool details are the owner's alone", async () => {
    const { ask } = await staffed(owner);
    const plan = {
      update: { sessionUpdate: 'plan', entries: [{ content: 'Build', status: 'pending', priority: 'high' }] },
    };
    const usage = { usage: { inputTokens: 70, cachedReadTokens: 30, outputTokens: 5, totalTokens: 105 } };
    const { ending } = await ask([plan, { say: 'Let me ' }, { say: 'look.' }, make, made, { say: 'Built.' }, usage]);

    const run = await endedRun(owner, ending);
    expect(run).toMatchObject({
      status: 'succeeded',
      attempts: 1,
      input_tokens: 100,
      output_tokens: 5,
      result: 'Built.',
    });
    expect([run.created_at <= run.started_at, run.started_at <= run.completed_at]).toEqual([true, true]);
    expect(run.transcript).toMatchObject([
      { type: 'plan', entries: [{ content: 'Build' }] },
      { type: 'text', text: 'Let me look.' },
      {
        type: 'tool',
        status: 'completed',
        title: expect.stringContaining('hunter2'),
        output: expect.stringContaining('worked'),
      },
      { type: 'text', text: 'Built.' },
    ]);
    const seenByOthers = await colleague.call('get_run', { run_id: run.id });
    expect(seenByOthers.transcript).toHaveLength(4);
    expect(JSON.stringify(seenByOthers)).not.toContain('hunter2');
  });

  test("loses its text when its answer is deleted, and another's stays", async () => {
    const { ask } = await staffed(owner);
    const [kept, { ending }] = [await ask([{ say: 'four' }]), await ask([{ say: 'The password is hunter2' }])];
    expect((await endedRun(colleague, ending)).result).toContain('hunter2');

    await owner.call('delete_message', { event_id: ending.answer_event_id });

    await expect
      .poll(() => endedRun(colleague, ending))
      .toMatchObject({ status: 'succeeded', result: null, transcript: [] });
    expect(await endedRun(colleague, kept.ending)).toMatchObject({ result: 'four', transcript: [{ text: 'four' }] });
  });

  test('is followed by `sprout runs --watch`', async () => {
    const { agent, mention } = await staffed(owner);
    const env = { SPROUT_RELAY_URL: relay.url, SPROUT_TOKEN: owner.token };
    const watching = startProgram('sprout', ['runs', '--watch', '--agent', agent.name], { env });
    await watching.printed(/Watching/);
    const midway = latch();
    await mention([midway.step, { say: 'four' }]);

    const [, id] = await watching.printed(new RegExp(`(\\S+) +${agent.name} +running`));
    midway.open();

    await watching.printed(new RegExp(`${id} +${agent.name} +succeeded`));
    expect((await owner.cli(['runs', '--agent', agent.name, '--status', 'succeeded'])).stdout).toContain(id);
  });
});

test('text and tool calls stream to viewers, merged after the first chunk, and only the answer is stored', async () => {
  const { agent, channel, mention } = await staffed(owner);
  const [mine, theirs] = await Promise.all(
    [owner, colleague].map(async ({ key }) =>
      (await NostrSocket.connect(relay.url, key)).subscribe({ kinds: [20910, 20911], '#h': [channel.id] }),
    ),
  );
  const stepsSeenBy = (viewer) => viewer.live().flatMap(({ content }) => JSON.parse(content).steps);
  const [afterFirst, words] = [latch(), Array.from({ length: 200 }, (_, n) => ` ${n}`)];
  const receipt = await mention([make, made, { say: 'Counting' }, afterFirst.step, ...words.map((say) => ({ say }))]);

  const texts = () => stepsSeenBy(theirs).flatMap(({ text }) => text ?? []);
  await expect.poll(texts).toEqual(['Counting']);
  afterFirst.open();
  const { answer } = await owner.ending(receipt, agent);

  await expect.poll(() => texts().join('')).toBe(answer);
  expect(texts().length).toBeLessThan(words.length / 2);
  expect(
    stepsSeenBy(theirs)
      .filter(({ type }) => type === 'tool')
      .at(-1).status,
  ).toBe('completed');
  expect([theirs, mine].map((viewer) => JSON.stringify(viewer.live()).includes('hunter2'))).toEqual([false, true]);
  const socket = await NostrSocket.connect(relay.url, owner.key);
  expect(await socket.query({ kinds: [20910, 20911], '#h': [channel.id] })).toEqual([]);
  expect(contents((await owner.thread(receipt)).replies)).toEqual([`Counting${words.join('')}`]);
});

describe('faults', () => {
  test('a passing one is shown, and tried again after a backoff', async () => {
    const { agent, mention } = await staffed(owner);
    const receipt = await mention([firstTime({ fail: 'upstream answered 529: overloaded' }), { say: 'four' }]);

    await expect
      .poll(async () => contents((await owner.thread(receipt)).replies))
      .toEqual([expect.stringMatching(/will try again.*overloaded/)]);

    expect(await endedRun(owner, await owner.ending(receipt, agent))).toMatchObject({
      status: 'succeeded',
      attempts: 2,
    });
    expect(contents((await owner.thread(receipt)).replies)).toEqual(['four']);
  });

  test("a provider's spent quota keeps all the work, and says until when", async () => {
    const { agent, mention } = await staffed(owner);
    const spent = { fail: { message: 'You have hit your usage limit', data: { retryAfter: 3 } } };
    const first = await mention([firstTime(spent), { say: 'four' }]);

    const run = await runOf(first, 'waiting');
    const second = await mention([{ say: 'five' }]);

    const until = new Date(run.resumes_at * 1000).toISOString().slice(0, 10);
    expect(run).toMatchObject({ status: 'waiting', status_text: expect.stringContaining(`will go on at ${until}`) });
    expect((await standing(owner, second, 'waiting')).text).toContain('quota');
    expect([await owner.ending(first, agent), await owner.ending(second, agent)]).toMatchObject([
      { answer: 'four' },
      { answer: 'five' },
    ]);
  });

  test('a model that the agent does not have fails the run at once, and names those that it has', async () => {
    const { ask } = await staffed(owner, { SPROUT_ACP_MODEL: 'huge' });
    expect(await endedRun(owner, (await ask([])).ending)).toMatchObject({
      status: 'failed',
      attempts: 1,
      error_message: expect.stringMatching(/SPROUT_ACP_MODEL.*"huge".*small, large/),
    });
  });

  test('a turn without a sign of life fails at the idle limit', async () => {
    const { ask } = await staffed(owner, { SPROUT_ACP_IDLE_TIMEOUT: '1' });
    expect(await endedRun(owner, (await ask([{ hang: true }])).ending)).toMatchObject({
      attempts: 1,
      error_message: expect.stringContaining('without a sign of life'),
    });
  });
});

describe('cancelling and retrying', () => {
  test('is for the asker and the owner, closes open tool calls, and a retry answers once', async () => {
    const { agent, harness, mention } = await staffed(owner);
    const midway = latch();
    const receipt = await mention([make, midway.step, { say: 'four' }]);
    await midway.reached();
    const { id: run_id } = await runOf(receipt, 'working');
    await expect
      .poll(async () => (await owner.call('get_run', { run_id })).transcript)
      .toMatchObject([{ status: 'in_progress' }]);
    expect((await colleague.client.call('cancel_run', { run_id })).refused).toBe('forbidden');
    expect((await owner.client.call('retry_run', { run_id })).refused).toBe('conflict');

    expect(await owner.call('cancel_run', { run_id })).toMatchObject({ status: 'cancelled' });

    await harness.printed(/turn cancelled/);
    expect((await owner.call('get_run', { run_id })).transcript[0]).toMatchObject({
      type: 'tool',
      status: 'cancelled',
    });
    expect(contents((await owner.thread(receipt)).replies)).toEqual([expect.stringContaining('@owner stopped it')]);

    midway.open();
    const [retry, again] = await Promise.all([1, 2].map(() => owner.call('retry_run', { run_id })));
    expect(again.id).toBe(retry.id);
    expect(await endedRun(owner, { run_id: retry.id })).toMatchObject({ status: 'succeeded', result: 'four' });
    expect(contents((await owner.thread(receipt)).replies.filter(({ pubkey }) => pubkey === agent.pubkey))).toEqual([
      'four',
    ]);
  });

  test('a run that is cancelled while it is queued is never prompted, nor is one whose message was deleted', async () => {
    const agent = await owner.mint();
    const mention = async (word) =>
      owner.post(await owner.channel(), script({ say: word }), { mentions: [agent.pubkey] });
    const [cancelled, deleted, kept] = [await mention('one'), await mention('two'), await mention('three')];
    await owner.call('cancel_run', { run_id: (await runOf(cancelled, 'queued')).id });
    const run_id = (await runOf(deleted, 'queued')).id;
    await owner.call('delete_message', { event_id: deleted.event_id });

    const harness = await startHarness(agent);

    await owner.ending(kept, agent);
    expect(harness.output.match(/prompting agent/g)).toHaveLength(1);
    expect(await endedRun(owner, { run_id })).toMatchObject({
      status: 'cancelled',
      error_message: expect.stringContaining('deleted'),
    });
  });
});

test('deleting the last ask of a running batch cancels that one, and the other is still answered', async () => {
  const [agent, channel, midway] = [await owner.mint(), await owner.channel(), latch()];
  const mention = (...steps) => owner.post(channel, script(...steps), { mentions: [agent.pubkey] });
  const asks = [await mention({ say: 'one' }), await mention(midway.step, { say: 'two' })];
  for (const ask of asks) await standing(owner, ask, 'queued');
  await startHarness(agent);
  await midway.reached();

  await owner.call('delete_message', { event_id: asks[1].event_id });
  midway.open();

  expect(await Promise.all(asks.map((ask) => owner.ending(ask, agent)))).toMatchObject([
    { answer: 'one' },
    { outcome: 'cancelled' },
  ]);
});

test('a backlog is worked off in runs of up to 50, the longest-waiting conversation first', async () => {
  const [agent, channel] = [await owner.mint(), await owner.channel()];
  const mention = (more) => owner.post(channel, script({ say: 'done' }), { mentions: [agent.pubkey], ...more });
  const thread = await owner.post(channel, 'A thread');
  const asks = [await mention(under(thread))];
  for (let n = 0; n < LIMITS.asksPerRun + 5; n++) asks.push(await mention());
  asks.push(await mention(under(thread)));
  await standing(owner, asks.at(-1), 'queued');
  await standing(owner, asks.at(-2), 'queued');

  const harness = await startHarness(agent);

  for (const ask of asks) expect((await owner.ending(ask, agent)).outcome).toBe('answered');
  expect([...harness.output.matchAll(/(\d+) event\(s\)/g)].map(([, count]) => Number(count))).toEqual([2, 50, 5]);
  const { messages } = await owner.call('get_channel_history', { channel_id: channel.id, limit: 500 });
  const answered = messages
    .filter(({ pubkey }) => pubkey === agent.pubkey)
    .map(({ parent_event_id }) => parent_event_id);
  expect(answered.reverse()).toEqual([asks.at(-1), asks[50], asks[55]].map(({ event_id }) => event_id));
});

describe('it counts as asking when a person', () => {
  const four = script({ say: 'four' });

  test("writes in the agent's DM, which is one conversation", async () => {
    const { agent } = await staffed(owner);
    const { channel_id: id } = await owner.call('open_dm', { pubkeys: [agent.pubkey] });
    const session = async () =>
      told(await owner.ending(await owner.post({ id }, script({ tell: 'sessionId' })), agent));
    expect(await session()).toBe(await session());
  });

  test('replies to the agent, but not when they reply to someone else', async () => {
    const { agent, channel, ask } = await staffed(owner);
    const { receipt, replies } = await ask([{ say: 'three' }]);
    await owner.post(channel, 'A note to myself', under(receipt));
    expect((await owner.ending(await owner.post(channel, four, under(replies[0])), agent)).answer).toBe('four');
    expect(
      (await owner.call('list_runs', { agent: agent.pubkey })).runs.map(({ ask_event_ids }) => ask_event_ids.length),
    ).toEqual([1, 1]);
  });

  test('edits a mention in, once', async () => {
    const { agent, channel, ask } = await staffed(owner);
    const receipt = await owner.post(channel, 'Hm');
    const edit = (start) =>
      owner.call('edit_message', {
        event_id: receipt.event_id,
        content: `${start} @${agent.name}\n${four}`,
      });
    await edit('Tell me,');
    expect((await owner.ending(receipt, agent)).answer).toBe('four');
    await edit('Please,');
    await ask([]);
    expect(contents((await owner.thread(receipt)).replies)).toEqual(['four']);
  });
});

test("the relay's health and version need no credential", async () => {
  const [health, version] = await Promise.all(['health', 'version'].map((name) => fetch(`${relay.url}/api/${name}`)));
  expect([health.status, await health.json()]).toMatchObject([200, { status: 'ok' }]);
  expect(await version.json()).toMatchObject({
    version: expect.any(String),
    capabilities: { harness: true, rate_limits: false },
  });
});
