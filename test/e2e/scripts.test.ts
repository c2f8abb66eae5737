import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { SproutClient } from '../../client/client.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { actor, gate, runsOf, settles, tokenAgent } from '../support/cast.ts';
import { contents } from '../support/harness.ts';
import { startHookServer } from '../support/hook-server.ts';
import { scratchFolder } from '../support/processes.ts';
import { startRelay } from '../support/relay.ts';
import { following, submitted } from '../support/scripts.ts';

let relay, owner, service, home;

beforeAll(async () => {
  service = await startHookServer();
  relay = await startRelay({ SPROUT_PRIVATE_HOSTS: service.host });
  ({ owner } = relay);
  home = await owner.channel();
});

const run = (body, more, channel = home) => submitted(owner, channel, body, more);
const resultOf = async (...given) => (await run(...given)).result();
const failureOf = async (...given) => (await (await run(...given)).ended()).error_message;
const moduleOf = (body) => `export default async (input, ctx) => { ${body} }`;
const said = async ({ id }) =>
  contents((await owner.call('get_channel_history', { channel_id: id })).messages.reverse());
const caught = (call) =>
  `return await ${call}.catch(({ code, message, retryable, detail }) => ({ code, message, retryable, detail }))`;

describe('ctx', () => {
  test('calls tools, and the transcript shows each call with its description, the plan and the log', async () => {
    const channel = await owner.channel();
    const script = await run(
      `ctx.plan(['Post', { label: 'Rest', status: 'skipped' }]);
      const { event_id } = await ctx.step('Post', () =>
        ctx.call('functions.send_message', { channel_id: input.channel, content: 'Hello' }, { description: 'Greet' }));
      await ctx.call('add_reaction', { event_id, emoji: '🌱' });
      await ctx.step('Trip', () => { throw new Error('no') }).catch(() => {});
      console.log('posted', { n: 1 });
      const { messages } = await ctx.call('get_channel_history', { channel_id: input.channel });
      return [messages[0].content, messages[0].reactions[0].emoji, ctx.runId, ctx.input, ctx.minutes(2), ctx.hours(1)];`,
      { input: { channel: channel.name }, title: 'greeter' },
    );
    expect(await script.result()).toEqual([
      'Hello',
      '🌱',
      script.run_id,
      { channel: channel.name },
      120_000,
      3_600_000,
    ]);
    expect(await script.read()).toMatchObject({
      kind: 'script',
      title: 'greeter',
      transcript: [
        {
          entries: [
            { content: 'Post', status: 'completed' },
            { content: 'Rest', status: 'skipped' },
            { content: 'Trip', status: 'failed' },
          ],
        },
        { name: 'functions.send_message', title: 'Greet', status: 'completed' },
        { name: 'add_reaction', input: expect.stringContaining('🌱') },
        { text: 'posted {"n":1}' },
        { name: 'get_channel_history', output: expect.stringContaining('Hello') },
      ],
    });
  });

  test.each([
    ["ctx.call('get_channel', { channel_id: 'nowhere' })", 'unknown_channel', /nowhere/],
    ["ctx.call('send_message', { chanel: 1 })", 'invalid_input', /malformed input for send_message/],
    ["ctx.call('teleport')", 'not_found', /teleport/],
    ["ctx.call('mint_token', { name: 'x' })", 'forbidden', /cannot call/],
    ["ctx.call('approve_workflow_step', {})", 'forbidden', /cannot call/],
    ["ctx.call('run_script', {})", 'forbidden', /cannot call/],
    ["ctx.call('call_webhook', { url: 'http://localhost/' })", 'forbidden', /private address/],
    ['ctx.sleep(-1)', 'invalid_input', /sleep: ms/],
    ['ctx.waitForEvent({})', 'invalid_input', /either a signal or an eventType/],
    ["ctx.waitForEvent({ eventType: 'message_posted', filter: 'nope' })", 'invalid_input', /names nothing/],
    ["ctx.delegate({ brief: 'x' })", 'invalid_input', /@owner is no agent/],
    ["ctx.delegate({ agent: 'a', brief: 'x', output: { type: 'array' } })", 'invalid_input', /must be "object"/],
    ["ctx.delegate({ script: 'fetch()' })", 'invalid_input', /fetch is not available/],
  ])('%s throws what went wrong', async (call, code, message) => {
    expect(await resultOf(caught(call))).toEqual({
      code,
      message: expect.stringMatching(message),
      retryable: false,
      detail: expect.any(String),
    });
  });

  test('gives parallel results in order, and tells the time', async () => {
    const [order, settled, slept] = await resultOf(`
      const before = await ctx.now();
      const order = await ctx.parallel([300, 0, 100].map((ms) => () => ctx.sleep(ms).then(() => ms)));
      const settled = await ctx.parallelSettled([() => 1, () => { throw 'no' }]);
      return [order, settled, (await ctx.now()) - before];`);
    expect([order, settled]).toEqual([
      [300, 0, 100],
      [
        { status: 'fulfilled', value: 1 },
        { status: 'rejected', reason: 'no' },
      ],
    ]);
    expect(slept).toBeGreaterThanOrEqual(300);
  });

  test('calls that are not awaited are still made', async () => {
    const channel = await owner.channel();
    await resultOf(
      `ctx.call('whoami').then(() => ctx.call('send_message', { channel_id: '${channel.id}', content: 'Bye' })); ctx.sleep(1e6)`,
    );
    expect(await said(channel)).toEqual(['Bye']);
  });

  test('keeps signals until they are waited for, each once, and gives null at the time-out', async () => {
    const script = await run(`
      ctx.progress('Half way.');
      await ctx.waitForEvent({ signal: 'go' }, { label: 'It needs a go.' });
      const next = () => ctx.waitForEvent({ signal: 'n' }, { timeoutMs: 50 });
      return [await next(), await next(), await next()];`);
    await script.waits('Half way. It needs a go.');
    for (const n of [1, 1, 2]) await script.signal('n', { n, refused: 'only data' }, { idempotency_key: `${n}` });
    const stranger = await owner.mint({ person: true });
    await expect(following(stranger, script).signal('go')).rejects.toThrow('forbidden');
    await script.signal('go');
    expect(await script.result()).toEqual([{ n: 1, refused: 'only data' }, { n: 2, refused: 'only data' }, null]);
    await expect(script.signal('go')).rejects.toThrow('has ended');
  });

  test('a wait that has lost a race takes no signal, until it is awaited again', async () => {
    const script = await run(`
      const lose = (wait) => Promise.race([wait, ctx.sleep(1)]);
      const first = ctx.waitForEvent({ signal: 'n' });
      await lose(first);
      await lose(ctx.waitForEvent({ signal: 'n' }));
      return [await ctx.waitForEvent({ signal: 'n' }, { label: 'The third' }), await first];`);
    await script.waits('The third');
    for (const n of [1, 2]) await script.signal('n', { n });
    expect(await script.result()).toEqual([{ n: 1 }, { n: 2 }]);
  });

  test('a signal that its target refuses fails in the script that sent it, and blocks no other', async () => {
    const target = await run("return ctx.waitForEvent({ signal: 'go' })");
    for (let n = 0; n < LIMITS.pendingSignals; n++) await target.signal('noise');
    const send = (signal) =>
      resultOf(caught(`ctx.call('signal_run', { run_id: '${target.run_id}', signal: '${signal}' })`));
    expect([(await send('noise')).code, await send('go'), await target.result()]).toEqual([
      'limit_reached',
      { ok: true },
      {},
    ]);
  });

  test("a successor does not take its predecessor's approval", async () => {
    const channel = await owner.channel();
    const first = await run(
      "await ctx.call('request_approval', { from: 'any', message: 'Again?' }); await ctx.continueAsNew()",
      {},
      channel,
    );
    const token = async () =>
      (await owner.call('get_channel_history', { channel_id: channel.id })).messages[0]?.approval_token;
    await first.waits();
    const approval_token = await token();
    await owner.call('grant_approval', { approval_token });
    await expect.poll(first.children).toMatchObject([{ status: 'waiting' }]);
    await expect(owner.call('grant_approval', { approval_token })).rejects.toThrow('not found');
    await owner.call('cancel_run', { run_id: first.run_id });
  });

  test('waits for an event that matches', async () => {
    const [channel, other] = [await owner.channel(), await owner.mint({ person: true })];
    const script = await run(
      `return ctx.waitForEvent({ eventType: 'message_posted', resource: input.name, author: '${other.name}', filter: 'str_contains(trigger_text, "done")' })`,
      { input: { name: channel.name } },
    );
    await script.waits('message_posted');
    await owner.post(channel, 'done, says the wrong one');
    await other.post(channel, 'Not yet');
    const { event_id } = await other.post(channel, 'All done');
    expect(await script.result()).toMatchObject({ text: 'All done', author: other.pubkey, message_id: event_id });
  });

  test('calls out with values that stay values, and asks a person', async () => {
    await owner.call('set_secret', { name: 'KEY', value: 'hunter2', hosts: [service.host] });
    const script = await run(
      `const { note } = await ctx.call('request_approval', { from: 'owner', message: input.text });
      const headers = { Authorization: 'Bearer {{secrets.KEY}}' };
      return ctx.call('call_webhook', { url: '${service.url}/script', headers, body: { note, text: input.text } });`,
      { input: { text: '{{secrets.KEY}} {% x %}' } },
    );
    await script.waits('approval');
    const [{ approval_token, content }] = (await owner.call('get_feed_actions')).items.filter(
      (item) => item.approval_token,
    );
    expect(content).toContain('{{secrets.KEY}} {% x %}');
    await owner.call('grant_approval', { approval_token, note: 'fine' });
    expect(JSON.stringify(await script.result())).not.toContain('hunter2');
    expect(service.callsTo('/script')).toMatchObject([
      { headers: { authorization: 'Bearer hunter2' }, body: '{"note":"fine","text":"{{secrets.KEY}} {% x %}"}' },
    ]);
  });

  test('a successor keeps the root, the signals and the old id, and is cancelled under it', async () => {
    const first = await run(
      `const { n } = await ctx.waitForEvent({ signal: 'add' });
      await ctx.continueAsNew({ sum: input.sum + n });
      throw new Error('not reached');`,
      { input: { sum: 0 } },
    );
    await Promise.all([first.signal('add', { n: 1 }), first.signal('add', { n: 2 })]);
    const [second] = await expect.poll(first.children).toHaveLength(1).then(first.children);
    const next = following(owner, { run_id: second.id });
    await expect.poll(next.children).toMatchObject([{ status: 'waiting', cause: (await first.read()).cause }]);
    expect(await first.read()).toMatchObject({ status: 'succeeded', continued_as: second.id });
    await owner.call('cancel_run', { run_id: first.run_id });
    await expect.poll(next.children).toMatchObject([{ status: 'cancelled' }]);
  });

  test("a script that continues for ever stops at its root's limit", async () => {
    const channel = await owner.channel();
    const body =
      "if (!input.again) await ctx.delegate({ script: 'export default (_, ctx) => ctx.sleep(1e6)', await: false }); await ctx.continueAsNew({ again: true })";
    const first = await run(body, {}, channel);
    const runsThat = async (status) =>
      (await owner.call('list_runs', { channel_id: channel.id, status, limit: 500 })).runs;
    await expect
      .poll(async () => (await runsThat('waiting')).map(({ status_text }) => status_text).join())
      .toContain('continue-chain');
    expect((await said(channel)).join()).toContain(
      `script "script" is held back: the chain stopped after ${LIMITS.runsPerRoot} runs`,
    );
    expect(await runsThat()).toHaveLength(LIMITS.runsPerRoot);
    await owner.call('continue_chain', { root: (await first.read()).cause.root });
    await expect.poll(runsThat.bind(null, undefined)).toHaveLength(2 * LIMITS.runsPerRoot);
    await owner.call('cancel_run', { run_id: first.run_id });
    await expect.poll(() => runsThat('cancelled')).toHaveLength(2);
  });

  test('a script whose successor is refused fails', async () => {
    const agent = await owner.mint();
    await owner.call('update_agent', { agent: agent.name, daily_runs: 1 });
    expect(await (await submitted(agent, home, 'await ctx.continueAsNew()')).ended()).toMatchObject({
      status: 'failed',
      continued_as: null,
    });
  });
});

