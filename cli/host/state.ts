import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { nsecEncode } from 'nostr-tools/nip19';
import { z } from 'zod';
import { newerFormat } from '../../protocol/formats.ts';
import { type KeyPair, newKeyPair, parseSecretKey } from '../../protocol/keys.ts';
import { orThrow } from '../or-throw.ts';
import { readPrivateJson, writePrivateJson } from '../private-file.ts';

export interface WorkspaceKeys {
  relay: KeyPair;
  owner: KeyPair;
}

const STATE_FORMAT = 1;

export const storeDirOf = (stateDir: string): string => join(stateDir, 'store');

const keysPath = (stateDir: string): string => join(stateDir, 'keys.json');

const standingPath = (stateDir: string): string => join(stateDir, 'state.json');

/** `importing` is the id of an archive that is not all there yet. */
const standingSchema = z.object({ format: z.int().positive(), importing: z.string().optional() });

const keyField = z.string().transform(parseSecretKey).pipe(z.custom<KeyPair>(Boolean, 'expected a secret key'));

export const keysSchema = z.object({ relay: keyField, owner: keyField });

export function writeKeys(path: string, keys: Partial<WorkspaceKeys>): void {
  const encoded = Object.entries(keys).map(([name, key]) => [name, nsecEncode(key.secret)]);
  writePrivateJson(path, Object.fromEntries(encoded));
}

function readStanding(stateDir: string): z.infer<typeof standingSchema> | undefined {
  const standing = orThrow(readPrivateJson(standingPath(stateDir), standingSchema, 'Restore it'));
  if (standing && standing.format > STATE_FORMAT) orThrow(newerFormat(stateDir, standing.format, STATE_FORMAT));
  return standing;
}

export function checkUnusedState(stateDir: string): void {
  if ([keysPath(stateDir), storeDirOf(stateDir)].some(existsSync))
    throw new Error(`${stateDir} holds a workspace already. Name another folder.`);
}

/** Makes the state folder of a new workspace with these keys. It never replaces one. */
export function createState(stateDir: string, keys: WorkspaceKeys, importing?: string): void {
  checkUnusedState(stateDir);
  writePrivateJson(standingPath(stateDir), { format: STATE_FORMAT, importing });
  writeKeys(keysPath(stateDir), keys);
}

export const importPendingIn = (stateDir: string): string | undefined =>
  existsSync(keysPath(stateDir)) ? readStanding(stateDir)?.importing : undefined;

export function finishImport(stateDir: string): void {
  writePrivateJson(standingPath(stateDir), { format: STATE_FORMAT });
}

/** The keys are saved before anything is stored under them. */
export function loadOrCreateKeys(stateDir: string): WorkspaceKeys {
  if (readStanding(stateDir)?.importing)
    throw new Error(`The import into ${stateDir} is unfinished. Run "sprout import" again, with the same archive.`);
  const saved = orThrow(readPrivateJson(keysPath(stateDir), keysSchema, 'Restore it'));
  if (saved) return saved;
  if (existsSync(storeDirOf(stateDir)))
    throw new Error(`${keysPath(stateDir)} is missing, and the stored workspace needs it. Restore it.`);
  const keys = { relay: newKeyPair(), owner: newKeyPair() };
  createState(stateDir, keys);
  return keys;
}
