import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startRuntime } from '../../cli/host/runtime.ts';
import { SproutClient } from '../../client/client.ts';
import { newKeyPair, parseSecretKey } from '../../protocol/keys.ts';
import { ROOT, WRANGLER_OFFLINE } from '../../scripts/local/paths.ts';
import { startCloudflare } from '../support/cloudflare.ts';
import { scratchFolder, start } from '../support/processes.ts';

const KEYS = 'sprout/deployments/sprout-edge.team.workers.dev.json';
const SEVERAL_DEPLOYMENTS = { timeout: 180_000 };

/** A Cloudflare account, and an operator whose programs can reach nothing else. */
async function setUp() {
  const [account, home] = [await startCloudflare(), scratchFolder()];
  const dialled = join(home, 'dialled');
  writeFileSync(dialled, '');
  async function run(args, env) {
    const running = start(process.execPath, args, {
      env: {
        ...WRANGLER_OFFLINE,
        ...account.env,
        HOME: home,
        XDG_CONFIG_HOME: home,
        NODE_OPTIONS: `--import ${JSON.stringify(join(ROOT, 'test/support/loopback-only.ts'))}`,
        DIALLED_ELSEWHERE: dialled,
        ...env,
      },
    });
    const code = await running.exited;
    expect({ dialled: readFileSync(dialled, 'utf8'), strays: account.strays }).toEqual({ dialled: '', strays: [] });
    return { code, output: running.output, link: /https:\S+#key=\w+/.exec(running.output)?.[0] };
  }
  return { account, home, run, deploy: (args = [], env = {}) => run(['scripts/launch.js', 'deploy', ...args], env) };
}

const resourcesOf = ({ databases, namespaces, queues, buckets }) => ({
  databases: databases.map(({ name }) => name),
  namespaces: namespaces.length,
  queues: queues.map(({ queue_name, consumers }) => [queue_name, consumers.length]),
  buckets: buckets.map(({ name }) => name),
});

const PLAIN = {
  databases: ['sprout-edge'],
  namespaces: 1,
  queues: [
    ['sprout-runs', 1],
    ['sprout-runs-dead', 1],
  ],
  buckets: [],
};

const succeeded = ({ code, output }) => expect(code, output).toBe(0);

/** Runs the modules and the secrets that were uploaded, on empty storage. */
async function runUploaded({ worker, secrets }) {
  const bundle = scratchFolder();
  for (const [name, file] of worker.modules) writeFileSync(join(bundle, name), await file.bytes());
  const runtime = await startRuntime({ port: 0, storeDir: scratchFolder(), variables: secrets, bundle });
  onTestFinished(runtime.stop);
  return runtime.url;
}

test(
  'plain wrangler deploy makes its resources; npm run deploy then keeps an owner set by hand',
  SEVERAL_DEPLOYMENTS,
  async () => {
    const { account, run, deploy } = await setUp();
    const plain = await run(['node_modules/wrangler/bin/wrangler.js', 'deploy']);
    succeeded(plain);
    expect(plain.output).toContain('Running: node scripts/launch.js build-web');
    expect(resourcesOf(account)).toEqual(PLAIN);
    expect([account.crons, account.secrets]).toEqual([[{ cron: '* * * * *' }], {}]);
    expect(Object.keys(account.assets)).toContain('/index.html');

    const { pubkey } = newKeyPair();
    account.secrets.SPROUT_OWNER = pubkey;
    const second = await deploy();
    succeeded(second);
    expect(account.secrets).toEqual({ SPROUT_OWNER: pubkey, SPROUT_RELAY_KEY: expect.stringMatching(/^nsec1/) });
    expect(second.link).toBeUndefined();
  },
);

test('npm run deploy gives a link that signs in, and never replaces a key', SEVERAL_DEPLOYMENTS, async () => {
  const { account, home, deploy } = await setUp();
  const first = await deploy();
  succeeded(first);
  const [url, nsec] = first.link.split('/#key=');
  expect(url).toBe('https://sprout-edge.team.workers.dev');
  const owner = new SproutClient({ url: await runUploaded(account), credential: { key: parseSecretKey(nsec) } });
  expect(await owner.call('create_channel', { name: 'general' })).toMatchObject({ name: 'general' });
  expect(first.output).not.toContain(account.secrets.SPROUT_RELAY_KEY);
  expect(statSync(join(home, KEYS)).mode & 0o777).toBe(0o600);
  expect(JSON.parse(readFileSync(join(home, 'sprout/logins.json'), 'utf8'))).toEqual([{ url, secret: nsec }]);
  const secrets = { ...account.secrets };

  const withMore = await deploy(['--env', 'files', '--domain', 'chat.example.com']);
  succeeded(withMore);
  expect(withMore.output).toContain('deployed at https://chat.example.com');
  expect(withMore.output).not.toContain(nsec);
  expect(resourcesOf(account)).toEqual({ ...PLAIN, buckets: ['sprout-edge-files'] });

  const fromElsewhere = await deploy([], { XDG_CONFIG_HOME: scratchFolder() });
  succeeded(fromElsewhere);
  expect([fromElsewhere.link, account.secrets]).toEqual([undefined, secrets]);
});

test(
  'npm run deploy sets nothing if it cannot see the secrets, and resumes with the keys that it saved',
  SEVERAL_DEPLOYMENTS,
  async () => {
    const { account, home, deploy } = await setUp();
    account.refuses = /^GET .*\/secrets$/;
    expect(await deploy()).toMatchObject({ code: 1, output: expect.stringContaining('"wrangler secret list" failed') });
    account.refuses = /\/secrets-bulk$/;
    expect(await deploy()).toMatchObject({ code: 1, output: expect.stringContaining('"wrangler secret bulk" failed') });
    expect(account.secrets).toEqual({});
    const saved = JSON.parse(readFileSync(join(home, KEYS), 'utf8'));

    account.refuses = undefined;
    const onBuildServer = await deploy([], { CI: 'true' });
    succeeded(onBuildServer);
    expect(onBuildServer.output).not.toContain('nsec1');
    expect(account.secrets).toEqual({
      SPROUT_RELAY_KEY: saved.relay,
      SPROUT_OWNER: parseSecretKey(saved.owner).pubkey,
    });
  },
);