describe('children', () => {
  test('the research example fans out to three agents at once, and its usage is theirs', async () => {
    const [channel, together] = [await owner.channel(), gate()];
    let begun = 0;
    const play = async ({ body }) => {
      if (body.includes('one paragraph')) return `In sum: ${body.split('from:\n')[1].replaceAll('\n', ' ')}`;
      if (++begun === 3) together.open();
      await together.passed;
      const findings = [/only at (.*)\./.exec(body)[1]];
      return [
        { say: `\`\`\`json\n${JSON.stringify({ findings })}\n\`\`\`` },
        { usage: { inputTokens: 10, outputTokens: 1 } },
      ];
    };
    const agents = (await Promise.all([1, 2, 3].map(() => actor(owner, play)))).map(({ name }) => name);
    const input = JSON.stringify({ question: 'Move?', agents, channel: channel.name });
    const { stdout } = await owner.cli([
      '--json',
      'scripts',
      'run',
      'examples/research.js',
      '--channel',
      channel.name,
      '--input',
      input,
      '--wait',
    ]);
    const summary = 'In sum: - the case for it - the case against it - what it would cost';
    expect(JSON.parse(JSON.parse(stdout).result).summary).toBe(summary);
    expect((await said(channel)).at(-1)).toBe(`**Move?**\n\n${summary}`);
    const script = following(owner, { run_id: JSON.parse(stdout).id });
    await expect.poll(script.read).toMatchObject({ title: 'research.js', input_tokens: 30, output_tokens: 3 });
    expect(await script.children()).toMatchObject(Array(4).fill({ kind: 'agent', cause: { depth: 1 } }));
  });

  test('a result that does not fit goes back to the same session, three times at most', async () => {
    const learner = await actor(owner, ({ body }) => (body.includes('refused') ? '{"n": 1}' : 'One!'));
    const stubborn = await actor(owner, () => '{"n": "one"}');
    const ask = ({ name }) =>
      `ctx.delegate({ agent: '${name}', brief: 'Count', output: { type: 'object', required: ['n'], properties: { n: { type: 'integer' } } } })`;
    expect(await resultOf(`return ${ask(learner)}`)).toEqual({ n: 1 });
    expect(learner.turns.map(({ sessionId }) => sessionId)).toEqual(Array(2).fill(learner.turns[0].sessionId));
    expect((await resultOf(caught(ask(stubborn)))).message).toMatch(/does not fit.*#\/n/);
    expect(stubborn.turns).toHaveLength(1 + LIMITS.resultRetries);
  });

  test('a child that refuses, or takes too long, throws', async () => {
    const [foreign, absent] = [await (await owner.mint({ person: true })).mint(), await owner.mint()];
    const ask = ({ name }) => caught(`ctx.delegate({ agent: '${name}', brief: 'Help', timeoutMs: 1000 })`);
    expect((await resultOf(ask(foreign))).message).toContain('only from its owner');
    expect(await resultOf(ask(absent))).toMatchObject({ code: 'expired' });
    await expect.poll(() => runsOf(owner, absent)).toMatchObject([{ status: 'cancelled' }]);
  });

  test('there are ten of them, three deep', async () => {
    const wide = await resultOf(`
      const child = (n) => () => ctx.delegate({ script: 'export default ({ n }) => n', input: { n } });
      const all = await ctx.parallelSettled(Array.from({ length: 11 }, (_, n) => child(n)));
      return all.map(({ value, reason }) => value ?? reason.code);`);
    expect(wide).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 'limit_reached']);
    const script = moduleOf(
      'return 1 + await ctx.delegate({ script: input.script, input }).catch(({ code }) => code === "limit_reached" ? 0 : NaN)',
    );
    expect(await resultOf('return ctx.delegate({ script: input.script, input })', { input: { script } })).toBe(3);
  });

  test('cancelling covers all descendants, awaited or not', async () => {
    const [agent, channel] = [await owner.mint(), await owner.channel()];
    const asks = `await ctx.delegate({ agent: '${agent.name}', brief: 'a', await: false }); await ctx.delegate({ agent: '${agent.name}', brief: 'b' })`;
    const leaves = moduleOf(`return ctx.delegate({ script: ${JSON.stringify(moduleOf(asks))}, await: false })`);
    const script = await run(
      `await ctx.delegate({ script: input.leaves }); await ctx.delegate({ script: input.asks })`,
      { input: { leaves, asks: moduleOf(asks) } },
      channel,
    );
    await expect.poll(() => runsOf(owner, agent)).toHaveLength(4);
    await owner.call('cancel_run', { run_id: script.run_id });
    const statuses = async () =>
      (await owner.call('list_runs', { channel_id: channel.id })).runs.map(({ status }) => status).sort();
    await expect.poll(statuses).toEqual([...Array(7).fill('cancelled'), 'succeeded']);
  });

  test("an agent's turn waits for its script, which can use the agent's own slot, and answers once", async () => {
    const source = moduleOf("return ctx.delegate({ brief: 'Part one' })");
    const agent = await actor(owner, async ({ kind, body, tool }) => {
      if (kind === 'script_succeeded') return `Done. ${body}`;
      if (body === 'Part one') return 'One';
      await tool('run_script', { source, title: 'parts' });
      return 'Started';
    });
    const { replies } = await owner.ask(await owner.channel(), agent, 'Go');
    expect(contents(replies)).toEqual(['Done. The script returned: {"text":"One"}']);
    await settles(owner, agent);
    const [top, script, child] = await runsOf(owner, agent);
    expect([script, child]).toMatchObject([
      { kind: 'script', parent_id: top.id, cause: { root: top.cause.root, depth: 1 } },
      { kind: 'agent', parent_id: script.id, cause: { depth: 2 } },
    ]);
  });

  test("a token-only agent hears of its script's failure, and cancelling its run cancels its script", async () => {
    const [agent, channel] = [await tokenAgent(owner), await owner.channel()];
    await owner.post(channel, 'Go', { mentions: [agent.pubkey] });
    await agent.inbox({ wait_seconds: 10 });
    await agent.tool('run_script', { source: moduleOf('throw new Error("oops")') });
    await expect
      .poll(() => agent.inbox())
      .toContainEqual(expect.objectContaining({ kind: 'script_failed', body: 'The script failed: oops (line 1)' }));
    const sleeper = following(owner, await agent.tool('run_script', { source: moduleOf('await ctx.sleep(1e6)') }));
    await owner.call('cancel_run', { run_id: (await sleeper.read()).parent_id });
    expect((await sleeper.ended()).status).toBe('cancelled');
  });

  test('an agent that uses one key in two runs gets two results, also in a run that is retried', async () => {
    let isWilling = true;
    const agent = await actor(owner, async ({ kind, body, tool }) => {
      if (!isWilling) return [{ stop: 'refusal' }];
      return kind === 'mention'
        ? void (await tool('run_script', { source: moduleOf('return 1'), idempotency_key: 'k' }))
        : body;
    });
    const channel = await owner.channel();
    for (const content of ['One', 'Two'])
      expect((await owner.ask(channel, agent, content)).ending.answer).toBe('The script returned: 1');
    isWilling = false;
    const parent = await run(`await ctx.delegate({ agent: '${agent.name}', brief: 'Three' })`);
    await parent.ended();
    isWilling = true;
    const [{ id: run_id }] = await expect
      .poll(parent.children)
      .toMatchObject([{ status: 'failed' }])
      .then(parent.children);
    const retried = await owner.call('retry_run', { run_id });
    expect((await following(owner, { run_id: retried.id }).ended()).result).toBe('The script returned: 1');
  });

  test('a brief for an agent that cannot read the channel goes to a DM', async () => {
    const [agent, channel] = [await actor(owner, () => 'Here'), await owner.channel({ visibility: 'private' })];
    expect(await resultOf(`return ctx.delegate({ agent: '${agent.name}', brief: 'Where?' })`, {}, channel)).toEqual({
      text: 'Here',
    });
    expect(await said(channel)).toEqual([]);
  });
});

