import { homedir } from 'node:os';
import { basename, dirname, join } from 'node:path';

/** The checkout, or the installed package. The bundle, like this file, is one folder below it. */
export const ROOT = dirname(import.meta.dirname);
export const DIST = join(ROOT, 'dist');
export const WORKER_DIST = join(DIST, 'worker');
/** The bindings and triggers of `wrangler.toml`, as Miniflare takes them. */
export const WORKER_OPTIONS = join(DIST, 'worker-options.json');
export const WRANGLER_CONFIG = join(ROOT, 'wrangler.toml');

/** Holds the user's credentials. */
export const configDir = (): string => join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'sprout');

/** An update replaces an installed package's folder, so no workspace may live there. */
export function defaultStateDir(): string {
  if (basename(dirname(ROOT)) !== 'node_modules') return join(ROOT, '.sprout');
  return join(process.env.XDG_DATA_HOME || join(homedir(), '.local', 'share'), 'sprout');
}
