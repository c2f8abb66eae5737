import { and, eq } from 'drizzle-orm';
import { nowSeconds } from '../../protocol/event.ts';
import type { SecretView } from '../../protocol/workflows.ts';
import type { Env } from '../env.ts';
import { settingsOf } from '../settings.ts';
import { sealKey, unsealKey } from '../token-seal.ts';
import { amongList, withDatabase } from './database.ts';
import { secrets } from './schema.ts';

/** The seal covers the owner and the hosts, so that changing a row in D1 cannot send a secret elsewhere. */
const sealOf = (env: Env, owner: string, name: string, hosts: string[]): string =>
  JSON.stringify([settingsOf(env).relayKey.secret.toHex(), owner, name, hosts]);

export async function storeSecret(
  env: Env,
  owner: string,
  name: string,
  value: string,
  hosts: string[],
): Promise<SecretView> {
  const sealed = sealKey(new TextEncoder().encode(value), sealOf(env, owner, name, hosts));
  const updated_at = nowSeconds();
  await withDatabase(env, (db) =>
    db
      .insert(secrets)
      .values({ owner, name, sealed, hosts, updated_at })
      .onConflictDoUpdate({ target: [secrets.owner, secrets.name], set: { sealed, hosts, updated_at } }),
  );
  return { name, hosts, updated_at };
}

export function listSecrets(env: Env, owner: string): Promise<SecretView[]> {
  const { name, hosts, updated_at } = secrets;
  return withDatabase(env, (db) =>
    db.select({ name, hosts, updated_at }).from(secrets).where(eq(secrets.owner, owner)).orderBy(name),
  );
}

export async function deleteSecret(env: Env, owner: string, name: string): Promise<boolean> {
  const { meta } = await withDatabase(env, (db) =>
    db.delete(secrets).where(and(eq(secrets.owner, owner), eq(secrets.name, name))),
  );
  return meta.changes > 0;
}

/** Leaves out those that were not stored for a host that `isMeant` accepts. */
export async function openSecrets(
  env: Env,
  owner: string,
  names: string[],
  isMeant: (hosts: string[]) => boolean,
): Promise<Record<string, string>> {
  if (names.length === 0) return {};
  const rows = await withDatabase(env, (db) =>
    db
      .select()
      .from(secrets)
      .where(and(eq(secrets.owner, owner), amongList(secrets.name, names))),
  );
  return Object.fromEntries(
    rows
      .filter(({ hosts }) => isMeant(hosts))
      .map(({ name, hosts, sealed }) => [
        name,
        new TextDecoder().decode(unsealKey(sealed, sealOf(env, owner, name, hosts))),
      ]),
  );
}
