import { execFile, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ROOT, WRANGLER_OFFLINE } from './paths.ts';

const pathOf = (name: string): string => join(ROOT, 'node_modules/.bin', name);
const surroundings = { cwd: ROOT, env: { ...process.env, ...WRANGLER_OFFLINE } };

/** Runs a program of one of the packages, and exits if it fails. */
export function runTool(name: string, ...args: string[]): void {
  console.log(`> ${[name, ...args].join(' ')}`);
  const { status } = spawnSync(pathOf(name), args, { ...surroundings, stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
}

/** What it prints shows only in the error, if it fails. */
export async function runToolQuietly(name: string, ...args: string[]): Promise<void> {
  await promisify(execFile)(pathOf(name), args, surroundings);
}