describe('limits', () => {
  test.each([
    ['spins', 'for (;;) {}', /computes too long/],
    ['spins and catches', 'for (;;) try { for (;;) {} } catch {}', /computes too long/],
    [
      'spins on promises',
      'const again = () => void Promise.resolve().then(again).catch(again); again(); await ctx.now()',
      /computes too long/,
    ],
    ['backtracks', '/(a+)+$/.test("a".repeat(60) + "b")', /computes too long/],
    ['spins between effects', 'for (;;) { for (let n = 0; n < 1e7; n++); await ctx.now() }', /too much in all/],
    ['recurses', 'const deeper = () => deeper() + 1; deeper()', /stack overflow/],
    ['recurses in a built-in', 'JSON.parse("[".repeat(1e6))', /stack overflow/],
    ['hoards', 'const all = []; for (;;) all.push(new Uint8Array(1e6))', /out of memory: a script has 32 MiB/],
    ['hoards and catches', 'try { "x".repeat(1e8).split("") } catch {} return 1', /out of memory/],
    ['fills its journal', 'for (;;) await ctx.parallel(Array.from({ length: 100 }, () => ctx.now))', /journal is full/],
    ['asks too much at once', 'await ctx.call("search", { q: "x".repeat(2e6) })', /input of one call is over/],
    ['returns too much', 'return "x".repeat(1e6)', /its result is too large/],
    ['waits for nothing', 'await new Promise(() => {})', /nothing will settle/],
    ['throws', '\nnull.x', /TypeError.*\(line 3\)/],
    ['reads the clock by stealth', 'return globalThis["Da" + "te"]["now"]()', /the clock is not available/],
    ['reads the clock by a trap', 'Reflect.construct = (D) => new D(); if (+new Date(5) === 5) throw "kept"', /kept/],
    ['makes code by stealth', 'return (() => {}).constructor("return 1")()', /Function is not available/],
    ['tampers with its ctx', 'Object.prototype.toJSON = () => 7; await ctx.now()', /broken its ctx/],
  ])('a script that %s fails with a clear error, and the next one runs', async (_what, body, message) => {
    expect(await failureOf(body)).toMatch(message);
    expect(await resultOf('return 1')).toBe(1);
  });

  test('scripts that fit alone but not together all finish', async () => {
    const body = 'const held = new Uint8Array(15e6); await ctx.sleep(100); await ctx.now(); return held.length';
    expect(await Promise.all([1, 2, 3].map(() => resultOf(body)))).toEqual([15e6, 15e6, 15e6]);
  });

  test('a run past its time budget pauses until a person resumes it', async () => {
    const [agent, channel] = [await owner.mint(), await owner.channel()];
    const body = `await ctx.waitForEvent({ signal: 'go' }); await ctx.call('send_message', { channel_id: '${channel.id}', content: 'Late' })`;
    const child = "await ctx.delegate({ script: 'export default (_, ctx) => ctx.sleep(400)' });";
    const script = await submitted(agent, channel, child + body, { time_budget_seconds: 0.2 });
    await script.waits('paused at its time budget');
    await expect.poll(script.children).toMatchObject([{ status_text: expect.stringContaining('paused') }]);
    await script.signal('go');
    expect(contents((await owner.call('get_feed_actions')).items).join()).toContain(
      `sprout scripts resume ${script.run_id}`,
    );
    await expect(agent.call('resume_run', { run_id: script.run_id })).rejects.toThrow('only people');
    expect(await said(channel)).not.toContain('Late');
    expect((await owner.cli(['scripts', 'resume', script.run_id])).code).toBe(0);
    await script.result();
    expect(await said(channel)).toContain('Late');
    expect((await owner.call('get_feed_actions')).items.map(({ content }) => content).join()).not.toContain(
      script.run_id,
    );
  });
});

