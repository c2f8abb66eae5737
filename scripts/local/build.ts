import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { DIST, ROOT, WORKER_DIST, WRANGLER_ENVIRONMENT, WRANGLER_OFFLINE } from './paths.ts';

const SOURCE_FOLDERS =
  'protocol core operations agent platform durable-objects mcp workers migrations client harness cli web examples scripts';
const SOURCE_FILES = ['wrangler.toml', 'vite.config.ts', 'package-lock.json'];
const STAMP = join(DIST, '.built-from');
const OUTPUTS = [
  join(DIST, 'web/index.html'),
  join(WORKER_DIST, 'index.js'),
  ...['sprout', 'sprout-acp', 'sprout-agent'].map((name) => join(DIST, `${name}.js`)),
];

function sourceHash(): string {
  const inFolders = SOURCE_FOLDERS.split(' ')
    .flatMap((folder) => readdirSync(join(ROOT, folder), { recursive: true, withFileTypes: true }))
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));
  const hash = createHash('sha256');
  for (const path of [...inFolders.sort(), ...SOURCE_FILES.map((file) => join(ROOT, file))])
    hash.update(readFileSync(path));
  return hash.digest('hex');
}

/** The bundle that a deployment would upload. */
async function buildWorker(): Promise<void> {
  rmSync(WORKER_DIST, { recursive: true, force: true });
  const wrangler = join(ROOT, 'node_modules/wrangler/bin/wrangler.js');
  const args = [wrangler, 'deploy', '--dry-run', '--env', WRANGLER_ENVIRONMENT, '--outdir', WORKER_DIST];
  await promisify(execFile)(process.execPath, args, { cwd: ROOT, env: { ...process.env, ...WRANGLER_OFFLINE } });
}

async function buildWebClient(): Promise<void> {
  const { build } = await import('vite');
  await build({ configFile: join(ROOT, 'vite.config.ts') });
}

export async function buildIfStale(): Promise<void> {
  const wanted = sourceHash();
  if ([STAMP, ...OUTPUTS].every(existsSync) && readFileSync(STAMP, 'utf8') === wanted) return;
  console.error('Building');
  rmSync(STAMP, { force: true });
  const { buildPrograms } = await import('../build/programs.ts');
  await Promise.all([buildWebClient().then(buildWorker), buildPrograms()]);
  writeFileSync(STAMP, wanted);
}
