import { refusalFromResponse, unreachable } from '../../client/relay.ts';
import { untilDecided } from '../../protocol/patience.ts';
import { isRefusal, type Refusal, refuse } from '../../protocol/refusal.ts';
import { IMPORT_SECRET, SECRET_OF, secretsFor } from '../host/secrets.ts';
import { createState, finishImport, importPendingIn, storeDirOf } from '../host/state.ts';
import { putSecrets, secretNames, type WranglerEnvironment } from '../host/wrangler.ts';
import { WORKER_DIST } from '../paths.ts';
import { Refused, unlessRefused } from './failure.ts';
import { importInto, type Source } from './import.ts';

const SECRETS_ARRIVE_MS = 120_000;

export async function importIntoFolder(stateDir: string, source: Source): Promise<void> {
  const { id, keys } = source.header;
  if (importPendingIn(stateDir) !== id) createState(stateDir, keys, id);
  // Loaded here, since an import into a deployment needs no Miniflare.
  const [{ startRuntime }, { variablesFor }] = await Promise.all([
    import('../host/runtime.ts'),
    import('../host/relay.ts'),
  ]);
  const variables = { ...variablesFor(keys), [IMPORT_SECRET]: id };
  const runtime = await startRuntime({ port: 0, storeDir: storeDirOf(stateDir), variables, bundle: WORKER_DIST });
  try {
    // An earlier attempt may have been cut off between the relay's last step and the folder's.
    if (await lockOf(runtime.url)) await importInto(runtime.url, source);
  } finally {
    await runtime.stop();
  }
  finishImport(stateDir);
}

/** Why the relay serves nobody, if it does not. */
async function lockOf(url: string): Promise<Refusal | undefined> {
  try {
    const response = await fetch(`${url}/info`, { redirect: 'manual' });
    const body = await response.text();
    return response.ok ? undefined : refusalFromResponse({ url }, response.status, body);
  } catch (error) {
    return unreachable({ url }, error);
  }
}

export async function checkLocked(url: string): Promise<void> {
  const lock = await lockOf(url);
  if (lock?.refused === 'locked') return;
  throw new Refused(lock ?? refuse('conflict', `${url} holds a workspace already`, 'Import into a new deployment'));
}

/** A secret takes a moment to reach the Worker, which until then names the one that it lacks. */
async function awaitSecrets(url: string): Promise<void> {
  const message = `the secrets were set, but ${url} has not got them`;
  const missing = refuse('unavailable', message, 'Check that it is the Worker of wrangler.toml, and import again');
  const outcome = await untilDecided(async () => {
    const lock = await lockOf(url);
    return isRefusal(lock) && (lock.refused !== 'locked' || lock.message.includes(SECRET_OF.owner)) ? missing : true;
  }, AbortSignal.timeout(SECRETS_ARRIVE_MS));
  unlessRefused(outcome);
}

/** It never replaces a secret: a workspace may be sealed under it. */
export async function importIntoDeployment(
  url: string,
  environment: WranglerEnvironment,
  source: Source,
): Promise<void> {
  const { id, keys } = source.header;
  const present = secretNames(environment);
  if (!present.includes(IMPORT_SECRET)) {
    const taken = Object.values(SECRET_OF).filter((name) => present.includes(name));
    if (taken.length > 0) {
      const message = `the Worker has ${taken.join(' and ')} already, and may hold a workspace`;
      throw new Refused(refuse('conflict', message, 'Import into one that plain "wrangler deploy" has just made'));
    }
    putSecrets(environment, { ...secretsFor(keys), [IMPORT_SECRET]: id });
  }
  await awaitSecrets(url);
  await importInto(url, source);
}
