import { verifyEvent } from 'nostr-tools/pure';
import { beforeAll, describe, expect, test } from 'vitest';
import { LIMITS } from '../../protocol/limits.ts';
import { contents, endedRun, firstTime, script, startHarness, told } from '../support/harness.ts';
import { message, NostrSocket } from '../support/nostr-socket.ts';
import { startRelay } from '../support/relay.ts';

let relay, owner, agent, channel, harness;

beforeAll(async () => {
  relay = await startRelay();
  ({ owner } = relay);
  [agent, channel] = [await owner.mint(), await owner.channel()];
  harness = await startHarness(agent, {
    SPROUT_ACP_SYSTEM_PROMPT: 'Be brief.',
    SPROUT_TOKEN: agent.token,
    SPROUT_ACP_PERMISSIONS: 'deny',
  });
});

const ask = (...steps) => owner.ask(channel, agent, script(...steps));
const post = (content, channel_id = channel.id) => ({ tool: ['send_message', { channel_id, content }] });

describe('a reply that is written is posted, once', () => {
  test.each([
    ['streamed text', [{ say: 'fo' }, { say: 'ur' }]],
    ['a post by tool, then a closing remark', () => [post('four'), { say: 'I have posted four.' }]],
    ['text, then the same by tool', () => [{ say: 'four' }, post('four')]],
    ['a post that names the channel', () => [post('four', `#${channel.name.toUpperCase()}`)]],
    [
      'text around a tool that posts nothing',
      [{ say: 'Let me look.' }, { tool: ['list_channels', {}] }, { say: 'four' }],
    ],
    ['text, then a silent tool', [{ say: 'four' }, { tool: ['whoami', {}] }]],
    ['a post, then a silent tool', () => [{ say: 'Posting.' }, post('four'), { tool: ['whoami', {}] }]],
    ['a post that is refused, then text', [post('lost', crypto.randomUUID()), { say: 'four' }]],
  ])('%s', async (_name, steps) => {
    const root = await owner.post(channel, 'A thread');
    const text = script(...(typeof steps === 'function' ? steps() : steps));
    const { receipt, ending, replies } = await owner.ask(channel, agent, text, { parent_event_id: root.event_id });

    expect(replies.slice(1)).toMatchObject([
      { pubkey: agent.pubkey, content: 'four', parent_event_id: receipt.event_id, root_event_id: root.event_id },
    ]);
    expect(await endedRun(owner, ending)).toMatchObject({ status: 'succeeded', answer_event_id: replies[1].event_id });
  });

  test('the run keeps the final text that was not posted', async () => {
    const { ending } = await ask(post('four'), { say: 'Posted.' });
    expect((await endedRun(owner, ending)).result).toBe('Posted.');
  });

  test('a progress post that another tool follows does not swallow the answer', async () => {
    const shell = { update: { sessionUpdate: 'tool_call', toolCallId: 'shell', title: 'make', kind: 'execute' } };
    const { replies } = await ask(post('Working on it'), shell, { say: 'Built.' });
    expect(contents(replies)).toEqual(['Working on it', 'Built.']);
  });

  test('nor does it swallow an answer that a silent tool follows', async () => {
    const { replies } = await ask(post('Working on it'), { say: 'four' }, { tool: ['whoami', {}] });
    expect(contents(replies)).toEqual(['Working on it', 'four']);
  });

  test('a post to another channel is at its top level, and is not the answer', async () => {
    const other = await owner.channel();
    const { replies } = await ask(post('Over here', other.name), { say: 'Told them.' });
    expect(contents(replies)).toEqual(['Told them.']);
    const { messages } = await owner.call('get_channel_history', { channel_id: other.id });
    expect(messages).toMatchObject([{ content: 'Over here', parent_event_id: null, pubkey: agent.pubkey }]);
  });
});

test.each(['key', 'token'])("with only its %s, the harness's answer is signed by the agent's key", async (kind) => {
  const other = await owner.mint();
  await startHarness(other, kind === 'token' ? { SPROUT_PRIVATE_KEY: '', SPROUT_TOKEN: other.token } : {});
  const socket = await NostrSocket.connect(relay.url, owner.key);
  const asking = message(owner.key, channel.id, script({ say: 'four' }), ['p', other.pubkey]);
  const answers = await socket.subscribe({ kinds: [9], '#e': [asking.id] });

  await socket.publish(asking);

  await expect.poll(answers.live).toMatchObject([{ pubkey: other.pubkey, content: 'four' }]);
  expect(verifyEvent(answers.live()[0])).toBe(true);
});

describe('an ask without an answer ends visibly', () => {
  test.each([
    ['silence', [], 'resolved', 'succeeded', /finished without a reply/],
    ['a refusal', [{ say: 'No.' }, { stop: 'refusal' }], 'refused', 'failed', /declined/],
    ['a cancelled turn', [{ stop: 'cancelled' }], 'cancelled', 'cancelled', /cancelled/],
    ['an error', [{ fail: 'no API key' }], 'failed', 'failed', /no API key/],
    ['a limit', [{ stop: 'max_turn_requests' }], 'failed', 'failed', /max_turn_requests/],
    ['a crash on every attempt', [{ crash: true }], 'failed', 'failed', /process exited, on the last of 3 attempts/],
  ])('%s', async (_name, steps, outcome, status, line) => {
    const { ending, replies } = await ask(...steps);
    expect(replies).toMatchObject([{ kind: 40099, content: expect.stringMatching(line), ending: { outcome } }]);
    expect(replies[0].pubkey).not.toBe(agent.pubkey);
    expect(await endedRun(owner, ending)).toMatchObject({ status, outcome });
  });

  test('an answer past the size limit', async () => {
    const { ending } = await ask({ ramble: LIMITS.contentBytes + 1 });
    expect(ending).toMatchObject({ outcome: 'failed', text: expect.stringContaining('too large') });
  });

  test.each(['hang', 'ignoreCancel'])('a turn that times out (%s), after which the agent works again', async (step) => {
    const other = await owner.mint();
    await startHarness(other, { SPROUT_ACP_TURN_TIMEOUT: '3' });
    const { ending } = await owner.ask(channel, other, script({ [step]: true }));
    expect(await endedRun(owner, ending)).toMatchObject({
      status: 'failed',
      attempts: 1,
      error_message: expect.stringContaining('timed out'),
    });
    expect((await owner.ask(channel, other, script({ say: 'back' }))).ending.answer).toBe('back');
  });
});

