import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { ROOT } from '../../scripts/local/paths.ts';
import { scratchFolder, start } from '../support/processes.ts';

const INSTALLING = { timeout: 600_000 };

const PROGRAM = `
import { isRefusal, type OutputOf, refusalText, SproutClient } from 'sprout-edge';

export async function channelNames(url: string, token: string): Promise<string[]> {
  const client = new SproutClient({ url, credential: { token } });
  const listed = await client.call('list_channels', {});
  if (isRefusal(listed)) throw new Error(refusalText(listed));
  listed satisfies OutputOf<'list_channels'>;
  // @ts-expect-error
  listed.channels[0]?.name satisfies number;
  return listed.channels.map(({ name }) => name);
}
`;

async function output(command, args, options) {
  const running = start(command, args, options);
  const code = await running.exited;
  expect(code, running.output).toBe(0);
  return running.stdout;
}

/** npm and git need the developer's own settings, such as the registry. */
const tool = (cwd, command, ...args) =>
  output(command, args, { cwd, env: { ...process.env, npm_config_prefer_offline: 'true', npm_config_audit: 'false' } });

async function packTarball() {
  const folder = scratchFolder();
  await tool(ROOT, 'npm', 'pack', '--pack-destination', folder);
  return join(folder, readdirSync(folder)[0]);
}

/** Of the files as they are now, committed or not. */
async function makeRepository() {
  const folder = scratchFolder();
  const files = await tool(ROOT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\0'))
    if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(folder, file));
  const author = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  for (const args of [['init'], ['add', '.'], [...author, 'commit', '--no-verify', '-m', 'All']])
    await tool(folder, 'git', ...args);
  return `git+${pathToFileURL(folder)}`;
}

test.concurrent.for([
  ['a tarball', packTarball],
  ['a git URL', makeRepository],
])('installed from %s, the package does the main job', INSTALLING, async ([, source]) => {
  const [folder, home] = [scratchFolder(), scratchFolder()];
  await tool(folder, 'npm', 'install', '--prefix', folder, await source());
  const installed = (path) => join(folder, 'node_modules', path);
  expect(['vite', 'rolldown', 'typescript', 'wrangler'].map(installed).filter(existsSync)).toEqual([]);
  const options = (env) => ({ cwd: folder, env: { HOME: home, ...env } });
  const run = (program, ...args) => output(installed(`.bin/${program}`), args, options());

  const [, url] = await start(installed('.bin/sprout'), ['serve', '--port', '0'], options()).printed(
    /ready at (\S+)\n/,
  );
  await run('sprout', 'create-channel', 'general');
  const { nsec, token } = JSON.parse(await run('sprout', 'mint-token', '--name', 'ada', '--json'));
  const scripted = ['--agent-command', 'node', '--agent-args', installed('sprout-edge/dist/scripted-agent.js')];
  const harness = start(
    installed('.bin/sprout-acp'),
    scripted,
    options({ SPROUT_RELAY_URL: url, SPROUT_PRIVATE_KEY: nsec }),
  );
  await harness.printed(/connected to relay/);
  expect(await run('sprout', 'mention', 'general', 'ada', 'What is 2 + 2?', '--wait')).toBe('4\n');

  expect(JSON.parse(readFileSync(join(home, '.local/share/sprout/owner.json'), 'utf8')).url).toBe(url);
  expect(await (await fetch(url, { headers: { Accept: 'text/html' } })).text()).toContain('<script');

  const model = {
    SPROUT_AGENT_PROVIDER: 'anthropic',
    SPROUT_AGENT_MODEL: 'never-called',
    SPROUT_AGENT_API_KEY: 'none',
  };
  const checks = await output(
    installed('.bin/sprout'),
    ['doctor', '--agent-command', installed('.bin/sprout-agent')],
    options(model),
  );
  expect(checks).toMatch(/^ok +agent +sprout/m);

  writeFileSync(join(folder, 'program.mts'), PROGRAM);
  await tool(
    folder,
    join(ROOT, 'node_modules/.bin/tsc'),
    '--noEmit',
    '--strict',
    '--module',
    'nodenext',
    'program.mts',
  );
  const call = `console.log(...await (await import('./program.mts')).channelNames('${url}', '${token}'))`;
  expect(await output(process.execPath, ['--input-type=module', '-e', call], options())).toBe('general\n');
});
