import { existsSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ROOT } from '../../scripts/local/paths.ts';
import { contents, endedRun, standing, startHarness, under } from '../support/harness.ts';
import { scratchFolder } from '../support/processes.ts';
import { REAL_AGENTS } from '../support/real-agents.ts';
import { startRelay } from '../support/relay.ts';

let owner;

beforeAll(async () => {
  ({ owner } = await startRelay());
});

describe.each(Object.entries(REAL_AGENTS))('%s', (name, { startModel, envFor, sproutTool, shell }) => {
  let model, decide, agent, channel, env, harness;

  beforeAll(async () => {
    // Agents make requests of their own, such as for a title, and offer no tools in those.
    model = await startModel(({ said, hasTools }) => (hasTools ? decide(said) : { text: 'A title' }));
    [agent, channel] = [await owner.mint(), await owner.channel()];
    env = {
      ...envFor(model.url),
      PATH: [join(ROOT, 'node_modules/.bin'), dirname(process.execPath), process.env.PATH].join(delimiter),
      SPROUT_ACP_AGENT: name,
      SPROUT_ACP_AGENT_COMMAND: '',
      SPROUT_ACP_AGENT_ARGS: '',
      SPROUT_ACP_STATE_DIR: scratchFolder(),
      SPROUT_ACP_SYSTEM_PROMPT: 'You speak like a pirate.',
    };
    harness = await startHarness(agent, env);
  });

  afterAll(async () => {
    await harness?.stop();
    model.close();
  });

  const mention = (content, more) => owner.post(channel, content, { mentions: [agent.pubkey], ...more });
  const heard = (said, words) => said.some(({ text }) => text.includes(words));
  const resultIn = (said) => said.find(({ role }) => role === 'tool')?.text;

  test('gets the persona and answers, and its tokens are counted', async () => {
    decide = (said) => ({ text: heard(said, 'What is 2 + 2?') ? 'Four, matey' : 'Eh?' });
    const { ending, replies } = await owner.ask(channel, agent, 'What is 2 + 2?');
    expect(replies).toMatchObject([{ pubkey: agent.pubkey, content: 'Four, matey' }]);
    expect(JSON.stringify(model.requests.findLast(({ tools }) => tools?.length))).toContain('You speak like a pirate.');
    expect(await endedRun(owner, ending)).toMatchObject({ status: 'succeeded', input_tokens: 10, output_tokens: 5 });
  });

  test("calls one of the workspace's tools, without troubling its owner", async () => {
    decide = (said) =>
      resultIn(said)
        ? { text: `Made ${/[0-9a-f-]{36}/.exec(resultIn(said))}` }
        : sproutTool('create_channel', { name });
    const { ending, replies } = await owner.ask(channel, agent, 'Please make a channel');
    const made = await owner.call('get_channel', { channel_id: name });
    expect([made.created_by, contents(replies)]).toEqual([agent.pubkey, [`Made ${made.id}`]]);
    expect((await endedRun(owner, ending)).transcript).toMatchObject([
      { type: 'tool', status: 'completed' },
      { type: 'text' },
    ]);
  });

  test.each([
    ['!allow', true],
    ['!deny', false],
  ])('asks its owner before it runs a command, and heeds %s', async (command, isRun) => {
    const file = join(scratchFolder(), 'made');
    decide = (said) => (resultIn(said) ? { text: 'Over' } : shell(`touch ${file}`));
    const receipt = await mention('Make the file');
    await standing(owner, receipt, 'waiting');
    await expect.poll(async () => JSON.stringify(await owner.call('get_feed_actions'))).toContain(`touch ${file}`);
    expect(existsSync(file)).toBe(false);

    await owner.post(channel, command, under(receipt));

    await owner.ending(receipt, agent);
    expect(existsSync(file)).toBe(isRun);
  });

  test('takes a message in the middle of its turn', async () => {
    const [thinking, steered] = [Promise.withResolvers(), Promise.withResolvers()];
    decide = async (said) => {
      if (heard(said, 'Make it blue')) return { text: 'It is blue' };
      thinking.resolve();
      await steered.promise;
      return sproutTool('whoami', {});
    };
    const first = await mention('Paint the shed');
    await thinking.promise;

    const second = await mention('Make it blue', under(first));
    await harness.printed(/steered a message/);
    steered.resolve();

    const endings = await Promise.all([first, second].map((ask) => owner.ending(ask, agent)));
    expect(endings).toMatchObject([{ answer: 'It is blue' }, { answer: 'It is blue', run_id: endings[0].run_id }]);
    expect((await owner.thread(first)).replies.filter(({ pubkey }) => pubkey === agent.pubkey)).toHaveLength(1);
  });

  test('is cancelled, and goes on in the same process', async () => {
    const thinking = Promise.withResolvers();
    decide = (said) => (heard(said, 'Never mind') ? { text: 'Aye' } : new Promise(() => thinking.resolve()));
    const receipt = await mention('Count the stars');
    await thinking.promise;

    await owner.post(channel, '!cancel', under(receipt));

    expect((await owner.ending(receipt, agent)).outcome).toBe('cancelled');
    expect((await owner.ask(channel, agent, 'Never mind', under(receipt))).ending.answer).toBe('Aye');
    expect(harness.output).toMatch(/turn complete for channel \S+ cancelled/);
    expect(harness.output).not.toContain('respawning');
  });

  test('resumes its session after the harness is killed, with its history and with tools that work', async () => {
    decide = () => ({ text: 'The treasure is under the oak' });
    const { receipt } = await owner.ask(channel, agent, 'Where is the treasure?');
    await harness.stop('SIGKILL');
    harness = await startHarness(agent, env);
    decide = (said) => {
      const remembers = said.some(({ role, text }) => role === 'assistant' && text.includes('under the oak'));
      return resultIn(said)
        ? { text: `${remembers} ${resultIn(said).includes(agent.pubkey)}` }
        : sproutTool('whoami', {});
    };

    const { ending } = await owner.ask(channel, agent, 'Who are you again?', under(receipt));

    expect([ending.answer, harness.output]).toEqual(['true true', expect.stringContaining('resumed session')]);
  });

  test("keeps two conversations' credentials apart in one project folder", async () => {
    await harness.stop();
    harness = await startHarness(agent, { ...env, SPROUT_ACP_CWD: scratchFolder(), SPROUT_ACP_PARALLEL: '2' });
    const [waiting, both] = [new Set(), Promise.withResolvers()];
    decide = async (said) => {
      const content = heard(said, 'Say left') ? 'left' : 'right';
      if (waiting.add(content).size === 2) both.resolve();
      await both.promise;
      return resultIn(said) ? { text: 'Said' } : sproutTool('send_message', { channel_id: channel.id, content });
    };
    const roots = [await owner.post(channel, 'One thread'), await owner.post(channel, 'Another')];

    const asked = await Promise.all(
      ['Say left', 'Say right'].map((text, n) => owner.ask(channel, agent, text, under(roots[n]))),
    );

    expect(asked.map(({ replies }) => contents(replies))).toEqual([
      ['Say left', 'left'],
      ['Say right', 'right'],
    ]);
  });
});
