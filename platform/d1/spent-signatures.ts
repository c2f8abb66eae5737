import { lt } from 'drizzle-orm';
import { type NostrEvent, nowSeconds } from '../../protocol/event.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { Env } from '../env.ts';
import { withDatabase } from './database.ts';
import { spentSignatures } from './schema.ts';

/**
 * False if the signature was used before. Two equal requests in one second share an id but not a signature,
 * and only the key's holder can make a second signature.
 */
export async function spendSignature(env: Env, { sig, created_at }: NostrEvent): Promise<boolean> {
  const row = { sig, expires_at: created_at + 2 * LIMITS.authClockSeconds };
  const { meta } = await withDatabase(env, (db) => db.insert(spentSignatures).values(row).onConflictDoNothing());
  return meta.changes > 0;
}

export async function forgetStaleSignatures(env: Env): Promise<void> {
  await withDatabase(env, (db) => db.delete(spentSignatures).where(lt(spentSignatures.expires_at, nowSeconds())));
}
