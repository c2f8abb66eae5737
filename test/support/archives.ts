import { copyFileSync, cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { variablesFor } from '../../cli/host/relay.ts';
import { startRuntime } from '../../cli/host/runtime.ts';
import { loadOrCreateKeys, storeDirOf } from '../../cli/host/state.ts';
import { WORKER_DIST } from '../../cli/paths.ts';
import { runProgram, scratchFolder } from './processes.ts';

export const PASSPHRASE = 'five quite random short words';

export const withPassphrase = (args, env) => runProgram('sprout', [...args, '--json'], { input: PASSPHRASE, env });

export async function succeeding(args, env) {
  const { code, stdout, stderr } = await withPassphrase(args, { TMPDIR: scratchFolder(), ...env });
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout);
}

export async function exported({ stateDir }) {
  const path = join(scratchFolder(), 'workspace.age');
  return succeeding(['export', path, '--state', stateDir]);
}

export async function running(options) {
  const runtime = await startRuntime({ port: 0, bundle: WORKER_DIST, ...options });
  let stopped;
  const stop = () => (stopped ??= runtime.stop());
  onTestFinished(stop);
  return { url: runtime.url, stop };
}

/** Unlike `sprout serve`, it issues no token for the owner, which would show in two lists. */
export function opened(stateDir, env) {
  const variables = { ...variablesFor(loadOrCreateKeys(stateDir)), SPROUT_RATE_LIMITS: 'off', ...env };
  return running({ storeDir: storeDirOf(stateDir), variables });
}

export async function imported(path, env) {
  const stateDir = join(scratchFolder(), 'state');
  await succeeding(['import', path, '--state', stateDir], env);
  return stateDir;
}

/** The Worker as the plain deployment has it. */
export function bundleWithoutBucket() {
  const bundle = scratchFolder();
  cpSync(WORKER_DIST, bundle, { recursive: true });
  copyFileSync(join(bundle, 'index.js'), join(bundle, 'relay.js'));
  writeFileSync(
    join(bundle, 'index.js'),
    `import relay from './relay.js';
    export * from './relay.js';
    let bare;
    export default { ...relay, fetch: (request, env, ctx) => relay.fetch(request, (bare ??= { ...env, FILES: undefined }), ctx) };`,
  );
  return bundle;
}
