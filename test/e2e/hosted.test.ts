import { globSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { LIMITS } from '../../protocol/limits.ts';
import { builtIn } from '../support/built-in.ts';
import { gate, presenceOf, runsOf } from '../support/cast.ts';
import { contents, standing, under } from '../support/harness.ts';
import { startHookServer } from '../support/hook-server.ts';
import { scratchFolder } from '../support/processes.ts';
import { API_KEY, call, inTurn, reporting, startProvider } from '../support/provider.ts';
import { startRelay, unique } from '../support/relay.ts';
import { startToolServer } from '../support/tool-server.ts';

let relay, owner, site, extra;

beforeAll(async () => {
  [site, extra] = await Promise.all([startHookServer(), startToolServer()]);
  relay = await startRelay({ SPROUT_PRIVATE_HOSTS: `${site.host},${extra.host}` });
  ({ owner } = relay);
});

const hire = (decide, setup) => builtIn(owner, 'hosted', decide, setup);

describe('its owner', () => {
  test('makes it with one command, and its key is nowhere in the clear', async () => {
    const model = await startProvider(({ system }) => system.split('\n\n')[0], {
      provider: 'anthropic',
      models: ['big'],
    });
    const [persona, { name: channel }] = [join(scratchFolder(), 'fizz.md'), await owner.channel()];
    writeFileSync(persona, '\uFEFFYou are Fizz.\r\nBe brief.\r\n');
    const flags = [
      '--hosted',
      '--provider',
      'anthropic',
      '--model',
      'big',
      '--persona',
      persona,
      '--base-url',
      model.setup.base_url,
    ];
    const printed = [await owner.cli(['agents', 'create', 'fizz', ...flags], { SPROUT_AGENT_API_KEY: API_KEY })];
    expect((await owner.cli(['mention', channel, 'fizz', 'Who are you?', '--wait'])).stdout).toBe(
      'You are Fizz.\nBe brief.\n',
    );
    for (const verb of ['hosting', 'models']) printed.push(await owner.cli(['agents', verb, 'fizz']));
    expect(printed.map(({ stdout }) => stdout)).toEqual([
      expect.stringContaining('@fizz is ready'),
      expect.stringMatching(/model +big/),
      'ID\nbig\n',
    ]);
    const [fizz] = (await owner.call('list_agents')).agents.filter(({ name }) => name === 'fizz');
    expect(fizz).toMatchObject({ online: true, hosted: 'active', daily_tokens: LIMITS.hostedDailyTokens });
    const stored = globSync(join(relay.stateDir, '**/*'))
      .filter((path) => statSync(path).isFile())
      .map((path) => readFileSync(path, 'latin1'));
    expect([...stored, JSON.stringify(printed), relay.process.output].filter((text) => text.includes(API_KEY))).toEqual(
      [],
    );
  });

  test('changes its persona, model, key and tools, and the stored key goes nowhere else', async () => {
    const agent = await hire(({ system, model, key, names }) =>
      JSON.stringify([system.split('\n')[0], model, key, names.length > 5 || names]),
    );
    const { receipt } = await agent.ask();
    site.routes['/locked/models'] = (response) => response.writeHead(401).end();
    const file = join(scratchFolder(), 'buzz.md');
    writeFileSync(file, 'You are Buzz.');
    const flags = ['--persona', file, '--model', 'other', '--api-key', '--tools', 'whoami,plan'];
    expect((await owner.cli(['agents', 'update', agent.name, ...flags], { SPROUT_AGENT_API_KEY: 'new' })).code).toBe(0);
    expect(JSON.parse((await agent.ask('Now?', under(receipt))).answer)).toEqual([
      'You are Buzz.',
      'other',
      'new',
      ['read_result', 'plan', 'whoami'],
    ]);
    expect((await owner.cli(['agents', 'update', agent.name, '--persona', 'buz.md'])).stderr).toContain('cannot read');
    await expect(
      owner.call('list_models', { provider: 'openai-compatible', base_url: `${site.url}/locked` }),
    ).rejects.toThrow('refused the key');
    await agent.change({ tools: [] });
    expect(JSON.parse((await agent.ask()).answer)[3]).toBe(true);
    await expect(agent.change({ base_url: site.url })).rejects.toThrow('not sent to another provider');
    await expect(agent.change({ tools: ['shell'] })).rejects.toThrow('"shell" not found');
    await expect(owner.call('update_agent', { agent: (await owner.mint()).name, model: 'x' })).rejects.toThrow(
      'not hosted',
    );
  });

  test.each([
    [{ base_url: 'http://models.invalid/v1' }, 'over plain HTTP'],
    [{ base_url: undefined }, 'needs a base URL'],
    [{ provider: 'openai', base_url: undefined, api_key: undefined }, 'needs a key'],
    [{ api_key: 'two\nlines' }, 'on one line'],
    [{ mcp_servers: { local: { url: 'http://localhost/mcp' } } }, 'private address'],
    [{ name: 'owner' }, 'is taken'],
  ])('is refused for %j', async (setup, message) => {
    const base = {
      name: unique('refused'),
      provider: 'openai-compatible',
      model: 'm',
      base_url: site.url,
      api_key: API_KEY,
    };
    await expect(owner.call('create_hosted_agent', { ...base, ...setup })).rejects.toThrow(message);
  });

  test("cannot name a private provider unless they own the workspace, and an admin can give them another's agent", async () => {
    const [agent, colleague] = [await hire(() => 'Yes'), await owner.mint({ person: true })];
    await expect(colleague.call('create_hosted_agent', { name: 'mine', ...agent.model.setup })).rejects.toThrow(
      'private address',
    );
    await expect(
      colleague.call('list_models', { provider: 'openai-compatible', base_url: agent.model.setup.base_url }),
    ).rejects.toThrow('private address');
    await expect(colleague.call('transfer_agent', { agent: agent.name, owner: colleague.name })).rejects.toThrow(
      'missing_scope',
    );
    expect((await colleague.ask(agent.channel, agent, 'Go')).ending.outcome).toBe('refused');
    await owner.cli(['agents', 'transfer', agent.name, colleague.name]);
    expect([(await colleague.ask(agent.channel, agent, 'Go')).ending.answer, (await agent.ask()).outcome]).toEqual([
      'Yes',
      'refused',
    ]);
  });

  test('pauses it in the middle of a turn, which goes on afterwards', async () => {
    const agent = await hire(
      inTurn(
        call('whoami'),
        () => gate().passed,
        ({ said }) => `${said.filter((part) => part.call).length} call`,
      ),
    );
    const receipt = await agent.mention('Go');
    await agent.requested(2);
    await owner.cli(['agents', 'update', agent.name, '--status', 'paused']);
    await agent.model.requests[1].closed;
    expect([(await standing(owner, receipt, 'queued')).text, (await presenceOf(owner, agent)).online]).toEqual([
      expect.stringContaining('paused by its owner'),
      false,
    ]);
    await agent.change({ status: 'active' });
    expect((await agent.ended(receipt)).answer).toBe('1 call');
  });

  test('ends a wait for the quota with a new key', async () => {
    const agent = await hire(({ key }) => (key === API_KEY ? { error: 'quota' } : 'Back'));
    const receipt = await agent.mention('Go');
    await standing(owner, receipt, 'waiting');
    await agent.change({ api_key: 'funded' });
    expect((await agent.ended(receipt)).answer).toBe('Back');
  });

  test('deletes it in the middle of a turn, with its memory and its triggers', async () => {
    const terms = () => ({ name: 'x', channel_id: agent.channel.id, on: 'webhook', agent: agent.name, prompt: 'Go' });
    const agent = await hire(
      inTurn(
        () => call('create_trigger', terms()),
        () => gate().passed,
      ),
    );
    await owner.call('create_trigger', terms());
    const receipt = await agent.mention('Go');
    await agent.requested(2);
    const triggers = async () => (await owner.call('list_triggers', { channel_id: agent.channel.id })).triggers;
    expect(await triggers()).toHaveLength(2);
    expect((await owner.cli(['agents', 'delete', agent.name])).code).toBe(0);
    await agent.model.requests[1].closed;
    expect([(await agent.ended(receipt)).outcome, await triggers()]).toEqual(['cancelled', []]);
  });
});

describe('limits', () => {
  test('the daily cap of tokens ends a turn between two steps, and refuses the next', async () => {
    const agent = await hire(() => ({ ...call('whoami'), tokens: 400 }), { daily_tokens: 1000 });
    expect([(await agent.ask()).text, agent.model.requests.length]).toEqual([
      expect.stringContaining('used the tokens'),
      3,
    ]);
    expect((await agent.ask()).outcome).toBe('refused');
  });

  test('eight turns run at once, four of one agent, and the rest wait their turn', async () => {
    const [opened, threads] = [gate(), []];
    const agents = await Promise.all([1, 2, 3].map(() => hire(() => opened.passed.then(() => 'Done'))));
    for (const agent of agents)
      for (let n = 0; n < 5; n++)
        threads.push([agent, await agent.mention('Go', under(await owner.post(agent.channel, 'Topic')))]);
    const asked = () => agents.map(({ model }) => model.requests.length);
    await expect.poll(asked).toEqual([4, 4, 0]);
    for (const [, receipt] of threads.slice(-6)) await standing(owner, receipt, 'queued');
    expect(asked()).toEqual([4, 4, 0]);
    opened.open();
    for (const [agent, receipt] of threads) expect((await agent.ended(receipt)).answer).toBe('Done');
  });

  test('its memory has a quota', async () => {
    const { name } = await hire(() => '');
    const write = (n) =>
      owner.call('write_agent_memory', { agent: name, path: `${n}`, content: 'x'.repeat(LIMITS.memoryFileBytes) });
    for (let n = 0; n < LIMITS.memoryBytes / LIMITS.memoryFileBytes; n++) await write(n);
    await expect(write('more')).rejects.toThrow('the memory is full');
    expect(await write(0)).toEqual({ ok: true });
  });

  test('a tool that cannot work is not offered, and the health check says why', async () => {
    const agent = await hire(({ names }) => `${names.includes('read_web')} ${names.includes('search_web')}`);
    expect((await agent.ask()).answer).toBe('true false');
    expect((await (await fetch(`${relay.url}/api/health`)).json()).hosted_tools).toMatchObject({
      search_web: { available: false, reason: 'SPROUT_SEARXNG_URL is not set' },
      shell: { available: false },
    });
  });
});

describe('execute', () => {
  async function coder(setup) {
    const agent = await hire(
      ({ last, results }) => (results.length > 0 ? results[0] : { calls: [JSON.parse(last.split('\n').at(-1))] }),
      setup,
    );
    const use = async (name, input, where) => (await agent.ask(JSON.stringify([name, input]), {}, where)).answer;
    return { ...agent, use, run: (code, more) => use('execute', { code, ...more }) };
  }

  test('runs TypeScript, with the memory as its files, a clock and random numbers', async () => {
    const { run, name } = await coder();
    const code = `const sum: number = [1, 2].reduce((a, b) => a + b);
      await files.write('sum.txt', String(sum));
      console.log(await files.list(), await files.read('gone').catch(({ message }) => message.slice(0, 16)));
      return { isNow: Math.abs(new Date().getTime() - ${Date.now()}) < 60_000, differ: Math.random() !== Math.random() };`;
    expect(await run(code)).toBe('["sum.txt"] there is no file\n{"isNow":true,"differ":true}');
    expect(await owner.call('read_agent_memory', { agent: name, path: 'sum.txt' })).toEqual({ content: '3' });
  });

  test('fetches under the outgoing rules, until the owner switches that off', async () => {
    const [{ run, name }, unlisted] = [await coder(), await startHookServer()];
    site.routes['/away'] = (response) => response.writeHead(302, { Location: unlisted.url }).end();
    const echo = `return (await (await fetch('${site.url}/echo', { method: 'post', body: 'Hi' })).json()).body`;
    expect([await run(echo), await run(`return (await fetch('${site.url}/away')).status`)]).toEqual(['Hi', '302']);
    expect(await run(`await fetch('${unlisted.url}')`)).toContain('private address');
    await owner.cli(['agents', 'update', name, '--no-network']);
    expect([await run(echo), site.callsTo('/echo').length, unlisted.callsTo('/')]).toEqual([
      expect.stringContaining('switched fetch off'),
      1,
      [],
    ]);
  });

  test('says why code failed', async () => {
    const { run } = await coder();
    site.routes['/never'] = () => {};
    expect(await run('console.log("before")\nnull.x')).toMatch(/^before\nIt failed: TypeError.*\(line 2\)$/);
    expect(await run('import fs from "fs"')).toContain('It failed: SyntaxError');
    expect(await run('for (;;) {}')).toContain('computes too long');
    expect(await run('const all = []; for (;;) all.push(new Uint8Array(1e6))')).toContain('out of memory');
    expect(await run(`await fetch('${site.url}/never')`, { timeout_secs: 0.2 })).toContain('ran out of time');
    expect(await run('for (;;) await files.list()')).toContain('more than 200 calls');
  });

  test('code that loses its place in the sandbox goes on without repeating a call', async () => {
    const [coders, waiting] = [await Promise.all([1, 2, 3].map(() => coder())), []];
    site.routes['/meet'] = (response) => waiting.push(response) === 3 && waiting.map((each) => each.end());
    const code = `const n = Math.random(); await files.write('n', String(n)); await fetch('${site.url}/meet'); return n === Number(await files.read('n'))`;
    expect([await Promise.all(coders.map(({ run }) => run(code))), waiting.length]).toEqual([
      ['true', 'true', 'true'],
      3,
    ]);
  });

  test('saved code is a tool in later conversations, where its memory is offered', async () => {
    const { use, openDm, model } = await coder();
    const input_schema = { type: 'object', required: ['n'], properties: { n: { type: 'number' } } };
    const tool = { description: 'Doubles', input_schema, code: 'return input.n * 2' };
    await use('save_tool', { ...tool, name: 'double' });
    await use('save_tool', { ...tool, name: 'secret' }, await openDm());
    expect([await use('my_double', { n: 21 }), await use('my_double', { n: 'x' })]).toEqual([
      '42',
      expect.stringContaining('does not fit'),
    ]);
    expect(model.requests.at(-1).names.filter((name) => name.startsWith('my_'))).toEqual(['my_double']);
  });
});

describe('the relay is killed', () => {
  const restart = () => relay.kill().then(relay.restart);

  test('in the middle of a call, which is then interrupted and not repeated', async () => {
    const { url } = extra.offer({ pay: () => gate().passed });
    const agent = await hire(reporting(['extra__pay', {}]), { mcp_servers: { extra: { url } } });
    const receipt = await agent.mention('Go');
    await expect.poll(() => extra.calls).toHaveLength(1);
    await restart();
    const { answer, run } = await agent.ended(receipt);
    expect([answer, extra.calls, agent.model.requests.length]).toEqual([
      expect.stringContaining('was interrupted'),
      ['pay'],
      2,
    ]);
    expect(run).toMatchObject({
      attempts: 1,
      transcript: [{ name: 'extra__pay', status: 'failed' }, { type: 'text' }],
    });
  });

  const moments = [1, 2, 3, 4].flatMap((step) => [
    [step, 'before'],
    [step, 'after'],
  ]);

  test.each(moments)(
    'at model step %i, %s the reply, and an agent with two children still answers once',
    async (fatal, when) => {
      const restarted = gate();
      const agent = await hire(async ({ all, last, closed }) => {
        if (agent.model.requests.length === fatal) {
          if (when === 'before') await relay.kill();
          void closed.then(restart).then(restarted.open);
        }
        if (all.includes('(agent, pubkey')) return `Did ${last.at(-1)}`;
        return last.includes('Mail from')
          ? last
              .match(/Did \w/g)
              .sort()
              .join(' and ')
          : { calls: ['A', 'B'].map((brief) => ['delegate', { brief }]) };
      });
      // The relay may die before it has acknowledged this.
      await agent.mention('Go').catch(() => {});
      await restarted.passed;
      await expect.poll(() => runsOf(owner, agent)).toMatchObject(Array(3).fill({ status: 'succeeded' }));
      const { messages } = await owner.call('get_channel_history', { channel_id: agent.channel.id });
      expect(contents(messages.filter(({ kind }) => kind === 9)).sort()).toEqual([
        'A',
        'B',
        'Did A',
        'Did A and Did B',
        'Did B',
        'Go',
      ]);
    },
  );
});
