export { DIST, ROOT, WORKER_DIST } from '../../cli/paths.ts';

/** The environment of `wrangler.toml` that has every binding. */
export const WRANGLER_ENVIRONMENT = 'files';

/** Keeps wrangler off the network. */
export const WRANGLER_OFFLINE = {
  WRANGLER_SEND_METRICS: 'false',
  WRANGLER_SEND_ERROR_REPORTS: 'false',
  WRANGLER_HIDE_BANNER: 'true',
  CLOUDFLARE_CF_FETCH_ENABLED: 'false',
};
