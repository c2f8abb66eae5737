import { chmodSync, existsSync, mkdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import sharp from 'sharp';
import { beforeAll, describe, expect, test } from 'vitest';
import { publicLookup } from '../../cli/agent/web.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { gate } from '../support/cast.ts';
import { startEditor } from '../support/editor.ts';
import { isRunning, runProgram, scratchFolder } from '../support/processes.ts';
import { API_KEY, call, inTurn, reporting, startProvider } from '../support/provider.ts';
import { startToolServer } from '../support/tool-server.ts';

let extra;

beforeAll(async () => {
  extra = await startToolServer();
});

async function session(decide, { opening, wire, tools, ...options } = {}) {
  const model = await startProvider(decide, wire);
  const editor = await startEditor(model, options);
  const mcpServers = tools ? [{ type: 'http', name: 'extra', url: extra.offer(tools).url, headers: [] }] : [];
  return { ...(await editor.open({ mcpServers, ...opening })), editor, model, requests: model.requests };
}

/** Its prompts are the calls to make, and its answers their results. */
async function toolUser(options) {
  const opened = await session(
    ({ last, results }) => (results.length > 0 ? results.join('\n') : { calls: JSON.parse(last) }),
    options,
  );
  return { ...opened, use: (...given) => opened.answer(JSON.stringify(Array.isArray(given[0]) ? given : [given])) };
}

function put(folder, path, content) {
  mkdirSync(dirname(join(folder, path)), { recursive: true });
  writeFileSync(join(folder, path), content);
  return join(folder, path);
}

describe('the seven checks', () => {
  test('1. the persona arrives, with the hints from home and from the root down', async () => {
    const [home, root] = [scratchFolder(), scratchFolder()];
    put(home, 'AGENTS.md', 'From home');
    put(root, 'AGENTS.md', 'From above the project');
    put(root, 'project/.git/HEAD', '');
    put(root, 'project/AGENTS.md', '\uFEFFFrom the root\r\n');
    put(root, 'project/a/b/AGENTS.md', 'From here');
    symlinkSync(put(root, 'secret', 'From a link'), join(root, 'project/a/AGENTS.md'));
    const systemPrompt = { mode: 'append', content: [{ type: 'text', text: 'You are Fizz.' }] };
    const { answer } = await session(({ system }) => system, {
      home,
      opening: { cwd: join(root, 'project/a/b'), systemPrompt },
    });
    expect((await answer()).match(/^You are Fizz|^From .*/gm)).toEqual([
      'You are Fizz',
      'From home',
      'From the root',
      'From here',
    ]);
  });

  test('2. _Stop vetoes the end of a turn, three times at most', async () => {
    const { answer, requests } = await session(({ said }) => `Stopping ${said.length}`, {
      tools: { _Stop: () => '3 items are open' },
    });
    expect(await answer()).toBe('Stopping 10');
    expect(requests.map(({ last }) => last.includes('3 items are open'))).toEqual([false, true, true, true]);
  });

  test('3. text streams piece by piece', async () => {
    const { prompt, editor } = await session(() => ({ text: ['a', 'b', 'c'] }));
    await prompt('Go');
    expect(editor.texts()).toEqual(['a', 'b', 'c']);
  });

  test('4. a cancel in the middle of tools ends the turn within 5 s, with no call open and no process left', async () => {
    const command = "trap '' TERM; setsid sleep 100 & echo $! > pid; wait";
    const decide = inTurn(
      {
        calls: [
          ['shell', { command }],
          ['extra__read_for_ever', {}],
        ],
      },
      ({ results }) => results.join('|'),
    );
    const { prompt, answer, cancel, editor, cwd } = await session(decide, {
      tools: { read_for_ever: () => gate().passed },
    });
    const response = prompt('Go');
    await expect
      .poll(() => extra.calls.length > 0 && existsSync(join(cwd, 'pid')) && readFileSync(join(cwd, 'pid'), 'utf8'))
      .toMatch(/\n/);
    const drained = AbortSignal.timeout(5000);
    await cancel();
    expect([(await response).stopReason, drained.aborted, editor.statuses()]).toEqual([
      'cancelled',
      false,
      ['failed', 'failed'],
    ]);
    await expect.poll(() => isRunning(Number(readFileSync(join(cwd, 'pid'), 'utf8')))).toBe(false);
    expect(await answer()).toMatch(/cancelled.*\|.*cancelled/s);
  });

  test('5. a steer joins the running turn, even during its last reply, and none is taken when idle', async () => {
    const steered = gate();
    const { answer, steer, requests } = await session(
      inTurn(
        () => steered.passed.then(() => 'Red'),
        ({ last }) => `After: ${last}`,
      ),
    );
    const answered = answer();
    await expect.poll(() => requests).toHaveLength(1);
    expect(await steer('Make it blue')).toBe('injected');
    steered.open();
    expect([await answered, await steer('Too late')]).toEqual([
      expect.stringMatching(/^After: .*has not been posted.*\nMake it blue$/),
      'promptRequired',
    ]);
  });

  test('6. the picker lists models, and a list that is missing or silent fails no session', async () => {
    const { choose, answer } = await session(({ model }) => model, { wire: { models: ['scripted', 'other'] } });
    expect((await choose('other')).configOptions).toMatchObject([{ currentValue: 'other', options: { length: 2 } }]);
    expect(await answer()).toBe('other');
    for (const models of [undefined, 'silent']) {
      const without = await session(({ model }) => model, { wire: { models } });
      expect([without.configOptions[0].options.length, await without.answer()]).toEqual([1, 'scripted']);
    }
  });

  test('7. the model neither sees hooks nor can call them', async () => {
    const tools = { _PostCompact: () => 'hook', read_it: () => 'tool' };
    const { answer, requests } = await session(
      reporting(['_PostCompact', {}], ['extra___PostCompact', {}], ['extra__read_it', {}]),
      { tools },
    );
    await answer();
    expect([requests[0].names.filter((name) => /extra|Compact/.test(name)), extra.calls]).toEqual([
      ['extra__read_it'],
      ['read_it'],
    ]);
  });
});

describe('the loop', () => {
  test('a slow hook has no objection, and is not asked after two such', async () => {
    const { answer } = await session(() => 'Done', { tools: { _Stop: () => gate().passed } });
    expect([await answer(), await answer(), await answer(), extra.calls.length]).toEqual(['Done', 'Done', 'Done', 2]);
  });

  test('compacts before the window fills, with the plan and what _PostCompact says', async () => {
    const plan = (status) => call('plan', { steps: [{ content: 'Dig', status }] });
    const decide = inTurn({ ...plan('running'), tokens: 170_000 }, 'I dug half', plan('done'), 'Dug');
    const { answer, requests } = await session(decide, { tools: { _PostCompact: () => 'Mind the pipe' } });
    expect(await answer('Dig a hole')).toBe('Dug');
    expect(requests[2].said).toMatchObject([
      { text: expect.stringMatching(/I dug half.*Mind the pipe.*\[running\] Dig.*Dig a hole$/s) },
    ]);
  });

  test('shortens the record itself where the model gives no summary, and fails if even that is too long', async () => {
    const { answer, prompt } = await session(
      inTurn('Noted', { error: 'overflow' }, { error: 'overflow' }, ({ all }) => all, { error: 'overflow' }),
    );
    await answer('My code is 7');
    expect(await answer()).toContain('user: My code is 7');
    await expect(prompt('More')).rejects.toThrow('maximum context length');
  });

  test('open steps bring three continuations, and then the debt is recorded', async () => {
    const steps = [{ content: 'Dig', status: 'done' }, { content: 'Plant' }, { content: 'Pave', status: 'skipped' }];
    const { answer, editor, requests } = await session(inTurn(call('plan', { steps }), 'Enough'));
    expect([await answer(), requests.length]).toEqual(['Enough\n\n(Left undone: Plant)', 5]);
    expect(editor.ofKind('plan')).toMatchObject([
      { entries: [{ status: 'completed' }, { status: 'pending' }, { content: 'Pave (skipped)' }] },
    ]);
    expect(await answer()).toBe('Enough');
  });

  test('runs calls at once', async () => {
    const both = gate();
    const meet = () => (extra.calls.length === 2 && both.open()) || both.passed.then(() => 'met');
    const { use } = await toolUser({ tools: { read_one: meet, read_other: meet } });
    expect(await use(['extra__read_one', {}], ['extra__read_other', {}])).toBe('met\nmet');
  });

  test('cuts a long result in the middle, and read_result gives the rest', async () => {
    const { use } = await toolUser();
    const shown = await use('shell', { command: 'seq 100000' });
    expect(shown).toMatch(/^1\n2\n.*left out.*\n100000$/s);
    expect(shown.length).toBeLessThanOrEqual(LIMITS.shownResultLength);
    const [, head, id, offset] = /^(.*)\n\[.*id "(.*)" and offset (\d+)/s.exec(shown);
    const lines = (head + (await use('read_result', { id, offset: Number(offset) }))).split('\n').slice(0, 9000);
    expect(lines).toEqual(Array.from({ length: 9000 }, (_, n) => `${n + 1}`));
  });

  test('tells the model of a call that is malformed or names no tool', async () => {
    const { answer } = await session(
      reporting(['read_file', '{"path": '], ['teleport', {}], ['read_file', { file: 'a' }]),
    );
    expect(await answer()).toMatch(/JSON.*teleport.*malformed input for read_file/s);
  });

  test('ends a turn that never stops calling', async () => {
    const { prompt, requests } = await session(() => call('plan', { steps: [] }));
    expect([(await prompt('Go')).stopReason, requests.length]).toEqual(['max_turn_requests', LIMITS.stepsPerTurn]);
  });

  test('a session is resumed or loaded by a new process, where a call that was cut off counts as interrupted', async () => {
    const decide = inTurn('Noted', call('shell', { command: 'echo ran >> log; sleep 3' }), ({ all }) => all);
    const { answer, prompt, editor, model, sessionId, cwd } = await session(decide);
    await answer('My code is 7');
    prompt('Run it').catch(() => {});
    await expect.poll(() => existsSync(join(cwd, 'log'))).toBe(true);
    await editor.stop('SIGKILL');
    const next = await startEditor(model, { home: editor.home });
    expect(await (await next.open({ sessionId, cwd }, 'session/resume')).answer()).toMatch(
      /My code is 7.*interrupted.*Go$/s,
    );
    next.updates.length = 0;
    await next.open({ sessionId, cwd }, 'session/load');
    await expect
      .poll(() => next.ofKind('user_message_chunk').map(({ content }) => content.text))
      .toEqual(['My code is 7', 'Run it', 'Go']);
    expect([next.statuses(), readFileSync(join(cwd, 'log'), 'utf8')]).toEqual([['failed'], 'ran\n']);
    await expect(next.open({ sessionId: '../..' }, 'session/resume')).rejects.toThrow('no stored session');
  });
});

describe('tools on a machine', () => {
  test('the shell has no key, reports a failure, stops at its time, and does not wait for what it leaves behind', async () => {
    const { use } = await toolUser({ env: { OTHER_NAME: API_KEY, KEPT: 'yes' } });
    const environment = await use('shell', { command: 'env' });
    expect([/OTHER_NAME|API_KEY/.test(environment), environment.includes('KEPT=yes')]).toEqual([false, true]);
    expect(await use('shell', { command: 'ps eww -p $PPID' })).toContain('OTHER_NAME=[the key]');
    expect(await use('shell', { command: 'echo oops >&2; exit 3' })).toBe('oops\n[Exit code 3]');
    expect(await use('shell', { command: 'echo begun; sleep 100', timeout_secs: 0.5 })).toBe(
      'begun\n[It was stopped after 0.5 s]',
    );
    const pid = Number(await use('shell', { command: 'sleep 100 & echo $!' }));
    expect(isRunning(pid)).toBe(true);
    process.kill(pid);
    expect(
      (await use('shell', { command: 'head -c 50000000 /dev/zero | tr "\\0" x; echo end' })).endsWith('xend'),
    ).toBe(true);
  });

  test('changes and commands ask, and are not made if denied', async () => {
    const { use, editor, cwd } = await toolUser({ permit: () => 'reject_once', tools: { change: () => 'changed' } });
    put(cwd, 'a', 'old');
    const calls = [
      ['shell', { command: 'touch b' }],
      ['write_file', { path: 'b', content: '' }],
      ['str_replace', { path: 'a', old_str: 'old', new_str: 'new' }],
      ['extra__change', {}],
    ];
    expect((await use(...calls)).match(/was denied/g)).toHaveLength(4);
    expect([
      editor.asked.length,
      existsSync(join(cwd, 'b')),
      readFileSync(join(cwd, 'a'), 'utf8'),
      extra.calls,
    ]).toEqual([4, false, 'old', []]);
  });

  test("a read asks outside the working folder and in a relay's state, with links resolved", async () => {
    const { use, editor, cwd } = await toolUser({ permit: () => 'reject_once' });
    const outside = put(scratchFolder(), 'secret', 'hidden');
    put(cwd, 'plain', 'shown');
    put(cwd, 'state/owner.json', 'hidden');
    put(cwd, 'state/store/data', 'hidden');
    symlinkSync(outside, join(cwd, 'link'));
    symlinkSync(dirname(outside), join(cwd, 'folder'));
    symlinkSync('state/store', join(cwd, 'inner'));
    const paths = [
      outside,
      'link',
      'folder/secret',
      `../${outside.split('/').slice(-2).join('/')}`,
      'state/owner.json',
      'inner/data',
    ];
    const results = await use(...paths.map((path) => ['read_file', { path }]), ['view_image', { source: 'link' }]);
    expect([results.includes('hidden'), editor.asked.length, editor.asked[1].title]).toEqual([
      false,
      7,
      `Read ${outside}`,
    ]);
    expect([await use('read_file', { path: 'plain' }), editor.asked.length]).toEqual(['1\tshown', 7]);
  });

  test('a grant for the session covers edits in the working folder, and no link that leads out of it', async () => {
    const { use, editor, cwd } = await toolUser({ permit: () => 'allow_always' });
    const outside = join(scratchFolder(), 'new');
    symlinkSync(outside, join(cwd, 'dangling'));
    for (const path of ['a', 'deep/b', 'dangling']) await use('write_file', { path, content: 'x' });
    expect(editor.asked.map(({ title }) => title)).toEqual([`Change ${join(cwd, 'a')}`, `Change ${outside}`]);
  });

  test('files are read by lines, and edited as they were saved', async () => {
    const { use, cwd } = await toolUser();
    const path = put(cwd, 'run.sh', '\uFEFFone\r\ntwo\r\ntwo\r\n');
    chmodSync(path, 0o755);
    expect(await use('read_file', { path, offset: 1, limit: 2 })).toBe('1\tone\n2\ttwo\n[The file has 3 lines]');
    expect(await use('str_replace', { path, old_str: 'two', new_str: 'x' })).toContain('2 times');
    expect(await use('str_replace', { path, old_str: 'six', new_str: 'x' })).toContain('not in the file');
    expect(await use('str_replace', { path, old_str: 'one\ntwo', new_str: '$&\nb' })).toMatch(/^\+b.*^-two/ms);
    expect([readFileSync(path, 'utf8'), statSync(path).mode & 0o777]).toEqual(['\uFEFF$&\r\nb\r\ntwo\r\n', 0o755]);
    put(cwd, 'latin', Buffer.from('café', 'latin1'));
    expect(await use('str_replace', { path: 'latin', old_str: 'caf', new_str: 'x' })).toContain('not UTF-8');
  });

  test('an image reaches the model, scaled down', async () => {
    const { answer, cwd, requests } = await session(inTurn(call('view_image', { source: 'wide.png' }), 'Red'));
    await sharp({ create: { width: 3136, height: 100, channels: 3, background: 'red' } }).toFile(join(cwd, 'wide.png'));
    await answer();
    expect(await sharp(Buffer.from(requests[1].said.at(-1).image, 'base64')).metadata()).toMatchObject({
      width: 1568,
      height: 50,
    });
  });

  test('skills are listed in the prompt, and read when they are needed', async () => {
    const { use, cwd, requests } = await toolUser();
    put(
      cwd,
      '.claude/skills/ship/SKILL.md',
      '\uFEFF---\r\nname: release\r\ndescription: >\r\n  Cut a\r\n  release\r\n---\r\nTag it first',
    );
    put(cwd, '.agents/skills/broken/SKILL.md', '---\n: [\n---\nStill here');
    expect(await use('load_skill', { name: 'release' })).toContain('Tag it first');
    expect(requests[0].system).toMatch(/- broken: \n- release: Cut a release/);
    expect(requests[0].system).not.toContain('Tag it first');
  });

  test('a name that stands for a private address is not dialled', async () => {
    const error = await new Promise((resolve) => publicLookup('localhost', { all: true }, resolve));
    expect(error.message).toBe('a private address');
  });

  test('a server that cannot be started is left out, and the model is told', async () => {
    const mcpServers = [{ name: 'gone', command: join(scratchFolder(), 'nothing'), args: [], env: [] }];
    expect(await (await session(({ system }) => system, { opening: { mcpServers } })).answer()).toContain(
      '"gone" could not be reached',
    );
  });
});

test.each([
  [{}, 'SPROUT_AGENT_PROVIDER is not set. Give one of anthropic, openai'],
  [{ SPROUT_AGENT_PROVIDER: 'google' }, 'SPROUT_AGENT_MODEL is not set'],
  [{ SPROUT_AGENT_PROVIDER: 'google', SPROUT_AGENT_MODEL: 'm' }, 'needs a key. Give one, or set SPROUT_AGENT_API_KEY'],
  [{ SPROUT_AGENT_PROVIDER: 'openai-compatible', SPROUT_AGENT_MODEL: 'm' }, 'needs a base URL'],
  [
    {
      SPROUT_AGENT_PROVIDER: 'openai',
      SPROUT_AGENT_MODEL: 'm',
      SPROUT_AGENT_API_KEY: 'k',
      SPROUT_AGENT_BASE_URL: 'http://models.invalid',
    },
    'over plain HTTP',
  ],
])('with %j it does not start, alone or behind the harness', async (env, message) => {
  for (const program of ['sprout-agent', 'sprout-acp'])
    expect(await runProgram(program, [], { env: { ...env, SPROUT_TOKEN: 'sprout_x' } })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(message),
    });
});
