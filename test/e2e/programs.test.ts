import { cpSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { DIST, ROOT, WRANGLER_OFFLINE } from '../../scripts/local/paths.ts';
import { harnessEnv, startHarness } from '../support/harness.ts';
import { runProgram, scratchFolder, start } from '../support/processes.ts';
import { startRelay } from '../support/relay.ts';

let relay, owner, checkout;

/** `sprout` with no settings, in a checkout whose `.sprout` holds the test relay's owner. */
async function sprout(args, env) {
  const running = start(process.execPath, [join(checkout, 'dist/sprout.js'), ...args], { env });
  return { code: await running.exited, stdout: running.stdout, stderr: running.stderr };
}

beforeAll(async () => {
  relay = await startRelay();
  ({ owner } = relay);
  checkout = scratchFolder();
  mkdirSync(join(checkout, '.sprout'));
  cpSync(join(relay.stateDir, 'owner.json'), join(checkout, '.sprout/owner.json'));
  cpSync(DIST, join(checkout, 'dist'), { recursive: true });
  writeFileSync(join(checkout, 'package.json'), '{"type":"module"}');
});

describe('npm start', () => {
  const launch = (...args) => start(process.execPath, ['scripts/launch.js', 'start', ...args]);

  test("makes the owner's file and an empty workspace, and says how to sign in without logging the key", async () => {
    const path = join(relay.stateDir, 'owner.json');
    expect(statSync(path).mode & 0o777).toBe(0o600);
    expect(Object.keys(JSON.parse(readFileSync(path, 'utf8')))).toEqual([
      'url',
      'pubkey',
      'nsec',
      'token',
      'sign_in_url',
    ]);
    expect(await (await fetch(`${relay.url}/health`)).text()).toBe('ok');
    expect((await owner.call('list_channels')).channels).toEqual([]);
    await relay.process.printed(/open the sign_in_url in .*owner.json/);
    expect(relay.process.output).not.toContain('nsec1');
  });

  test.each([
    ['a workspace that is running', () => ['--port', '0', '--state', relay.stateDir], /already running/],
    ['a port in use', () => ['--port', new URL(relay.url).port, '--state', scratchFolder()], /in use/],
    ['a port that is no number', () => ['--port', 'http'], /--port/],
  ])('refuses %s', async (_name, args, reason) => {
    const second = launch(...args());
    expect([await second.exited, second.stderr]).toEqual([1, expect.stringMatching(reason)]);
  });

  test('names a bad setting', async () => {
    await expect(startRelay({ SPROUT_MEMBERSHIP: 'opne' })).rejects.toThrow(/SPROUT_MEMBERSHIP must be/);
  });

  test('under an old Node, says in one line what to install', async () => {
    const pretendOld = "data:text/javascript,Object.defineProperty(process.versions,'node',{value:'24.1.0'})";
    const old = start(process.execPath, ['--import', pretendOld, 'scripts/launch.js', 'start']);
    expect([await old.exited, old.output]).toEqual([1, 'Node 24.1.0 is too old: install Node 26 or newer.\n']);
  });
});

test('the main job: mint, make a channel, attach a harness, mention, and read the run', async () => {
  const agent = JSON.parse((await sprout(['mint-token', '--name', 'ada', '--json'])).stdout);
  expect((await sprout(['create-channel', 'general'])).stdout).toMatch(/^name +general$/m);
  const example = {
    SPROUT_ACP_AGENT_COMMAND: process.execPath,
    SPROUT_ACP_AGENT_ARGS: join(DIST, 'scripted-agent.js'),
  };
  await startHarness({ ...agent, url: relay.url }, example);

  expect(await sprout(['mention', 'general', 'ada', 'What is 2 + 2?', '--wait'])).toEqual({
    code: 0,
    stdout: '4\n',
    stderr: '',
  });

  const [run] = JSON.parse((await sprout(['list-runs', '--agent', 'ada', '--json'])).stdout).runs;
  expect((await sprout(['get-run', run.id])).stdout).toMatch(/^status +succeeded$/m);
  expect((await sprout(['get-thread', 'general', run.ask_event_id])).stdout).toMatch(
    /^owner .*\n {2}What is 2 \+ 2\?\n\n {4}ada .*\n {6}4\n$/,
  );
  expect((await sprout(['list-channels'])).stdout).toMatch(/^NAME +VISIBILITY.*\ngeneral +open +owner +1 /);
});

describe('sprout', () => {
  test('mention exits once acknowledged; with --wait it reports a refusal or gives up in time', async () => {
    const [offline, stranger, channel] = [
      await owner.mint(),
      await owner.mint({ person: true }),
      await owner.channel(),
    ];
    expect((await sprout(['mention', channel.id, offline.pubkey, 'Hello'])).code).toBe(0);
    expect(await sprout(['mention', channel.name, offline.name, 'Hello', '--timeout', '0.2'])).toMatchObject({
      code: 7,
    });
    expect(await sprout(['mention', channel.name, 'nobody', 'Hello'])).toMatchObject({
      code: 5,
      stderr: expect.stringContaining('"nobody"'),
    });
    const refused = await stranger.cli(['mention', channel.name, offline.name, 'Hello', '--wait'], {
      SPROUT_PRIVATE_KEY: stranger.nsec,
    });
    expect(refused).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('only from its owner') });
  });

  test("falls back to the local owner only for the owner's URL, and never under a harness", async () => {
    expect(
      (await sprout(['whoami'], { SPROUT_RELAY_URL: relay.url.replace('http://127.0.0.1', 'ws://localhost') })).code,
    ).toBe(0);
    for (const env of [{ SPROUT_RELAY_URL: 'http://127.0.0.1:9' }, { SPROUT_NO_LOCAL_OWNER: '1' }]) {
      expect(await sprout(['whoami'], env)).toMatchObject({ code: 2, stderr: expect.stringContaining('SPROUT_TOKEN') });
    }
  });

  test.each([
    ['a missing part of the path', ['get-thread', 'general'], /event_id/],
    ['an empty part of the path', ['get-channel', ''], /channel_id/],
    ['a value that only the relay checks', ['list-runs', '--limit', 'many'], /limit/],
    ['a count that is no number', ['scripts', 'run', 'a.js', '--channel', 'a', '--time-budget', '5m'], /whole number/],
  ])('names %s', async (_name, args, reason) => {
    expect(await sprout(args)).toMatchObject({ code: 2, stderr: expect.stringMatching(reason) });
  });

  test('shows times in the local zone', async () => {
    const channel = await owner.channel();
    const { created_at } = await owner.post(channel, 'When?');
    const there = new Date(created_at * 1000).toLocaleString('sv', { timeZone: 'Asia/Kolkata' });
    expect((await sprout(['get-channel-history', channel.name], { TZ: 'Asia/Kolkata' })).stdout).toContain(there);
  });

  test("does not let a message steer the reader's terminal", async () => {
    const channel = await owner.channel();
    await owner.post(channel, '\u001b[2Jcleared');
    expect((await sprout(['get-channel-history', channel.name])).stdout).toContain('\uFFFD[2Jcleared');
  });
});

