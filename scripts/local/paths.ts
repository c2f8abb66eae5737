import { dirname, join } from 'node:path';

export const ROOT = dirname(dirname(import.meta.dirname));
export const DIST = join(ROOT, 'dist');
export const WORKER_DIST = join(DIST, 'worker');
export const WRANGLER_CONFIG = join(ROOT, 'wrangler.toml');

/** The environment of `wrangler.toml` that has every binding. */
export const WRANGLER_ENVIRONMENT = 'files';

/** Keeps wrangler off the network. */
export const WRANGLER_OFFLINE = {
  WRANGLER_SEND_METRICS: 'false',
  WRANGLER_SEND_ERROR_REPORTS: 'false',
  WRANGLER_HIDE_BANNER: 'true',
  CLOUDFLARE_CF_FETCH_ENABLED: 'false',
};
