// Runs one of the scripts beside it, after getting a new enough Node and the packages.
// It is plain JavaScript with no imports from packages, because it must run where neither is there yet.
import { spawn, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

const SCRIPTS = dirname(fileURLToPath(import.meta.url));
const ROOT = dirname(SCRIPTS);
const TOOLCHAIN = join(ROOT, '.toolchain', 'node');

/** @param {string} message @returns {never} */
function fail(message) {
  console.error(message);
  process.exit(1);
}

function isNodeNewEnough() {
  const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);
  // The scripts are TypeScript, which Node 23 runs only from 23.6.
  return major >= 24 || (major === 23 && minor >= 6) || (major === 22 && minor >= 19);
}

function installNode() {
  const done = join(TOOLCHAIN, '.installed');
  if (existsSync(done)) return;
  const found = process.versions.node;
  if (spawnSync('micromamba', ['--version']).error) {
    fail(`Node ${found} is too old: install Node 22.19 or newer, or install micromamba and Node 24 will be fetched.`);
  }
  console.error(`Node ${found} is too old, so Node 24 is being installed in .toolchain/`);
  rmSync(TOOLCHAIN, { recursive: true, force: true });
  const create = [
    'create',
    '--yes',
    '--quiet',
    '--prefix',
    TOOLCHAIN,
    '--override-channels',
    '-c',
    'conda-forge',
    'nodejs=24',
  ];
  if (spawnSync('micromamba', create, { stdio: ['ignore', 2, 2] }).status !== 0) {
    fail('micromamba could not install Node 24: install Node 22.19 or newer yourself.');
  }
  writeFileSync(done, '');
}

function relaunchOnToolchain() {
  const bin = join(TOOLCHAIN, 'bin');
  // The tests run the built programs on the machine's own Node, as its users will.
  const env = { ...process.env, MACHINE_NODE: process.execPath, PATH: `${bin}${delimiter}${process.env.PATH}` };
  // The IPC channel closes when this process dies, however it dies, and the child then stops too.
  const child = spawn(join(bin, 'node'), process.argv.slice(1), {
    env,
    stdio: ['inherit', 'inherit', 'inherit', 'ipc'],
  });
  for (const signal of /** @type {const} */ (['SIGINT', 'SIGTERM', 'SIGHUP']))
    process.on(signal, () => child.kill(signal));
  child.on('exit', (code) => process.exit(code ?? 1));
}

function installPackages() {
  const stamp = join(ROOT, 'node_modules', '.installed-from');
  const wanted = createHash('sha256')
    .update(readFileSync(join(ROOT, 'package-lock.json')))
    .digest('hex');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === wanted) return;
  console.error('Installing packages');
  const install = spawnSync('npm ci --include=dev --no-audit --no-fund --loglevel=error', {
    cwd: ROOT,
    shell: true,
    stdio: ['ignore', 2, 2],
  });
  if (install.status !== 0) fail('The packages could not be installed; npm says why above.');
  writeFileSync(stamp, wanted);
}

if (isNodeNewEnough()) {
  process.once('disconnect', () => process.kill(process.pid, 'SIGTERM'));
  process.channel?.unref();
  installPackages();
  const [script] = process.argv.splice(2, 1);
  await import(pathToFileURL(join(SCRIPTS, `${script}.ts`)).href);
} else {
  installNode();
  relaunchOnToolchain();
}
