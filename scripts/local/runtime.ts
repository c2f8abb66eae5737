import { readdirSync } from 'node:fs';
import { extname, join } from 'node:path';
import { Cron } from 'croner';
import { convertV4MiniflareOptions, Miniflare } from 'miniflare';
import { unstable_getMiniflareWorkerOptions, unstable_readConfig } from 'wrangler';
import { WORKER_DIST, WRANGLER_CONFIG, WRANGLER_ENVIRONMENT } from './paths.ts';

export interface RuntimeOptions {
  port: number;
  storeDir: string;
  variables: Record<string, string>;
}

export interface Runtime {
  url: string;
  stop(): Promise<void>;
}

function bundleModules(): { type: 'ESModule' | 'Text'; path: string }[] {
  const migrations = readdirSync(WORKER_DIST).filter((file) => extname(file) === '.sql');
  return [
    { type: 'ESModule', path: join(WORKER_DIST, 'index.js') },
    ...migrations.map((file) => ({ type: 'Text' as const, path: join(WORKER_DIST, file) })),
  ];
}

/** Runs the built Worker on workerd, with the bindings and triggers of `wrangler.toml`. */
export async function startRuntime({ port, storeDir, variables }: RuntimeOptions): Promise<Runtime> {
  const config = unstable_readConfig({ config: WRANGLER_CONFIG, env: WRANGLER_ENVIRONMENT });
  const { modulesRules: _rules, ...worker } = unstable_getMiniflareWorkerOptions(
    config,
    WRANGLER_ENVIRONMENT,
  ).workerOptions;
  const bindings = { ...(worker.bindings as object), ...variables };
  const miniflare = new Miniflare(
    convertV4MiniflareOptions({
      host: '127.0.0.1',
      port,
      cf: false,
      resourcePersistencePath: storeDir,
      workers: [{ ...worker, name: config.name, bindings, modules: bundleModules(), modulesRoot: WORKER_DIST }],
    }),
  );
  const { origin } = await miniflare.ready.catch(async (error: unknown) => {
    await miniflare.dispose().catch(() => {});
    throw error;
  });
  // Miniflare does not fire cron triggers by itself.
  const fire = async (cron: string): Promise<void> => void (await (await miniflare.getWorker()).scheduled({ cron }));
  const report = (error: unknown): void => console.error(`The cron sweep failed: ${error}`);
  const schedules = (config.triggers.crons ?? []).map(
    (cron: string) => new Cron(cron, { timezone: 'UTC', protect: true, catch: report }, () => fire(cron)),
  );
  return {
    url: origin,
    stop() {
      for (const schedule of schedules) schedule.stop();
      return miniflare.dispose();
    },
  };
}
