// Runs one of the scripts beside it, after installing the packages.
// It is plain JavaScript that imports only from Node, so that it can also tell an old Node's user what is wrong.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';

/** @param {string} path */
const inCheckout = (path) => new URL(`../${path}`, import.meta.url);

/** @param {string} message @returns {never} */
function fail(message) {
  console.error(message);
  process.exit(1);
}

function checkNode() {
  const { engines } = JSON.parse(readFileSync(inCheckout('package.json'), 'utf8'));
  const needed = Number(engines.node.replace('>=', ''));
  const found = process.versions.node;
  if (Number.parseInt(found, 10) < needed) fail(`Node ${found} is too old: install Node ${needed} or newer.`);
}

function installPackages() {
  const stamp = inCheckout('node_modules/.installed-from');
  const wanted = createHash('sha256')
    .update(readFileSync(inCheckout('package-lock.json')))
    .digest('hex');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === wanted) return;
  console.error('Installing packages');
  const install = spawnSync('npm ci --include=dev --no-audit --no-fund --loglevel=error', {
    cwd: inCheckout(''),
    shell: true,
    stdio: ['ignore', 2, 2],
  });
  if (install.status !== 0) fail('The packages could not be installed; npm says why above.');
  writeFileSync(stamp, wanted);
}

checkNode();
installPackages();
const [script] = process.argv.splice(2, 1);
await import(inCheckout(`scripts/${script}.ts`).href);
