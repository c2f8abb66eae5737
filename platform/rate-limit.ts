import { LRUCache } from 'lru-cache';
import type { Operation } from '../operations/operation.ts';
import type { Allowance } from '../protocol/limits.ts';
import { type Refusal, rateLimited } from '../protocol/refusal.ts';
import type { Env } from './env.ts';
import { settingsOf } from './settings.ts';

const MINUTE_MS = 60_000;

// In memory, so that limiting costs no row and no round trip. Each entry is when the allowance will be full again.
const fullAt = new LRUCache<string, number>({ maxSize: 50_000, sizeCalculation: () => 1 });

/** Spends one of an identity's allowance, a minute's worth of which may go at once. A refused call spends nothing. */
export function checkRate(
  env: Env,
  pubkey: string,
  allowance: Allowance,
  now: number = Date.now(),
): Refusal | undefined {
  const { rates } = settingsOf(env);
  if (!rates) return undefined;
  const key = `${allowance}:${pubkey}`;
  const full = Math.max(fullAt.get(key) ?? 0, now) + MINUTE_MS / rates[allowance];
  const overdrawnMs = Math.floor(full - now - MINUTE_MS);
  if (overdrawnMs > 0) return rateLimited(allowance, Math.ceil(overdrawnMs / 1000));
  fullAt.set(key, full);
  return undefined;
}

export const checkCallRate = (env: Env, pubkey: string, { signs, unmetered }: Operation): Refusal | undefined =>
  signs || unmetered ? undefined : checkRate(env, pubkey, 'calls');
