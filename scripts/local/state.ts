import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { nsecEncode } from 'nostr-tools/nip19';
import { type KeyPair, newKeyPair, parseSecretKey } from '../../protocol/keys.ts';

export interface LocalKeys {
  relay: KeyPair;
  owner: KeyPair;
}

export const storeDirOf = (stateDir: string): string => join(stateDir, 'store');

/** Written beside its place and renamed, so that no reader sees half a file. */
export function writePrivateJson(path: string, value: object): void {
  writeFileSync(`${path}.new`, `${JSON.stringify(value, null, 2)}\n`, { mode: 0o600, flush: true });
  renameSync(`${path}.new`, path);
}

/** The keys are saved before anything is stored under them. */
export function loadOrCreateKeys(stateDir: string): LocalKeys {
  const path = join(stateDir, 'keys.json');
  if (!existsSync(path)) {
    if (existsSync(storeDirOf(stateDir)))
      throw new Error(`${path} is missing, and the stored workspace needs it. Restore it.`);
    mkdirSync(stateDir, { recursive: true, mode: 0o700 });
    writePrivateJson(path, { relay: nsecEncode(newKeyPair().secret), owner: nsecEncode(newKeyPair().secret) });
  }
  const [relay, owner] = ['relay', 'owner'].map((name) => parseSecretKey(savedKeys(path)[name] ?? ''));
  if (!relay || !owner) throw new Error(`${path} does not hold the two keys "relay" and "owner". Restore it.`);
  return { relay, owner };
}

function savedKeys(path: string): Record<string, string> {
  try {
    return JSON.parse(new TextDecoder().decode(readFileSync(path)));
  } catch {
    // The parser's own message would quote the secrets.
    throw new Error(`${path} cannot be read as JSON. Restore it.`);
  }
}
