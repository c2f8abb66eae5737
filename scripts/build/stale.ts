import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DIST, ROOT } from '../local/paths.ts';

const SOURCE_FOLDERS =
  'protocol core operations agent platform durable-objects mcp workers migrations client harness cli web examples scripts/build';
const SOURCE_FILES = ['wrangler.toml', 'vite.config.ts', 'tsconfig.client.json', 'package-lock.json'];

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

/** Builds a part unless its outputs, in `dist`, are there and were made from today's sources. */
export async function ifStale(part: string, outputs: string[], build: () => Promise<unknown>): Promise<void> {
  const [stamp, wanted] = [join(DIST, `.${part}-built-from`), sourceHash()];
  const isWhole = [stamp, ...outputs.map((output) => join(DIST, output))].every(existsSync);
  if (isWhole && readFileSync(stamp, 'utf8') === wanted) return;
  console.error(`Building the ${part}`);
  rmSync(stamp, { force: true });
  await build();
  writeFileSync(stamp, wanted);
}
