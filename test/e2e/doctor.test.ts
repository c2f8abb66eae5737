import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { startRuntime } from '../../cli/host/runtime.ts';
import { DIST, WORKER_DIST } from '../../scripts/local/paths.ts';
import { standing } from '../support/harness.ts';
import { scratchFolder } from '../support/processes.ts';
import { startRelay } from '../support/relay.ts';

const SCRIPTED = ['--agent-command', process.execPath, '--agent-args', join(DIST, 'scripted-agent.js')];

let owner;

beforeAll(async () => {
  ({ owner } = await startRelay());
});

async function doctor(env, args = []) {
  const { code, stdout } = await owner.cli(['doctor', '--json', '--state', scratchFolder(), ...args], env);
  return { code, ...JSON.parse(stdout) };
}

const failure = (detail, fix) => ({
  status: 'failed',
  detail: expect.stringMatching(detail),
  fix: expect.stringMatching(fix),
});

async function listening(answer) {
  const server = createServer(answer);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { server, env: { SPROUT_RELAY_URL: `http://127.0.0.1:${server.address().port}` } };
}

/** The relay, behind a proxy whose clock is that far ahead, and which may change fields of the relay's status. */
const behindProxy = (aheadSeconds, status = {}) =>
  listening(async ({ url }, response) => {
    const answer = await owner.fetch(url);
    const [body, date] = [await answer.json(), new Date(Date.now() + aheadSeconds * 1000).toUTCString()];
    response
      .writeHead(answer.status, { 'Content-Type': 'application/json', Date: date })
      .end(JSON.stringify(url.startsWith('/api/status') ? { ...body, ...status } : body));
  });

test('where all is well, each check says so', async () => {
  const { code, stdout } = await owner.cli(['doctor', ...SCRIPTED], (await behindProxy(0)).env);
  expect([code, stdout.match(/^\w+ +\w+/gm).map((line) => line.split(/ +/))]).toEqual([
    0,
    ['relay', 'clock', 'credential', 'queue', 'agent'].map((check) => ['ok', check]),
  ]);
});

test('a relay that is down, locked, or something else', async () => {
  const { server, env } = await listening((_request, response) => response.end('<h1>Welcome</h1>'));
  expect(await doctor(env)).toMatchObject({ code: 1, relay: failure(/not as a relay does/, /SPROUT_RELAY_URL/) });
  await once(server.close(), 'close');
  expect(await doctor(env)).toMatchObject({
    relay: failure(/ECONNREFUSED/, /running/),
    credential: { status: 'skipped' },
  });
  const locked = await startRuntime({ port: 0, storeDir: scratchFolder(), variables: {}, bundle: WORKER_DIST });
  onTestFinished(locked.stop);
  expect((await doctor({ SPROUT_RELAY_URL: locked.url })).relay).toEqual(failure(/SPROUT_OWNER/, /npm run deploy/));
});

test('a clock that is five minutes behind', async () => {
  expect(await doctor((await behindProxy(300)).env)).toMatchObject({
    code: 1,
    clock: failure(/^(29|30)\d s behind/, /NTP/),
  });
});

test.each([
  ['is missing', '', /neither/],
  ['is unknown', 'sprout_unknown', /token/],
])('a credential that %s', async (_name, SPROUT_TOKEN, detail) => {
  expect(await doctor({ SPROUT_TOKEN })).toMatchObject({
    code: 1,
    relay: { status: 'ok' },
    credential: failure(detail, /sprout login/),
  });
});

test.each([
  ['is not installed', ['--agent', 'gemini'], /ENOENT/, /npm install -g/],
  ['speaks no ACP', ['--agent-command', process.execPath, '--agent-args=-e,0'], /did not answer/, /AGENT_COMMAND/],
])('an agent that %s', async (_name, args, detail, fix) => {
  expect(await doctor({ PATH: scratchFolder() }, args)).toMatchObject({ code: 1, agent: failure(detail, fix) });
});

test('dead letters, which only an admin is shown', async () => {
  const { env } = await behindProxy(0, { dead_letters: 2 });
  expect(await doctor(env)).toMatchObject({ code: 1, queue: failure(/^2 dead/, /log/) });
  expect(await doctor({ SPROUT_TOKEN: (await owner.mint()).token })).toMatchObject({
    code: 0,
    queue: { status: 'ok', detail: expect.stringContaining('only an admin') },
  });
});

test('a run that waits for an agent with no harness', async () => {
  const [agent, channel] = [await owner.mint(), await owner.channel()];
  await standing(owner, await owner.post(channel, 'Hello', { mentions: [agent.pubkey] }), 'queued');
  expect(await doctor()).toMatchObject({ code: 1, queue: failure(`@${agent.name}`, /harness/) });
});
