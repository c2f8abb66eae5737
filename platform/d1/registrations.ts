import { sql } from 'drizzle-orm';
import { nowSeconds } from '../../protocol/event.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { Env } from '../env.ts';
import { withDatabase } from './database.ts';
import { registrationCount } from './schema.ts';

/** False, with nothing written, once the day's allowance is spent. */
export async function countRegistration(env: Env): Promise<boolean> {
  const day = Math.floor(nowSeconds() / 86_400);
  const isNewDay = sql`${registrationCount.day} < ${day}`;
  const { meta } = await withDatabase(env, (db) =>
    db
      .insert(registrationCount)
      .values({ id: 1, day, count: 1 })
      .onConflictDoUpdate({
        target: registrationCount.id,
        set: { day, count: sql`iif(${isNewDay}, 1, ${registrationCount.count} + 1)` },
        setWhere: sql`${isNewDay} or ${registrationCount.count} < ${LIMITS.registrationsPerDay}`,
      }),
  );
  return meta.changes > 0;
}
