import { type SpawnSyncOptions, spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, WRANGLER_CONFIG } from '../paths.ts';

/** An environment of `wrangler.toml`. The empty name is the plain deployment. */
export type WranglerEnvironment = string;

const WRANGLER = join(ROOT, 'node_modules/wrangler/bin/wrangler.js');

/** Runs wrangler on the checkout's configuration, and gives its standard output if `stdio` pipes that. */
export function runWrangler(environment: WranglerEnvironment, args: string[], options: SpawnSyncOptions): string {
  if (![WRANGLER, WRANGLER_CONFIG].every(existsSync))
    throw new Error('This needs wrangler. Run it in a checkout of Sprout Edge, after "npm ci".');
  const { status, stdout } = spawnSync(process.execPath, [WRANGLER, ...args, `--env=${environment}`], {
    cwd: ROOT,
    ...options,
  });
  if (status !== 0) throw new Error(`"wrangler ${args.slice(0, 2).join(' ')}" failed, and says why above.`);
  return String(stdout ?? '');
}

/** Cloudflare gives out a secret's name, but never its value. */
export function secretNames(environment: WranglerEnvironment): string[] {
  const printed = runWrangler(environment, ['secret', 'list', '--format', 'json'], {
    stdio: ['ignore', 'pipe', 'inherit'],
    env: { ...process.env, WRANGLER_LOG: 'log' },
  });
  // Notices, such as of a proxy, can come before the list.
  const list = /^\[(\]|$.*)/ms.exec(printed)?.[0];
  if (!list) throw new Error('"wrangler secret list" printed no list, so no secret was changed.');
  return (JSON.parse(list) as { name: string }[]).map(({ name }) => name);
}

/** Sets them in one request, replacing any of the same names. They go by a pipe, and so touch no disk or process list. */
export function putSecrets(environment: WranglerEnvironment, secrets: Record<string, string>): void {
  runWrangler(environment, ['secret', 'bulk'], {
    input: JSON.stringify(secrets),
    // Standard output is for a command's own result.
    stdio: ['pipe', process.stderr, 'inherit'],
  });
}
