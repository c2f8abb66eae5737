import { existsSync, mkdirSync } from 'node:fs';
import { nsecEncode } from 'nostr-tools/nip19';
import { SproutClient } from '../../client/client.ts';
import { SCOPES } from '../../protocol/identity.ts';
import type { KeyPair } from '../../protocol/keys.ts';
import { orThrow } from '../or-throw.ts';
import { type OwnerFile, ownerPath, readOwnerFile } from '../owner-file.ts';
import { WORKER_DIST } from '../paths.ts';
import { writePrivateJson } from '../private-file.ts';
import { signInLink } from '../sign-in-link.ts';
import { type Runtime, type RuntimeOptions, startRuntime } from './runtime.ts';
import { secretsFor } from './secrets.ts';
import { loadOrCreateKeys, storeDirOf, type WorkspaceKeys } from './state.ts';

export interface LocalRelay extends Runtime {
  owner: OwnerFile;
}

export function variablesFor(keys: WorkspaceKeys): Record<string, string> {
  const given = Object.entries(process.env).filter(([name]) => name.startsWith('SPROUT_'));
  return {
    SPROUT_HOSTS: 'localhost,127.0.0.1,[::1]',
    ...Object.fromEntries(given),
    ...secretsFor(keys),
  };
}

/** On a port of its own, so that the real one is not ready before the owner's file is there. */
async function issueOwnerToken(options: RuntimeOptions, key: KeyPair): Promise<string> {
  const runtime = await startRuntime({ ...options, port: 0 });
  try {
    const client = new SproutClient({ url: runtime.url, credential: { key } });
    return orThrow(await client.call('create_token', { private_key: nsecEncode(key.secret), scopes: [...SCOPES] }))
      .token;
  } finally {
    await runtime.stop();
  }
}

/** What the relay at `url` says of itself: its key, or why it is locked. */
async function askRelay(url: string): Promise<{ self?: string; error?: string }> {
  const response = await fetch(`${url}/info`, { signal: AbortSignal.timeout(2000) });
  return (await response.json()) as { self?: string; error?: string };
}

function saveOwner(stateDir: string, url: string, key: KeyPair, token: string): OwnerFile {
  const nsec = nsecEncode(key.secret);
  const owner = { url, pubkey: key.pubkey, nsec, token, sign_in_url: signInLink(url, key) };
  writePrivateJson(ownerPath(stateDir), owner);
  return owner;
}

/** Starts the relay on a state folder, making its keys and its owner if they are not there. Port 0 takes a free one. */
export async function startLocalRelay(
  port: number,
  stateDir: string,
  bundle: string = WORKER_DIST,
): Promise<LocalRelay> {
  const keys = loadOrCreateKeys(stateDir);
  const options = { port, storeDir: storeDirOf(stateDir), variables: variablesFor(keys), bundle };
  const saved = orThrow(readOwnerFile(stateDir));
  const running = saved && (await askRelay(saved.url).catch(() => undefined));
  if (running?.self === keys.relay.pubkey) throw new Error(`This workspace is already running at ${saved?.url}.`);
  const isNew = !saved || !existsSync(options.storeDir);
  // The state folder may be one that others can read.
  mkdirSync(options.storeDir, { recursive: true, mode: 0o700 });
  const token = isNew ? await issueOwnerToken(options, keys.owner) : saved.token;
  if (port !== 0) saveOwner(stateDir, `http://127.0.0.1:${port}`, keys.owner, token);
  const runtime = await startRuntime(options);
  const { error } = await askRelay(runtime.url).catch(() => ({ error: undefined }));
  if (error) {
    await runtime.stop();
    throw new Error(error);
  }
  return { ...runtime, owner: saveOwner(stateDir, runtime.url, keys.owner, token) };
}
