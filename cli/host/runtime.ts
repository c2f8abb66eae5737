import { lookup } from 'node:dns/promises';
import { readdirSync, readFileSync } from 'node:fs';
import { extname, join } from 'node:path';
import { getCACertificates } from 'node:tls';
import { Cron } from 'croner';
import { convertV4MiniflareOptions, Miniflare } from 'miniflare';
import { hostsIn } from '../../protocol/hosts.ts';
import { ROOT, WORKER_OPTIONS } from '../paths.ts';

export interface RuntimeOptions {
  port: number;
  storeDir: string;
  variables: Record<string, string>;
  /** A folder with the Worker's `index.js` and the modules that it imports. */
  bundle: string;
}

export interface Runtime {
  url: string;
  stop(): Promise<void>;
}

const OUTBOUND = 'outbound';
const FORWARDER = 'forwarder';

const tlsOptions = { trustBrowserCas: true, trustedCertificates: getCACertificates('extra') };

type ModuleType = 'ESModule' | 'Text' | 'CompiledWasm';

const MODULE_TYPES: Record<string, ModuleType> = { '.js': 'ESModule', '.sql': 'Text', '.wasm': 'CompiledWasm' };

/** The entry comes first. */
function modulesIn(bundle: string): { type: ModuleType; path: string }[] {
  return ['index.js', ...readdirSync(bundle).filter((file) => file !== 'index.js')].flatMap((file) => {
    const type = MODULE_TYPES[extname(file)];
    return type ? { type, path: join(bundle, file) } : [];
  });
}

/** The Worker can tell a private address only where it is written out. workerd also refuses a name that resolves to one. */
async function outboundWorker(privateHosts: string | undefined) {
  const names = hostsIn(privateHosts).flatMap(
    (host) => URL.parse(`http://${host}`)?.hostname.replace(/^\[|\]$/g, '') ?? [],
  );
  const found = await Promise.all(names.map((name) => lookup(name, { all: true }).catch(() => [])));
  const listed = found.flat().map(({ address, family }) => `${address}/${family === 4 ? 32 : 128}`);
  return {
    name: OUTBOUND,
    compatibilityDate: '2026-12-01',
    modules: true,
    // Miniflare lets any client reach a worker's default export, by a header. That must not be a proxy.
    script: `export default { fetch: () => new Response(null, { status: 404 }) };
      export const ${FORWARDER} = { fetch: (request, env) => env.NETWORK.fetch(request, { redirect: 'manual' }) };`,
    serviceBindings: { NETWORK: { network: { allow: ['public', ...listed], tlsOptions } } },
  };
}

/** Runs the built Worker on workerd, with the bindings and triggers of `wrangler.toml`. */
export async function startRuntime({ port, storeDir, variables, bundle }: RuntimeOptions): Promise<Runtime> {
  const worker = JSON.parse(readFileSync(WORKER_OPTIONS, 'utf8'));
  const bindings = { ...worker.bindings, ...variables };
  const miniflare = new Miniflare(
    convertV4MiniflareOptions({
      host: '127.0.0.1',
      port,
      cf: false,
      resourcePersistencePath: storeDir,
      workers: [
        {
          ...worker,
          assets: { ...worker.assets, directory: join(ROOT, worker.assets.directory) },
          bindings,
          outboundService: { name: OUTBOUND, entrypoint: FORWARDER },
          serviceBindings: {
            PRIVATE_NETWORK: { network: { allow: ['public', 'private'], tlsOptions } },
          },
          modules: modulesIn(bundle),
          modulesRoot: bundle,
        },
        await outboundWorker(variables.SPROUT_PRIVATE_HOSTS),
      ],
    }),
  );
  const { origin } = await miniflare.ready.catch(async (error: unknown) => {
    await miniflare.dispose().catch(() => {});
    throw error;
  });
  // Miniflare does not fire cron triggers by itself.
  const fire = async (cron: string): Promise<void> => void (await (await miniflare.getWorker()).scheduled({ cron }));
  const report = (error: unknown): void => console.error(`The cron sweep failed: ${error}`);
  const schedules = (worker.cronTriggers as string[]).map(
    (cron) => new Cron(cron, { timezone: 'UTC', protect: true, catch: report }, () => fire(cron)),
  );
  return {
    url: origin,
    stop() {
      for (const schedule of schedules) schedule.stop();
      return miniflare.dispose();
    },
  };
}
