import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { runProgram, scratchFolder } from '../support/processes.ts';
import { startRelay } from '../support/relay.ts';

let one, other;

beforeAll(async () => {
  [one, other] = await Promise.all([startRelay(), startRelay()]);
});

/** Someone with a config folder of their own, and no local workspace. */
function newUser() {
  const [config, noState] = [scratchFolder(), scratchFolder()];
  const sprout = (args, { env, input, state = noState } = {}) =>
    runProgram('sprout', [...args, '--state', state], { env: { XDG_CONFIG_HOME: config, ...env }, input });
  const whoami = async (options) => {
    const { code, stdout } = await sprout(['whoami', '--json'], options);
    return code === 0 ? JSON.parse(stdout).pubkey : code;
  };
  return { sprout, whoami, file: join(config, 'sprout/logins.json') };
}

const at = ({ url }) => ({ env: { SPROUT_RELAY_URL: url } });

test('each relay has its own credential, the latest is the default, and logout forgets one', async () => {
  const { sprout, whoami, file } = newUser();
  const first = await sprout(['login', one.url], { input: `${one.owner.sign_in_url}\n` });
  expect(first).toMatchObject({ code: 0, stdout: expect.stringContaining(`You are @owner at ${one.url}`) });
  expect(first.stdout).not.toContain('nsec1');
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(await whoami(at(other))).toBe(2);

  await sprout(['login', other.url.replace('http', 'ws')], { env: { SPROUT_TOKEN: other.owner.token } });
  expect([await whoami(), await whoami(at(one))]).toEqual([other.owner.pubkey, one.owner.pubkey]);

  expect((await sprout(['logout', other.url])).code).toBe(0);
  expect(readFileSync(file, 'utf8')).not.toContain(other.owner.token);
  expect([await whoami(), await whoami(at(other))]).toEqual([one.owner.pubkey, 2]);
  expect([(await sprout(['logout'])).code, (await sprout(['logout'])).code, await whoami()]).toEqual([0, 5, 2]);
});

test('a credential that is set for one relay is not used to log in at another', async () => {
  const { sprout, whoami } = newUser();
  const env = { ...at(one).env, SPROUT_TOKEN: one.owner.token };
  expect((await sprout(['login', other.url], { env, input: other.owner.token })).code).toBe(0);
  expect(await whoami()).toBe(other.owner.pubkey);
});

test('the environment and the local owner come before a login, unless its relay is named', async () => {
  const { sprout, whoami } = newUser();
  const [person, agent] = [await one.owner.mint({ person: true }), await one.owner.mint()];
  const state = one.stateDir;
  expect((await sprout(['login', one.url], { input: person.token, state })).stdout).toContain('SPROUT_RELAY_URL');
  expect(await whoami({ state })).toBe(one.owner.pubkey);
  expect(await whoami({ state, ...at(one) })).toBe(person.pubkey);
  expect(await whoami({ env: { SPROUT_RELAY_URL: one.url, SPROUT_TOKEN: agent.token } })).toBe(agent.pubkey);
});

test("a harness's children can neither use nor change the operator's logins", async () => {
  const { sprout, whoami, file } = newUser();
  await sprout(['login', one.url], { input: one.owner.nsec });
  const before = readFileSync(file, 'utf8');
  const env = { SPROUT_NO_LOCAL_OWNER: '1' };
  expect([await whoami({ env }), await whoami({ env: { ...env, SPROUT_RELAY_URL: one.url } })]).toEqual([2, 2]);
  expect((await sprout(['logout'], { env })).code).toBe(4);
  expect((await sprout(['login', other.url], { env, input: other.owner.nsec })).code).toBe(4);
  expect(readFileSync(file, 'utf8')).toBe(before);
});

test.each([
  ['a bad URL', () => ['example.com', one.owner.token], 2],
  ['no secret', () => [one.url, ''], 2],
  ['a broken key', () => [one.url, 'nsec1broken'], 2],
  ["another relay's token", () => [one.url, other.owner.token], 3],
])('%s is refused, and nothing is kept', async (_name, given, code) => {
  const [{ sprout, file }, [url, input]] = [newUser(), given()];
  const refused = await sprout(['login', url], { input });
  expect([refused.code, existsSync(file)]).toEqual([code, false]);
  expect(refused.stderr).not.toMatch(/nsec1|sprout_\w/);
});

test('a damaged file is named, and not quoted', async () => {
  const { sprout, file } = newUser();
  await sprout(['login', one.url], { input: one.owner.nsec });
  writeFileSync(file, readFileSync(file, 'utf8').slice(0, -9));
  const { code, stderr } = await sprout(['whoami']);
  expect([code, stderr.includes(file), stderr.includes('nsec1')]).toEqual([2, true, false]);
});
