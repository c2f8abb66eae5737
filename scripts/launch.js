// Runs one of the scripts beside it, after installing the packages.
// It is plain JavaScript that imports only from Node, so that it can also tell an old Node's user what is wrong.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

const INSTALLING = 'INSTALLING_SPROUT_EDGE';

/** @param {string} path */
const inCheckout = (path) => new URL(`../${path}`, import.meta.url);

/** @param {string} path */
const readJson = (path) => JSON.parse(readFileSync(inCheckout(path), 'utf8'));

/** @param {string} message @returns {never} */
function fail(message) {
  console.error(message);
  process.exit(1);
}

function checkNode() {
  const { engines } = readJson('package.json');
  const needed = Number(engines.node.replace('>=', ''));
  const found = process.versions.node;
  if (Number.parseInt(found, 10) < needed) fail(`Node ${found} is too old: install Node ${needed} or newer.`);
}

/** npm keeps a record of what it has installed, in the lockfile's form. */
function hasLockedPackages() {
  const record = 'node_modules/.package-lock.json';
  if (!existsSync(inCheckout(record))) return false;
  const installed = readJson(record).packages;
  return Object.entries(readJson('package-lock.json').packages).every(
    ([path, { version, optional }]) => path === '' || optional || installed[path]?.version === version,
  );
}

function installPackages() {
  // `npm ci` ends with the package's "prepare" script, which comes back here.
  if (process.env[INSTALLING] || hasLockedPackages()) return;
  console.error('Installing packages');
  // These flags undo what `npm install -g` and `npm pack --dry-run` pass down.
  const install = spawnSync('npm ci --no-global --no-dry-run --include=dev --no-audit --no-fund --loglevel=error', {
    cwd: inCheckout(''),
    env: { ...process.env, [INSTALLING]: '1' },
    shell: true,
    stdio: ['ignore', 2, 2],
  });
  if (install.status !== 0) fail('The packages could not be installed; npm says why above.');
}

checkNode();
installPackages();
const [script] = process.argv.splice(2, 1);
await import(inCheckout(`scripts/${script}.ts`).href);
