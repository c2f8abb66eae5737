import { and, eq, isNull, or, sql } from 'drizzle-orm';
import type { IssuedToken, PageRequest } from '../../operations/ports.ts';
import { nowSeconds } from '../../protocol/event.ts';
import type { Identity, Scope } from '../../protocol/identity.ts';
import type { KeyPair } from '../../protocol/keys.ts';
import { type Page, pageOf, type TokenView } from '../../protocol/views.ts';
import type { Env } from '../env.ts';
import { newToken, sealKey, tokenHash } from '../token-seal.ts';
import { withAudit } from './audit.ts';
import { withDatabase } from './database.ts';
import { disabledAtOf, isHandleTaken, type StoredIdentity, toIdentity } from './identities.ts';
import { identities, tokens } from './schema.ts';

function prepareToken(key: KeyPair, scopes: Scope[] | null): { issued: IssuedToken; row: typeof tokens.$inferInsert } {
  const issued = { token_id: crypto.randomUUID(), token: newToken() };
  const row = {
    id: issued.token_id,
    hash: tokenHash(issued.token),
    pubkey: key.pubkey,
    scopes,
    sealed_key: sealKey(key.secret, issued.token),
    created_at: nowSeconds(),
  };
  return { issued, row };
}

export async function issueToken(env: Env, key: KeyPair, scopes: Scope[]): Promise<IssuedToken> {
  const { issued, row } = prepareToken(key, scopes);
  await withAudit(env, { actor: key.pubkey, action: 'issued_token', detail: `token ${row.id}` }, (db, record) =>
    db.batch([db.insert(tokens).values(row).onConflictDoNothing(), record()]),
  );
  return issued;
}

/** Undefined if the handle is taken. */
export async function mintIdentity(
  env: Env,
  identity: Identity,
  key: KeyPair,
  mintedBy: string,
): Promise<IssuedToken | undefined> {
  const { issued, row } = prepareToken(key, null);
  const detail = `${identity.type}, token ${row.id}`;
  try {
    await withAudit(env, { actor: mintedBy, action: 'minted', subject: identity.pubkey, detail }, (db, record) =>
      db.batch([
        db
          .insert(identities)
          .values({ ...identity, minted_by: mintedBy, created_at: row.created_at, disabled_at: disabledAtOf(mintedBy) })
          .onConflictDoNothing({ target: identities.pubkey }),
        record(),
        db.insert(tokens).values(row).onConflictDoNothing(),
      ]),
    );
    return issued;
  } catch (error) {
    if (isHandleTaken(error)) return undefined;
    throw error;
  }
}

export interface StoredToken {
  id: string;
  identity: StoredIdentity;
  scopes: Scope[] | null;
  /** Null once the token is revoked. */
  sealedKey: string | null;
}

export async function findToken(env: Env, by: 'id' | 'hash', value: string): Promise<StoredToken | undefined> {
  const [row] = await withDatabase(env, (db) =>
    db.select().from(tokens).innerJoin(identities, eq(identities.pubkey, tokens.pubkey)).where(eq(tokens[by], value)),
  );
  if (!row) return undefined;
  const { id, scopes, sealed_key } = row.tokens;
  return { id, identity: toIdentity(row.identities), scopes, sealedKey: sealed_key };
}

export async function listTokens(env: Env, caller: Identity, { limit, cursor }: PageRequest): Promise<Page<TokenView>> {
  const ownOrAgents = or(eq(identities.pubkey, caller.pubkey), eq(identities.owner, caller.pubkey));
  const [name, id = ''] = cursor?.split(' ') ?? [];
  const rows = await withDatabase(env, (db) =>
    db
      .select({
        token_id: tokens.id,
        pubkey: tokens.pubkey,
        name: identities.name,
        scopes: sql`coalesce(${tokens.scopes}, ${identities.scopes})`.mapWith(identities.scopes),
        created_at: tokens.created_at,
      })
      .from(identities)
      .crossJoin(tokens)
      .where(
        and(
          eq(tokens.pubkey, identities.pubkey),
          isNull(tokens.revoked_at),
          caller.scopes.includes('admin:users') ? undefined : ownOrAgents,
          name ? sql`(${identities.name}, ${tokens.id}) > (${name}, ${id})` : undefined,
        ),
      )
      .orderBy(identities.name, tokens.id)
      .limit(limit + 1),
  );
  return pageOf(rows, limit, (last) => `${last.name} ${last.token_id}`);
}
