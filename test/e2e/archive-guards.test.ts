import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test, vi } from 'vitest';
import { secretsFor } from '../../cli/host/secrets.ts';
import { loadOrCreateKeys, storeDirOf } from '../../cli/host/state.ts';
import { draftSession, httpAuthHeader } from '../../protocol/auth-events.ts';
import { sign } from '../../protocol/event.ts';
import { ROOT, WRANGLER_OFFLINE } from '../../scripts/local/paths.ts';
import {
  bundleWithoutBucket,
  exported,
  imported,
  opened,
  PASSPHRASE,
  running,
  succeeding,
  withPassphrase,
} from '../support/archives.ts';
import { startCloudflare } from '../support/cloudflare.ts';
import { answersAt, hashOfDownload, lastingReads } from '../support/every-read.ts';
import { callerAt, furnish } from '../support/furnished.ts';
import { runProgram, scratchFolder, start, startProgram } from '../support/processes.ts';
import { startPushService } from '../support/push-service.ts';
import { startRelay } from '../support/relay.ts';

const LONG = { timeout: 180_000 };

let source, furnished, archive, answers;

beforeAll(async () => {
  // These tests choose their own splits of the index.
  vi.stubEnv('SPROUT_INDEXES', '1');
  source = await startRelay();
  furnished = await furnish(source.url, source.owner, 1_000_000);
  archive = await exported(source);
  answers = await answersAt(source.url, lastingReads(furnished));
});

async function expectWhole(url) {
  expect(await answersAt(url, lastingReads(furnished))).toEqual(answers);
  for (const sha256 of furnished.files) expect(await hashOfDownload(url, furnished.owner, sha256)).toBe(sha256);
}

async function codeOf(url, authorize) {
  const body = JSON.stringify({ archive: crypto.randomUUID(), largestFile: 0 });
  const headers = { Authorization: authorize(url, body) };
  return (await (await fetch(url, { method: 'POST', headers, body })).json()).code;
}

const byKey = (key) => (url, body) => httpAuthHeader(key, url, 'POST', body);
const failsWith = ({ code, stderr }, reason) =>
  expect([code > 0, stderr]).toEqual([true, expect.stringMatching(reason)]);

test("only the owner's own signature exports, and a workspace that is in use takes no import", async () => {
  const { url, owner, stateDir } = source;
  const admin = await owner.mint({ person: true });
  await owner.call('set_member_role', { pubkey: admin.pubkey, role: 'admin' });
  const session = btoa(JSON.stringify(sign(draftSession(url), owner.key)));
  for (const authorize of [() => `Bearer ${owner.token}`, () => `Nostr ${session}`, byKey(admin.key)])
    expect(await codeOf(`${url}/api/export`, authorize)).toBe('forbidden');
  for (const key of [owner.key, loadOrCreateKeys(stateDir).relay])
    expect(await codeOf(`${url}/api/import`, byKey(key))).toBe('forbidden');
  const env = { SPROUT_RELAY_URL: url, SPROUT_TOKEN: admin.token };
  failsWith(await withPassphrase(['export', join(scratchFolder(), 'a')], env), /a token cannot export/);
});

test('neither an archive nor a workspace is overwritten, and a passphrase is not optional', async () => {
  const state = ['--state', source.stateDir];
  failsWith(await withPassphrase(['export', archive.path, ...state]), /exists already/);
  failsWith(await withPassphrase(['export', join(scratchFolder(), 'no/folder'), ...state]), /ENOENT/);
  failsWith(await runProgram('sprout', ['export', join(scratchFolder(), 'a'), ...state]), /fewer than 12/);
  failsWith(await withPassphrase(['import', archive.path, ...state]), /holds a workspace already/);
  failsWith(await withPassphrase(['import', archive.path, '--to', source.url]), /holds a workspace already/);
});

test('a cut or altered archive is refused by name, before anything is written', async () => {
  const whole = readFileSync(archive.path);
  const [path, stateDir] = [join(scratchFolder(), 'damaged'), join(scratchFolder(), 'state')];
  for (const [bytes, reason] of [
    [whole.subarray(0, -1), /is cut short/],
    [whole.with(-1, whole.at(-1) ^ 1), /has been altered/],
  ]) {
    writeFileSync(path, bytes);
    failsWith(await withPassphrase(['import', path, '--state', stateDir]), reason);
    expect(existsSync(stateDir)).toBe(false);
  }
});

