import { join } from 'node:path';
import { SECRET_OF, secretsFor } from '../../cli/host/secrets.ts';
import { keysSchema, type WorkspaceKeys, writeKeys } from '../../cli/host/state.ts';
import { putSecrets, secretNames, type WranglerEnvironment } from '../../cli/host/wrangler.ts';
import { orThrow } from '../../cli/or-throw.ts';
import { configDir } from '../../cli/paths.ts';
import { readPrivateJson } from '../../cli/private-file.ts';
import { type KeyPair, newKeyPair } from '../../protocol/keys.ts';
import type { Deployment } from './upload.ts';

export const keysPathOf = ({ host }: Deployment): string => join(configDir(), 'deployments', `${host}.json`);

/** Sets those of the two secrets that the Worker lacks, and no other. Gives the owner's key if this machine made it. */
export function installMissingKeys(
  environment: WranglerEnvironment,
  deployment: Deployment,
): { owner: KeyPair | undefined; isNewOwner: boolean } {
  const path = keysPathOf(deployment);
  const saved = orThrow(readPrivateJson(path, keysSchema.partial(), 'Restore it')) ?? {};
  const present = secretNames(environment);
  const missing: Partial<WorkspaceKeys> = {};
  for (const name of ['relay', 'owner'] as const)
    if (!present.includes(SECRET_OF[name])) missing[name] = saved[name] ?? newKeyPair();
  if (Object.keys(missing).length > 0) {
    // First, so that no interruption leaves the Worker with a key that nobody has.
    writeKeys(path, { ...saved, ...missing });
    putSecrets(environment, secretsFor(missing));
  }
  return { owner: missing.owner ?? saved.owner, isNewOwner: missing.owner !== undefined };
}