describe('access', () => {
  test('others see that a script ran, and not what it read, logged or returned', async () => {
    const other = await owner.mint({ person: true });
    const script = await run(
      "ctx.log('secret'); await ctx.call('whoami', {}, { description: 'secret' }); return 'secret'",
    );
    await script.result();
    const seen = await following(other, script).read();
    expect(seen).toMatchObject({ status: 'succeeded', transcript: [{ name: 'whoami' }] });
    expect(JSON.stringify([seen, await other.call('list_runs', { channel_id: home.id })])).not.toContain('secret');
  });

  test('a script has no scope that its token lacked, and ends with its author', async () => {
    const agent = await owner.mint();
    const { token } = await agent.call('create_token', { scopes: ['jobs:read', 'jobs:write'] });
    const client = new SproutClient({ url: relay.url, credential: { token } });
    const narrow = { call: (...given) => client.call(...given) };
    for (const call of [
      `ctx.call('send_message', { channel_id: '${home.id}', content: 'x' })`,
      "ctx.delegate({ brief: 'x' })",
      "ctx.waitForEvent({ eventType: 'message_posted' })",
    ])
      expect((await (await submitted(narrow, home, caught(call))).result()).code).toBe('missing_scope');

    const script = following(
      owner,
      await submitted(agent, home, "await ctx.waitForEvent({ signal: 'go' }); await ctx.call('whoami')"),
    );
    await owner.call('revoke_identity', { pubkey: agent.pubkey });
    expect((await script.ended()).error_message).toContain('its author has been removed');
  });

  test('its author can still cancel it once its channel is gone', async () => {
    const channel = await owner.channel();
    const { run_id } = await run('await ctx.sleep(1e6)', {}, channel);
    await owner.call('delete_channel', { channel_id: channel.id });
    expect((await owner.call('cancel_run', { run_id })).status).toBe('cancelled');
  });

  test('a repeated key is one run, and a channel that cannot be written in is refused', async () => {
    const [one, other] = [
      await run('return 1', { idempotency_key: 'k' }),
      await run('return 1', { idempotency_key: 'k' }),
    ];
    expect(other.run_id).toBe(one.run_id);
    const closed = await owner.channel({ visibility: 'private' });
    await expect(submitted(await owner.mint(), closed, '')).rejects.toThrow('unknown_channel');
    await expect(submitted(owner, undefined, '')).rejects.toThrow('has no channel');
  });
});

