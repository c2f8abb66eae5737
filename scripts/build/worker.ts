import { rmSync, writeFileSync } from 'node:fs';
import { relative } from 'node:path';
import { unstable_getMiniflareWorkerOptions, unstable_readConfig } from 'wrangler';
import { ROOT, WORKER_DIST, WORKER_OPTIONS, WRANGLER_CONFIG } from '../../cli/paths.ts';
import { WRANGLER_ENVIRONMENT } from '../local/paths.ts';
import { runToolQuietly } from '../local/run-tool.ts';

/** So that running the relay takes only Miniflare. */
function writeWorkerOptions(): void {
  const config = unstable_readConfig({ config: WRANGLER_CONFIG, env: WRANGLER_ENVIRONMENT });
  const { workerOptions } = unstable_getMiniflareWorkerOptions(config, WRANGLER_ENVIRONMENT);
  // `bindings` would hold what is in .dev.vars, and this file goes into the package.
  const { modulesRules: _rules, bindings: _bindings, rootPath: _root, ...rest } = workerOptions;
  const assets = rest.assets as { directory: string };
  const directory = relative(ROOT, assets.directory);
  const options = { ...rest, name: config.name, bindings: config.vars, assets: { ...assets, directory } };
  writeFileSync(WORKER_OPTIONS, JSON.stringify(options));
}

/** The bundle that a deployment would upload. */
export async function buildWorker(): Promise<void> {
  rmSync(WORKER_DIST, { recursive: true, force: true });
  await runToolQuietly('wrangler', 'deploy', '--dry-run', '--env', WRANGLER_ENVIRONMENT, '--outdir', WORKER_DIST);
  writeWorkerOptions();
}
