import { inArray } from 'drizzle-orm';
import type { Ask, Ended } from '../../core/asks.ts';
import type { Result } from '../../core/tasks.ts';
import type { ChainDecision } from '../../protocol/budgets.ts';
import { nowSeconds } from '../../protocol/event.ts';
import type { Revocation } from '../../protocol/relay-events.ts';
import type { Env } from '../env.ts';
import type { RunnerCall } from '../object-apis.ts';
import { amongList, withDatabase } from './database.ts';
import { effects } from './schema.ts';

export type Effect =
  | { type: 'endings'; channelId: string; ended: Ended[] }
  | { type: 'revocation'; revocation: Revocation }
  | { type: 'task'; taskId: string; result?: Result; isQuiet?: boolean }
  | { type: 'chain'; root: string; decision: ChainDecision; stop: number; firstHeld?: Ask; by: string }
  | { type: 'notices'; asks: Ask[] }
  | { type: 'workflow'; workflowId: string; revision: number; channelIds: string[] }
  /** Without `after` it is the first step. `formerParts` names a split of the index that is to be erased. */
  | { type: 'rebuild'; rebuildId: string; after?: string; formerParts?: number }
  | { type: 'completion'; runId: string }
  | { type: 'runner'; call: RunnerCall };

export interface PendingEffect {
  id: string;
  effect: Effect;
}

export async function addEffect(env: Env, { id, effect }: PendingEffect): Promise<void> {
  await withDatabase(env, (db) =>
    db.insert(effects).values({ id, effect, tried_at: nowSeconds() }).onConflictDoNothing(),
  );
}

/** Those that are still pending, in the order of `ids`. */
export async function findEffects(env: Env, ids: string[]): Promise<PendingEffect[]> {
  const rows = await withDatabase(env, (db) => db.select().from(effects).where(amongList(effects.id, ids)));
  return rows.sort((one, other) => ids.indexOf(one.id) - ids.indexOf(other.id));
}

export async function forgetEffects(env: Env, ids: string[]): Promise<void> {
  if (ids.length > 0) await withDatabase(env, (db) => db.delete(effects).where(amongList(effects.id, ids)));
}

/** Takes those that have waited longest since their last try, so that a failing effect cannot starve the rest. */
export function takeEffects(env: Env, count: number): Promise<PendingEffect[]> {
  return withDatabase(env, (db) => {
    const oldest = db.select({ id: effects.id }).from(effects).orderBy(effects.tried_at).limit(count);
    return db
      .update(effects)
      .set({ tried_at: nowSeconds() })
      .where(inArray(effects.id, oldest))
      .returning({ id: effects.id, effect: effects.effect });
  });
}