test('an import that is killed serves nobody, and is resumed by its own archive alone', LONG, async () => {
  const [stateDir, other] = [join(scratchFolder(), 'state'), await exported(source)];
  const [args, env] = [['import', archive.path, '--state', stateDir], { TMPDIR: scratchFolder() }];
  const first = startProgram('sprout', args, { input: PASSPHRASE, env });
  await first.printed(/Importing: 1 of/);
  await first.stop('SIGKILL');
  const serving = ['serve', '--port', '0', '--state', stateDir];
  failsWith(await runProgram('sprout', serving), /import into .* is unfinished/);
  failsWith(await withPassphrase(['import', other.path, '--state', stateDir]), /holds a workspace already/);

  const { importing } = JSON.parse(readFileSync(join(stateDir, 'state.json'), 'utf8'));
  const keys = loadOrCreateKeys(source.stateDir);
  const half = await running({
    storeDir: storeDirOf(stateDir),
    variables: { ...secretsFor(keys), SPROUT_IMPORT: importing },
  });
  await expect(callerAt(half.url, furnished.owner)('whoami')).rejects.toThrow(/is being imported/);
  expect(await codeOf(`${half.url}/api/import`, byKey(keys.owner))).toBe('forbidden');
  expect(await codeOf(`${half.url}/api/import`, (url) => byKey(keys.relay)(url, '{}'))).toBe('forbidden');
  expect(await codeOf(`${half.url}/api/import`, byKey(keys.relay))).toBe('conflict');
  await half.stop();

  expect(await withPassphrase(args, env)).toMatchObject({ code: 0, stderr: expect.stringContaining('Resuming') });
  const whole = await opened(stateDir);
  await expectWhole(whole.url);
  await whole.stop();
  await startProgram('sprout', serving, { env }).printed(/ready at/);
});

test('an index that is split differently is built anew', LONG, async () => {
  const split = { SPROUT_INDEXES: '3' };
  const { url } = await opened(await imported(archive.path, split), split);
  // A score counts the length of its log's number, and ties go by the order in which the index met them.
  const unordered = (all) =>
    Object.values(all).map(([first]) =>
      first.hits ? { ...first, hits: new Set(first.hits.map((hit) => ({ ...hit, score: 0 }))) } : first,
    );
  expect(unordered(await answersAt(url, lastingReads(furnished)))).toEqual(unordered(answers));
});

test('nobody is notified again of what an import indexes', LONG, async () => {
  const service = await startPushService();
  const [old, device] = [await startRelay(service.env), service.newDevice()];
  const [reader, channel] = [await old.owner.mint({ person: true }), await old.owner.channel()];
  const mention = (url, content) =>
    callerAt(url, old.owner)('send_message', { channel_id: channel.id, content, mentions: [reader.pubkey] });
  await reader.call('subscribe_push', { ...device.subscription, contact: 'https://chat.example' });
  await mention(old.url, 'Old');
  await expect.poll(device.bodies).toEqual(['Old']);
  const env = { ...service.env, SPROUT_INDEXES: '2', TMPDIR: scratchFolder() };
  const stateDir = await imported((await exported(old)).path, env);
  const [, url] = await startProgram('sprout', ['serve', '--port', '0', '--state', stateDir], { env }).printed(
    /ready at (\S+)\n/,
  );
  // Pushes go out in order.
  await mention(url, 'New');
  await expect.poll(device.bodies).toContain('New');
  expect(device.bodies()).toEqual(['New', 'Old']);
});

test('an import moves a workspace to a deployment, even without R2, and replaces no secret', LONG, async () => {
  const [account, home] = [await startCloudflare(), scratchFolder()];
  const env = {
    ...WRANGLER_OFFLINE,
    ...account.env,
    HOME: home,
    XDG_CONFIG_HOME: home,
    NODE_OPTIONS: `--import ${JSON.stringify(join(ROOT, 'test/support/loopback-only.ts'))}`,
    DIALLED_ELSEWHERE: join(home, 'dialled'),
  };
  expect(await start(process.execPath, ['node_modules/wrangler/bin/wrangler.js', 'deploy'], { env }).exited).toBe(0);
  const worker = { storeDir: scratchFolder(), bundle: bundleWithoutBucket() };
  const locked = await running({ ...worker, variables: {} });
  const args = ['import', archive.path, '--to', locked.url];
  account.secrets = { SPROUT_RELAY_KEY: 'of another workspace' };
  failsWith(await withPassphrase(args, env), /has SPROUT_RELAY_KEY already/);
  account.secrets = {};

  const importing = succeeding(args, env);
  await expect.poll(() => Object.keys(account.secrets)).toHaveLength(3);
  await locked.stop();
  const { url } = await running({ ...worker, port: Number(new URL(locked.url).port), variables: account.secrets });
  await importing;
  await expectWhole(url);
  failsWith(await withPassphrase(args, env), /holds a workspace already/);
  expect(existsSync(env.DIALLED_ELSEWHERE)).toBe(false);

  const { id, relay } = { id: crypto.randomUUID(), ...loadOrCreateKeys(source.stateDir) };
  const variables = { ...account.secrets, SPROUT_IMPORT: id };
  const empty = await running({ ...worker, storeDir: scratchFolder(), variables });
  const [beginning, body] = [`${empty.url}/api/import`, JSON.stringify({ archive: id, largestFile: 2_000_000 })];
  const response = await fetch(beginning, {
    method: 'POST',
    headers: { Authorization: byKey(relay)(beginning, body) },
    body,
  });
  expect(await response.json()).toMatchObject({ code: 'files_disabled' });
});
