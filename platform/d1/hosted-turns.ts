import { and, eq, not, sql } from 'drizzle-orm';
import { LIMITS } from '../../protocol/limits.ts';
import type { Env } from '../env.ts';
import { amongList, type Database, withDatabase } from './database.ts';
import { hostedTurns } from './schema.ts';

// The pool of hosted turns is a line, and those at its head may be at work.

export type PooledTurn = Omit<typeof hostedTurns.$inferSelect, 'position'>;

const headOfLine = (db: Database) =>
  db
    .select({ run_id: hostedTurns.run_id, agent: hostedTurns.agent })
    .from(hostedTurns)
    .orderBy(hostedTurns.position)
    .limit(LIMITS.runningHostedTurns);

export const admittedTurns = (env: Env): Promise<PooledTurn[]> => withDatabase(env, headOfLine);

/** Makes these the agent's runs in the line. Gives its head before and after. */
export async function lineUp(
  env: Env,
  agent: string,
  runIds: string[],
): Promise<Record<'before' | 'after', PooledTurn[]>> {
  const [before, , , after] = await withDatabase(env, (db) =>
    db.batch([
      headOfLine(db),
      db.delete(hostedTurns).where(and(eq(hostedTurns.agent, agent), not(amongList(hostedTurns.run_id, runIds)))),
      db
        .insert(hostedTurns)
        .select(sql`select null, value, ${agent} from json_each(${JSON.stringify(runIds)}) where true`)
        .onConflictDoNothing(),
      headOfLine(db),
    ]),
  );
  return { before, after };
}
