import { lt, sql } from 'drizzle-orm';
import { nowSeconds } from '../../protocol/event.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { RelayStatus } from '../../protocol/relay-status.ts';
import type { Env } from '../env.ts';
import { DAY_SECONDS } from './budgets.ts';
import { withDatabase } from './database.ts';
import { deadLetters } from './schema.ts';

type IndexSize = Pick<RelayStatus, 'index_bytes' | 'fullest_index_bytes'>;
type Counts = Omit<RelayStatus, 'queued_wakes' | 'days' | 'database_bytes' | keyof IndexSize>;

const daysAgo = (days: number): number => nowSeconds() - days * DAY_SECONDS;

/** The queue of dead letters is emptied as they come, so it cannot say how many there were. */
export async function noteDeadLetter(env: Env, id: string): Promise<void> {
  await withDatabase(env, (db) =>
    db.batch([
      db.insert(deadLetters).values({ id, received_at: nowSeconds() }).onConflictDoNothing(),
      db.delete(deadLetters).where(lt(deadLetters.received_at, daysAgo(LIMITS.statusDays))),
    ]),
  );
}

export async function readStatus(env: Env, days: number, index: IndexSize): Promise<RelayStatus> {
  const since = daysAgo(days);
  const [queue, { results, meta }] = await Promise.all([
    env.RUNS.metrics(),
    withDatabase(env, (db) =>
      db.run(sql`select * from
        (select count(*) as queued_runs, min(created_at) as oldest_queued_at from runs where status = 'queued' and status != 'succeeded'),
        (select count(*) as pending_effects from effects),
        (select count(*) as failed_runs from runs where status = 'failed' and completed_at >= ${since}),
        (select count(*) as dead_letters from dead_letters where received_at >= ${since}),
        (select count(*) as files, total(size) as file_bytes from files)`),
    ),
  ]);
  const counts = results[0] as Counts;
  // In the order in which the CLI shows them.
  const { queued_runs, oldest_queued_at, pending_effects, failed_runs, dead_letters, ...uploads } = counts;
  const backlog = { queued_runs, oldest_queued_at, queued_wakes: queue.backlogCount, pending_effects };
  return { ...backlog, days, failed_runs, dead_letters, database_bytes: meta.size_after, ...index, ...uploads };
}
