import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { nsecEncode } from 'nostr-tools/nip19';
import { z } from 'zod';
import { type KeyPair, newKeyPair, parseSecretKey } from '../../protocol/keys.ts';
import { orThrow } from '../or-throw.ts';
import { readPrivateJson, writePrivateJson } from '../private-file.ts';

export interface WorkspaceKeys {
  relay: KeyPair;
  owner: KeyPair;
}

export const storeDirOf = (stateDir: string): string => join(stateDir, 'store');

const keysPath = (stateDir: string): string => join(stateDir, 'keys.json');

const keyField = z.string().transform(parseSecretKey).pipe(z.custom<KeyPair>(Boolean, 'expected a secret key'));

export const keysSchema = z.object({ relay: keyField, owner: keyField });

export function writeKeys(path: string, keys: Partial<WorkspaceKeys>): void {
  const encoded = Object.entries(keys).map(([name, key]) => [name, nsecEncode(key.secret)]);
  writePrivateJson(path, Object.fromEntries(encoded));
}

/** Makes the state folder of a new workspace with these keys. It never replaces one. */
export function createState(stateDir: string, keys: WorkspaceKeys): void {
  if ([keysPath(stateDir), storeDirOf(stateDir)].some(existsSync))
    throw new Error(`${stateDir} holds a workspace already. Name another folder.`);
  writeKeys(keysPath(stateDir), keys);
}

/** The keys are saved before anything is stored under them. */
export function loadOrCreateKeys(stateDir: string): WorkspaceKeys {
  const saved = orThrow(readPrivateJson(keysPath(stateDir), keysSchema, 'Restore it'));
  if (saved) return saved;
  if (existsSync(storeDirOf(stateDir)))
    throw new Error(`${keysPath(stateDir)} is missing, and the stored workspace needs it. Restore it.`);
  const keys = { relay: newKeyPair(), owner: newKeyPair() };
  createState(stateDir, keys);
  return keys;
}
