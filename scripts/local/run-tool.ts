import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { ROOT, WRANGLER_OFFLINE } from './paths.ts';

/** Runs a program of one of the packages, and exits if it fails. */
export function runTool(name: string, ...args: string[]): void {
  console.log(`> ${[name, ...args].join(' ')}`);
  const env = { ...process.env, ...WRANGLER_OFFLINE };
  const { status } = spawnSync(join(ROOT, 'node_modules/.bin', name), args, { cwd: ROOT, env, stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
}
