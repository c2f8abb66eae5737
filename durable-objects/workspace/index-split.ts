import type { Env } from '../../platform/env.ts';
import { logFault } from '../../platform/log.ts';
import { queueRebuild } from '../../platform/rebuild.ts';
import { settingsOf } from '../../platform/settings.ts';

export const PARTS_KEY = 'index-parts';

/** Whether `SPROUT_INDEXES` has changed since the index was filled. */
export function isSplitAnew(kv: SyncKvStorage, env: Env): boolean {
  const { indexes } = settingsOf(env);
  if (kv.get(PARTS_KEY) === undefined) kv.put(PARTS_KEY, indexes);
  return kv.get(PARTS_KEY) !== indexes;
}

/** Has the new parts filled and the old ones erased. Tells whether that is under way, or needless. */
export async function followSplit(kv: SyncKvStorage, env: Env): Promise<boolean> {
  if (!isSplitAnew(kv, env)) return true;
  try {
    await queueRebuild(env, { rebuildId: crypto.randomUUID(), formerParts: kv.get(PARTS_KEY) });
    kv.put(PARTS_KEY, settingsOf(env).indexes);
    return true;
  } catch (error) {
    logFault('splitting the index', error);
    return false;
  }
}