test('an agent that crashes once is started again and answers once', async () => {
  const { ending, replies } = await ask(firstTime({ crash: true }), { say: 'four' });
  expect(contents(replies)).toEqual(['four']);
  expect((await endedRun(owner, ending)).attempts).toBe(2);
});

test('mentions wait for a harness, and are then answered in order', async () => {
  const late = await owner.mint();
  const asks = [];
  for (const word of ['one', 'two', 'three']) {
    asks.push(await owner.post(await owner.channel(), script({ say: word }), { mentions: [late.name] }));
    await expect
      .poll(async () => (await owner.call('list_runs', { agent: late.name, status: 'queued' })).runs)
      .toHaveLength(asks.length);
  }
  const lateHarness = await startHarness(late);
  const endings = await Promise.all(asks.map((receipt) => owner.ending(receipt, late)));
  expect(endings.map(({ answer }) => answer)).toEqual(['one', 'two', 'three']);
  const prompted = [...lateHarness.output.matchAll(/prompting agent for channel (\S+)/g)].map(([, id]) => id);
  expect(prompted).toEqual(asks.map(({ channel_id }) => channel_id));
});

describe('the prompt and the session', () => {
  test('hold the message, its thread, who is asking and the persona', async () => {
    const root = await owner.post(channel, 'The build is red\nsince noon');
    const more = { parent_event_id: root.event_id };
    const first = await owner.ask(channel, agent, script({ tell: 'prompt' }), more);
    for (const part of [channel.id, '> The build is red\n> since noon', `@owner (person, pubkey ${owner.pubkey})`]) {
      expect(told(first.ending)).toContain(part);
    }

    await owner.post(channel, 'Now it is green', more);
    const second = told((await owner.ask(channel, agent, script({ tell: 'prompt' }), more)).ending);
    expect(second).toContain('Now it is green');
    expect(second).not.toContain('The build is red');
    expect(told((await ask({ tell: 'session' })).ending).systemPrompt.content[0].text).toMatch(/^Be brief\./);
  });

  test("each conversation has its own folder and credential, which is dead outside the conversation's turn", async () => {
    const [one, other] = [told((await ask({ tell: 'session' })).ending), told((await ask({ tell: 'session' })).ending)];
    expect(one.cwd).not.toBe(other.cwd);
    const [{ url, headers }] = one.mcpServers;
    expect(headers).not.toEqual(other.mcpServers[0].headers);
    const call = (authorization) =>
      fetch(url, {
        method: 'POST',
        headers: {
          Authorization: authorization,
          Accept: 'application/json, text/event-stream',
          'Content-Type': 'application/json',
        },
        body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'whoami' } }),
      });
    expect((await call('Bearer wrong')).status).toBe(401);
    expect((await (await call(headers[0].value)).json()).result.structuredContent.code).toBe('lease_lost');
  });

  test("the agent's environment holds no relay credential", async () => {
    const env = told((await ask({ tell: 'env' })).ending);
    expect(JSON.stringify(env)).not.toMatch(new RegExp(`${agent.nsec}|${agent.token}`));
    expect(env.SPROUT_NO_LOCAL_OWNER).toBe('1');
  });
});

describe('permission requests', () => {
  const codexCall = (server) => ({
    update: {
      sessionUpdate: 'tool_call',
      toolCallId: 'c',
      kind: 'execute',
      title: `mcp.${server}.whoami`,
      rawInput: { server },
    },
  });
  test.each([
    ['our tool, by title', [{ permission: { toolCallId: 'a', title: 'mcp__sprout__send_message' } }], 'allow_once'],
    [
      'our tool, joined by id',
      [codexCall('sprout'), { permission: { toolCallId: 'c', kind: 'execute' } }],
      'allow_once',
    ],
    [
      "another server's tool",
      [codexCall('other'), { permission: { toolCallId: 'c', kind: 'execute' } }],
      'reject_once',
    ],
    ['a shell command', [{ permission: { toolCallId: 'a', title: 'ls', kind: 'execute' } }], 'reject_once'],
    ['an unknown call', [{ permission: { toolCallId: 'a' } }], 'reject_once'],
  ])('%s', async (_name, steps, kind) => {
    const { ending } = await ask(...steps, { tell: 'last' });
    expect(told(ending).outcome).toEqual({ outcome: 'selected', optionId: `id-${kind}` });
  });
});

test('no log holds a secret or the text of a message', async () => {
  await ask({ say: 'quokka' }, { fail: 'no API key for wombat' });
  expect(harness.output).toContain('turn complete for channel');
  expect(harness.output + relay.process.output).not.toMatch(/quokka|wombat|nsec1|sprout_[0-9a-f]{8}/);
});
