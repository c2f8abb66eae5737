import { existsSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import {
  contents,
  endedRun,
  harnessEnv,
  latch,
  script,
  staffed,
  standing,
  startHarness,
  told,
  under,
} from '../support/harness.ts';
import { mcpAs } from '../support/mcp-client.ts';
import { isRunning, runProgram, scratchFolder } from '../support/processes.ts';
import { startRelay } from '../support/relay.ts';

let owner;

beforeAll(async () => {
  ({ owner } = await startRelay());
});

function fileWith(text) {
  const path = join(scratchFolder(), 'file');
  writeFileSync(path, text);
  return path;
}

describe('sessions', () => {
  test.each([
    ['resume', 'resume', false],
    ['load', 'load', false],
    ['resume,forget', 'new', true],
    ['', 'new', true],
  ])('after a restart, an agent that can %j gets session/%s', async (can, how, isRebuilt) => {
    const env = { PUPPET_CAN: `http,prompt,${can}`, SPROUT_ACP_STATE_DIR: scratchFolder() };
    const { agent, channel, harness, ask } = await staffed(owner, env);
    const root = await owner.post(channel, 'The build is red');
    const before = told((await ask([{ tell: 'session' }], under(root))).ending);
    await harness.stop();
    await startHarness(agent, env);

    const prompt = told((await ask([{ tell: 'prompt' }], under(root))).ending);
    const after = told((await ask([{ tell: 'session' }], under(root))).ending);

    expect(after).toMatchObject({ how, cwd: before.cwd });
    expect([after.sessionId !== before.sessionId, prompt.includes('The build is red')]).toEqual([isRebuilt, isRebuilt]);
  });

  test('an idle one is closed, and resumed when it is needed', async () => {
    const env = {
      PUPPET_CAN: 'http,prompt,resume,close',
      SPROUT_ACP_SESSION_TIMEOUT: '0.05',
      SPROUT_ACP_LOG_LEVEL: 'debug',
    };
    const { harness, ask } = await staffed(owner, env);
    const { receipt, ending } = await ask([{ tell: 'sessionId' }]);
    await harness.printed(/closed the idle session/);
    expect(told((await ask([{ tell: 'session' }], under(receipt))).ending)).toMatchObject({
      how: 'resume',
      sessionId: told(ending),
    });
  });

  test("get the project folder, the model, the persona and the operator's servers, from files as Windows saves them", async () => {
    const cwd = realpathSync(scratchFolder());
    const servers = { mcpServers: { tracker: { command: 'tracker', args: ['--stdio'], env: { TEAM: 'a' } } } };
    const { ask } = await staffed(owner, {
      SPROUT_ACP_CWD: cwd,
      SPROUT_ACP_MODEL: 'the LARGE one',
      SPROUT_ACP_SYSTEM_PROMPT_FILE: fileWith('\uFEFFYou are Ada.\r\n'),
      SPROUT_ACP_MCP_CONFIG: fileWith(`\uFEFF${JSON.stringify(servers, null, 2).replaceAll('\n', '\r\n')}`),
    });
    expect(told((await ask([{ tell: 'session' }])).ending)).toMatchObject({
      cwd,
      model: 'large',
      systemPrompt: { content: [{ text: expect.stringMatching(/^You are Ada\.\n/) }] },
      mcpServers: [{ name: 'sprout' }, { name: 'tracker', args: ['--stdio'], env: [{ name: 'TEAM', value: 'a' }] }],
    });
  });
});

describe('the persona that the relay keeps', () => {
  test('reaches an agent that takes only stdio servers, with its tools, and is served by /mcp too', async () => {
    const { agent, ask } = await staffed(owner, { PUPPET_CAN: '' });
    await owner.call('update_agent', { agent: agent.name, persona: 'You speak like a pirate.' });
    const instructions = async () => told((await ask([{ instructions: true }, { tell: 'last' }])).ending);

    await expect.poll(instructions).toMatch(/^You speak like a pirate\..*final text is posted/s);

    const { ending } = await ask([{ tool: ['whoami', {}] }, { tell: 'last' }]);
    expect(told(ending).structuredContent.pubkey).toBe(agent.pubkey);
    expect((await mcpAs(agent)).getInstructions()).toMatch(/^You speak like a pirate\./);
  });

  test('is in the prompt of an agent that has taken it by no other way', async () => {
    const [agent, channel] = [await owner.mint(), await owner.channel()];
    await owner.call('update_agent', { agent: agent.name, persona: 'You speak like a pirate.' });
    await startHarness(agent, { PUPPET_CAN: 'http' });
    expect(told((await owner.ask(channel, agent, script({ tell: 'prompt' }))).ending)).toMatch(
      /^You speak like a pirate\./,
    );
  });
});

test("an ask's attachments come with its prompt: images as images, texts whole, the rest as files", async () => {
  const { ask } = await staffed(owner, { PUPPET_CAN: 'http,prompt,image' });
  const files = {
    'dot.png': Buffer.from([137, 80, 78, 71, 0]),
    'notes.txt': Buffer.from('Buy tea'),
    '../data.bin': Buffer.from([0, 1, 2]),
  };
  const attachments = [];
  for (const [name, body] of Object.entries(files)) {
    const stored = await owner.fetch(`/upload?${new URLSearchParams({ name })}`, { method: 'PUT', body });
    attachments.push((await stored.json()).sha256);
  }

  const blocks = told((await ask([{ tell: 'blocks' }], { attachments })).ending);

  expect(blocks).toContainEqual({ type: 'image', mimeType: 'image/png', data: files['dot.png'].toString('base64') });
  expect(blocks).toContainEqual({ type: 'text', text: '> Buy tea' });
  const { uri } = blocks.find(({ type }) => type === 'resource_link');
  expect([uri, readFileSync(new URL(uri))]).toEqual([
    expect.stringMatching(/\/attachments\/[^/]+$/),
    files['../data.bin'],
  ]);
});

describe('a message in a conversation whose turn is running', () => {
  test('is steered into it, and one answer ends both asks', async () => {
    const { agent, channel, harness, mention } = await staffed(owner, { PUPPET_CAN: 'http,prompt,steer' });
    const midway = latch();
    const first = await mention([midway.step, { tell: 'steers' }]);
    await midway.reached();

    await owner.post(channel, 'Use the staging server', under(first));
    await harness.printed(/steered a message/);
    const second = await owner.post(channel, `@${agent.name} and add tests`, under(first));
    await harness.printed(/steered a message.*steered a message/s);
    midway.open();

    const endings = await Promise.all([first, second].map((ask) => owner.ending(ask, agent)));
    expect(told(endings[1])).toEqual([expect.stringContaining('staging server'), expect.stringContaining('add tests')]);
    expect(endings[0]).toMatchObject({ run_id: endings[1].run_id, answer_event_id: endings[1].answer_event_id });
    expect(harness.output.match(/prompting agent/g)).toHaveLength(1);
  });

  test('that asked nothing becomes an ask when a mention is edited into it', async () => {
    const { agent, channel, harness, mention } = await staffed(owner, { PUPPET_CAN: 'http,prompt,steer' });
    const midway = latch();
    const first = await mention([midway.step]);
    await midway.reached();
    const aside = await owner.post(channel, 'Hm', under(first));
    await harness.printed(/steered a message/);
    midway.open();
    await owner.ending(first, agent);

    await owner.call('edit_message', {
      event_id: aside.event_id,
      content: `@${agent.name}\n${script({ say: 'four' })}`,
    });

    expect((await owner.ending(aside, agent)).answer).toBe('four');
  });

  test('waits if the agent cannot be steered, even with slots to spare, while other conversations go on', async () => {
    const { agent, mention } = await staffed(owner, { SPROUT_ACP_PARALLEL: '3' });
    const midway = latch();
    const first = await mention([midway.step, { say: 'one' }]);
    await midway.reached();

    const second = await mention([{ say: 'two' }], under(first));
    await standing(owner, second, 'queued');
    expect((await owner.ending(await mention([{ say: 'aside' }]), agent)).answer).toBe('aside');
    await standing(owner, second, 'queued');
    midway.open();

    await owner.ending(second, agent);
    expect(contents((await owner.thread(first)).replies.filter(({ pubkey }) => pubkey === agent.pubkey))).toEqual([
      'one',
      'two',
    ]);
  });
});

test("where each conversation has a process, one that fails to start is started again for the run's next attempt", async () => {
  const broken = join(scratchFolder(), 'broken');
  const { ask } = await staffed(owner, {
    PUPPET_NAME: 'OpenCode',
    PUPPET_FAIL_ONCE: broken,
    SPROUT_ACP_CWD: scratchFolder(),
  });
  const first = told((await ask([{ tell: 'pid' }])).ending);
  writeFileSync(broken, '');

  const { ending } = await ask([{ tell: 'pid' }]);

  expect(told(ending)).not.toBe(first);
  expect((await endedRun(owner, ending)).attempts).toBe(2);
});

describe('no process is left', () => {
  /** A turn that ignores cancellation, and has started a process that is hard to end. */
  async function stubbornTurn() {
    const team = await staffed(owner);
    const [pidFile, begun] = [join(scratchFolder(), 'pid'), latch()];
    begun.open();
    const receipt = await team.mention([{ spawn: pidFile }, begun.step, { ignoreCancel: true }]);
    const child = () => Number(existsSync(pidFile) && readFileSync(pidFile, 'utf8'));
    await expect.poll(child).toBeGreaterThan(0);
    const pids = [await begun.reached(), child()];
    expect(pids.filter(isRunning)).toHaveLength(2);
    return { ...team, receipt, left: () => pids.filter(isRunning) };
  }

  test('of a cancelled turn that does not stop', async () => {
    const { agent, receipt, left, ask } = await stubbornTurn();
    await owner.call('cancel_run', { run_id: (await standing(owner, receipt, 'working')).run_id });
    await expect.poll(left).toEqual([]);
    expect((await endedRun(owner, await owner.ending(receipt, agent))).status).toBe('cancelled');
    expect((await ask([{ say: 'back' }])).ending.answer).toBe('back');
  });

  test.each(['SIGTERM', 'SIGINT', 'SIGHUP', 'SIGKILL'])('by a harness that gets %s', async (signal) => {
    const { harness, left } = await stubbornTurn();
    await harness.stop(signal);
    await expect.poll(left).toEqual([]);
  });
});

test('a revoked harness ends with the reason, and does not try again', async () => {
  const { agent, harness } = await staffed(owner, { SPROUT_ACP_LOG_FORMAT: 'json' });
  await owner.call('revoke_identity', { pubkey: agent.pubkey });
  expect(await harness.exited).not.toBe(0);
  const lines = harness.output
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines[0]).toMatchObject({ level: 'info', message: expect.stringContaining('sprout-acp starting') });
  expect(lines.at(-1)).toMatchObject({ level: 'error' });
});

test.each([
  [['--paralel', '2'], /unknown option '--paralel'/],
  [['--parallel', '0'], /SPROUT_ACP_PARALLEL.*from 1 to/],
  [['--cwd', 'no/such/folder'], /SPROUT_ACP_CWD.*a folder that exists/],
  [['--permissions', 'sometimes'], /SPROUT_ACP_PERMISSIONS.*ask, allow, deny/],
  [['--system-prompt-file', 'missing.md'], /SPROUT_ACP_SYSTEM_PROMPT_FILE.*missing\.md/],
  [['--agent', 'clippy'], /SPROUT_ACP_AGENT\b.*codex, claude, opencode, gemini, goose/],
  [['--agent', 'goose'], /failed to spawn agent "goose".*installer/s],
])('sprout-acp %j ends at once with the cause', async (args, cause) => {
  const env = { ...harnessEnv(await owner.mint()), PATH: scratchFolder() };
  if (args[0] === '--agent') Object.assign(env, { SPROUT_ACP_AGENT_COMMAND: '', SPROUT_ACP_AGENT_ARGS: '' });
  const { code, stderr } = await runProgram('sprout-acp', args, { env });
  expect([code > 0, stderr]).toEqual([true, expect.stringMatching(cause)]);
});