test('the command runs a file as it is saved on Windows, follows its successor, and fails with it', async () => {
  const path = join(scratchFolder(), 'count.js');
  writeFileSync(
    path,
    `\uFEFFexport default async ({ n = 0, fail }, ctx) => {\r\n  if (fail) throw new Error('é');\r\n  return n < 2 ? ctx.continueAsNew({ n: n + 1 }) : n;\r\n};\r\n`,
  );
  const command = ['scripts', 'run', path, '--channel', home.name, '--wait'];
  expect(await owner.cli(command)).toMatchObject({ code: 0, stdout: '2\n' });
  expect(await owner.cli([...command, '--input', '{"fail":true}'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('é (line 2)'),
  });
});

test('a race is won by the same effect after the relay is killed', async () => {
  const script = await run(`
    const wait = (signal) => ctx.waitForEvent({ signal }).then(() => signal);
    const both = [wait('a'), wait('b')];
    const winner = await Promise.race(both);
    await Promise.all(both);
    await ctx.waitForEvent({ signal: 'end' }, { label: 'After ' + winner });
    return winner;`);
  await script.signal('b');
  await expect.poll(async () => (await script.read()).transcript[1]?.status).toBe('completed');
  await script.signal('a');
  await script.waits('After b');
  await relay.kill();
  await relay.restart();
  await script.signal('end');
  expect(await script.result()).toBe('b');
});

test('timers that both fell due while the relay was down end in the order of their times', async () => {
  const script = await run('return Promise.race([2500, 1500].map((ms) => ctx.sleep(ms).then(() => ms)))');
  await script.waits();
  const both = Date.now() + 2500;
  await relay.kill();
  await expect.poll(() => Date.now()).toBeGreaterThan(both);
  await relay.restart();
  expect(await script.result()).toBe(1500);
});