describe('sprout-acp names a bad setting as a configuration error', () => {
  test.each([
    ['SPROUT_PRIVATE_KEY', () => ''],
    ['SPROUT_PRIVATE_KEY', () => 'nsec1broken'],
    ['SPROUT_PRIVATE_KEY', () => owner.nsec],
    ['SPROUT_PRIVATE_KEY', () => '1'.repeat(64)],
    ['SPROUT_RELAY_URL', () => 'localhost:3000'],
    ['SPROUT_ACP_AGENT_COMMAND', () => ''],
    ['SPROUT_ACP_AGENT_COMMAND', () => 'no-such-program'],
    ['SPROUT_ACP_AGENT_ARGS', () => '--version'],
    ['SPROUT_ACP_TURN_TIMEOUT', () => '5m'],
    ['SPROUT_ACP_RESPOND_TO', () => 'anyone'],
  ])('%s (%#)', async (variable, value) => {
    const env = { ...harnessEnv(await owner.mint()), [variable]: value() };
    const { code, stderr } = await runProgram('sprout-acp', [], { env });
    expect(code).toBeGreaterThan(0);
    expect(stderr).toMatch(new RegExp(`configuration error.*${variable}`));
    expect(stderr).not.toContain('nsec1');
  });
});

test('npm run demo prints a thread with both answers', async () => {
  const demo = start(process.execPath, ['scripts/launch.js', 'demo']);
  expect([await demo.exited, demo.stdout]).toEqual([0, expect.stringMatching(/19 \+ 23.*\s42\n.*I can see #general/s)]);
});

test('wrangler dev runs the same configuration, locked for want of an owner', async () => {
  const probe = createServer().listen(0, '127.0.0.1');
  await new Promise((resolve) => probe.on('listening', resolve));
  const { port } = probe.address();
  await new Promise((resolve) => probe.close(resolve));
  const noVariables = join(scratchFolder(), 'empty.env');
  writeFileSync(noVariables, '');
  const args = [
    'dev',
    '--ip',
    '127.0.0.1',
    '--port',
    `${port}`,
    '--inspector-port',
    '0',
    '--persist-to',
    scratchFolder(),
    '--env-file',
    noVariables,
  ];
  const dev = start(join(ROOT, 'node_modules/.bin/wrangler'), args, {
    env: { ...WRANGLER_OFFLINE, HOME: scratchFolder() },
  });
  await dev.printed(/Ready on/);

  expect(await (await fetch(`http://127.0.0.1:${port}/health`)).text()).toBe('ok');
  const response = await fetch(`http://127.0.0.1:${port}/api/channels`);
  expect([response.status, await response.json()]).toMatchObject([
    403,
    { code: 'locked', error: expect.stringContaining('SPROUT_OWNER') },
  ]);
});
