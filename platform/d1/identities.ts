import { or, type SQL, sql } from 'drizzle-orm';
import { LRUCache } from 'lru-cache';
import { nowSeconds } from '../../protocol/event.ts';
import type { AgentSettings, Identity } from '../../protocol/identity.ts';
import { parsePublicKey } from '../../protocol/keys.ts';
import type { Env } from '../env.ts';
import { withAudit } from './audit.ts';
import { amongList, withDatabase } from './database.ts';
import { identities } from './schema.ts';

export type StoredIdentity = Identity & { disabled: boolean; settings: AgentSettings };

export function toIdentity(row: typeof identities.$inferSelect): StoredIdentity {
  const { pubkey, name, type, owner, scopes, disabled_at } = row;
  return { pubkey, name, type, owner, scopes, disabled: disabled_at !== null, settings: row.settings ?? {} };
}

/** For an identity being added: one whose sponsor was revoked a moment ago is born disabled. */
export function disabledAtOf(sponsor: string): SQL {
  return sql`(select disabled_at from ${identities} where pubkey = ${sponsor})`;
}

export const ownerOf = (agent: string): SQL => sql`(select owner from ${identities} where pubkey = ${agent})`;

export const isHandleTaken = (error: unknown): boolean =>
  String(error).includes('UNIQUE constraint failed: identities.name');

/** Finds identities by hex key, npub or handle. The result is keyed by the spelling that was asked for. */
export async function findIdentities(env: Env, references: string[]): Promise<Map<string, StoredIdentity>> {
  if (references.length === 0) return new Map();
  const keyOf = (reference: string): string => parsePublicKey(reference) ?? reference.replace(/^@/, '').toLowerCase();
  const keys = references.map(keyOf);
  const rows = await withDatabase(env, (db) =>
    db
      .select()
      .from(identities)
      .where(or(amongList(identities.pubkey, keys), amongList(identities.name, keys))),
  );
  // A handle is shorter than a key, so the two cannot collide.
  const byKey = new Map(rows.flatMap((row) => [row.pubkey, row.name].map((key) => [key, toIdentity(row)] as const)));
  return new Map(
    references.flatMap((reference) => {
      const identity = byKey.get(keyOf(reference));
      return identity ? [[reference, identity] as const] : [];
    }),
  );
}

/** Admits a key from outside, under the first of `names` that is free. */
export async function admitPerson(
  env: Env,
  person: Pick<Identity, 'pubkey' | 'scopes'>,
  names: string[],
): Promise<void> {
  const rows = names.map((name) => ({ ...person, name, type: 'person' as const, created_at: nowSeconds() }));
  await withAudit(env, { actor: person.pubkey, action: 'joined' }, (db, record) =>
    db.batch([db.insert(identities).values(rows).onConflictDoNothing(), record()]),
  );
}

// A handle never changes, so it can be kept for as long as there is room.
const handles = new LRUCache<string, string>({ max: 10_000 });

/** Gives each item that has no `name` yet the handle of its `pubkey`. */
export async function addNames(env: Env, items: { pubkey: string; name: string | null }[]): Promise<void> {
  const unnamed = items.filter((item) => item.name === null);
  const missing = new Set(unnamed.map(({ pubkey }) => pubkey).filter((pubkey) => !handles.has(pubkey)));
  for (const [pubkey, { name }] of await findIdentities(env, [...missing])) handles.set(pubkey, name);
  for (const item of unnamed) item.name = handles.get(item.pubkey) ?? null;
}
