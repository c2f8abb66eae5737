import { sql } from 'drizzle-orm';
import type { UsageReport } from '../../protocol/budgets.ts';
import type { Env } from '../env.ts';
import { DAY_SECONDS, isRunSince, startOfToday, tokensOfRun } from './budgets.ts';
import { withDatabase } from './database.ts';
import { readsAllItsChannels } from './run-views.ts';

/** What the runs of the last UTC days have spent, of those that the reader can see or whose agent they own. */
export async function readUsage(env: Env, reader: string, days: number, mostRoots: number): Promise<UsageReport> {
  const since = startOfToday() - (days - 1) * DAY_SECONDS;
  const spent = sql`with spent as (
    select agent, name, settings, runs.created_at - runs.created_at % ${sql.raw(String(DAY_SECONDS))} as day, cause_root, coalesce(starter, cause ->> 'person') as beginner,
      ${tokensOfRun('input_tokens')} as input, ${tokensOfRun('output_tokens')} as output
    from (select * from runs where ${isRunSince(since)}) runs join identities on pubkey = agent
    where ${reader} in (owner, agent)
      or (exists (select 1 from channels where channels.id = channel_id and visibility = 'open')
      or channel_id in (select channel_id from memberships where memberships.pubkey = ${reader} and role is not null))
      and ${readsAllItsChannels(reader)})`;
  const sums = sql`count(*) as runs, total(input) as input_tokens, total(output) as output_tokens`;
  const [agents, byDay, roots] = await withDatabase(env, (db) =>
    Promise.all([
      db.all<UsageReport['agents'][number]>(
        sql`${spent} select agent, name, ${sums}, settings ->> 'daily_runs' as daily_runs,
          settings ->> 'daily_tokens' as daily_tokens from spent group by agent order by name`,
      ),
      db.all<UsageReport['days'][number]>(sql`${spent} select day, agent, ${sums} from spent group by day, agent`),
      db.all<UsageReport['roots'][number]>(
        sql`${spent} select cause_root as root, ${sums},
          coalesce((select name from identities where pubkey = beginner), '') as started_by,
          coalesce((select state from chains where root = cause_root), 'going') as state
          from spent group by cause_root order by state = 'stopped' desc, input_tokens + output_tokens desc, runs desc
          limit ${mostRoots}`,
      ),
    ]),
  );
  return { since, agents, days: byDay, roots };
}
