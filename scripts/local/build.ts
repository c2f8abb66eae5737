import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, globSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { DIST, ROOT, WORKER_DIST, WRANGLER_ENVIRONMENT, WRANGLER_OFFLINE } from './paths.ts';

const PROGRAMS = {
  sprout: 'cli/sprout.ts',
  'sprout-acp': 'cli/sprout-acp.ts',
  'sprout-agent': 'cli/sprout-agent.ts',
  'sprout-reaper': 'cli/sprout-reaper.ts',
  'scripted-agent': 'examples/scripted-agent.ts',
};

const SOURCE_FOLDERS =
  'protocol core operations agent platform durable-objects mcp workers migrations client harness cli web examples';
const SOURCE_FILES = ['wrangler.toml', 'vite.config.ts', 'package-lock.json', 'scripts/local/build.ts'];
const STAMP = join(DIST, '.built-from');
const OUTPUTS = [
  join(DIST, 'web/index.html'),
  join(WORKER_DIST, 'index.js'),
  ...Object.keys(PROGRAMS).map((name) => join(DIST, `${name}.js`)),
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

/** The programs share chunks, so that each loads only what it uses. */
async function buildPrograms(): Promise<void> {
  const { build } = await import('esbuild');
  for (const old of globSync('*.js', { cwd: DIST })) rmSync(join(DIST, old));
  await build({
    absWorkingDir: ROOT,
    entryPoints: PROGRAMS,
    outdir: DIST,
    bundle: true,
    splitting: true,
    // It is native code.
    external: ['sharp'],
    platform: 'node',
    format: 'esm',
    target: 'node26',
    // Bundled CommonJS packages still require Node's own modules.
    banner: {
      js: "import { createRequire as __requireFrom } from 'node:module'; const require = __requireFrom(import.meta.url);",
    },
  });
}

export async function buildIfStale(): Promise<void> {
  const wanted = sourceHash();
  if ([STAMP, ...OUTPUTS].every(existsSync) && readFileSync(STAMP, 'utf8') === wanted) return;
  console.error('Building');
  rmSync(STAMP, { force: true });
  await Promise.all([buildWebClient().then(buildWorker), buildPrograms()]);
  writeFileSync(STAMP, wanted);
}
