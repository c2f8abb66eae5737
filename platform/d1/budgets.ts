import { and, eq, ne, type SQL, sql } from 'drizzle-orm';
import type { Ask } from '../../core/asks.ts';
import { isChainTooLong, starterOf } from '../../core/causes.ts';
import type { ChainDecision } from '../../protocol/budgets.ts';
import { nowSeconds } from '../../protocol/event.ts';
import { isUuid } from '../../protocol/keys.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { Env } from '../env.ts';
import { settingsOf } from '../settings.ts';
import { type Deed, withAudit } from './audit.ts';
import { insertWhere, withDatabase } from './database.ts';
import type { Effect, PendingEffect } from './effects.ts';
import { insertRun, type OfRunner } from './runs.ts';
import { chains, effects, runs } from './schema.ts';

// What a chain and an agent may spend. Each check is part of the statement that spends, so concurrent runs cannot pass a limit together.

export const DAY_SECONDS = 86_400;
// A run that began this long before today may still be spending today's tokens.
const LONGEST_RUN_SECONDS = LIMITS.deadlineHours * 3600 + DAY_SECONDS;

export const startOfToday = (): number => nowSeconds() - (nowSeconds() % DAY_SECONDS);

/** Runs are stored in the order of time, so this finds the recent ones without an index on it. */
export const isRunSince = (time: number, among: SQL = sql`true`): SQL =>
  sql`${among} and position > coalesce((select position from runs where ${among} and created_at < ${time} order by position desc limit 1), 0)`;

export const tokensOfRun = (field: 'input_tokens' | 'output_tokens'): SQL =>
  sql.raw(`(select total(value ->> '${field}') from json_each(usage))`);

const turnsWhere = (condition: SQL): SQL => sql`(select total(turns) from runs where ${condition})`;

/** `spent` is worked out only for an agent that has the cap. */
const reachesCap = (agent: string, cap: 'daily_runs' | 'daily_tokens', spent: SQL): SQL =>
  sql`(select iif(settings ->> ${cap} is null, false, ${spent} >= settings ->> ${cap}) from identities where pubkey = ${agent})`;

function reachesTokenCap(agent: string): SQL {
  const today = startOfToday();
  const spent = sql`(select total(${tokensOfRun('input_tokens')} + ${tokensOfRun('output_tokens')}) from runs
    where ${isRunSince(today - LONGEST_RUN_SECONDS, sql`agent = ${agent}`)} and coalesce(completed_at, ${today}) >= ${today})`;
  return reachesCap(agent, 'daily_tokens', spent);
}

export async function hasReachedTokenCap(env: Env, agent: string): Promise<boolean> {
  const row = await withDatabase(env, (db) =>
    db.get<{ reached: number }>(sql`select ${reachesTokenCap(agent)} as reached`),
  );
  return Boolean(row.reached);
}

export type Obstacle = 'chainCancelled' | 'hourSpent' | 'runsCapped' | 'tokensCapped';

/** What is in the way of a run's turn number `turn`, or null. */
function obstacleTo(env: Env, { id, agent: { pubkey }, cause }: Ask, turn: number): SQL {
  const starter = settingsOf(env).rates ? starterOf(cause) : undefined;
  const ofChain = (column: string): SQL => sql`(select ${sql.raw(column)} from chains where root = ${cause.root})`;
  const ofHour = turnsWhere(sql`starter = ${starter ?? ''} and created_at > ${nowSeconds() - 3600}`);
  const runsToday = sql`(select count(*) from runs where ${isRunSince(startOfToday(), sql`agent = ${pubkey}`)})`;
  const obstacles: [Obstacle | 'stopped', SQL | false][] = [
    ['chainCancelled', sql`${ofChain('state')} = 'cancelled'`],
    ['runsCapped', turn === 1 && reachesCap(pubkey, 'daily_runs', runsToday)],
    ['tokensCapped', reachesTokenCap(pubkey)],
    ['stopped', turn === 1 && isChainTooLong(cause) && sql`true`],
    [
      'stopped',
      sql`${turnsWhere(sql`cause_root = ${cause.root}`)} >= coalesce(${ofChain('run_limit')}, ${LIMITS.runsPerRoot})`,
    ],
    ['hourSpent', starter !== undefined && sql`${ofHour} >= ${LIMITS.selfStartedRunsPerHour}`],
  ];
  const cases = obstacles.flatMap(([name, condition]) => (condition ? sql` when ${condition} then ${name}` : []));
  return sql`(case when exists (select 1 from runs where id = ${id} and turns >= ${turn}) then null${sql.join(cases)} end)`;
}

/** A chain's stop. `ask` is the first that it held up. */
export interface Stop {
  number: number;
  ask: Ask;
}

/** Charges a turn to its root. A run's first turn also records the run. */
export async function chargeTurn(
  env: Env,
  ask: Ask,
  turn: number,
  ofRunner?: OfRunner,
): Promise<'charged' | Obstacle | Stop> {
  const obstacle = obstacleTo(env, ask, turn);
  const { meta } = await withDatabase(env, (db) =>
    turn === 1
      ? insertRun(db, ask, sql`${obstacle} is null`, ofRunner)
      : db
          .update(runs)
          .set({ turns: turn })
          .where(and(eq(runs.id, ask.id), sql`${obstacle} is null`)),
  );
  if (meta.changes > 0) return 'charged';
  const { root } = ask.cause;
  const holder = ofRunner?.runner ?? ask.agent.pubkey;
  const first = {
    root,
    state: 'stopped',
    stops: 1,
    first_held: JSON.stringify(ask),
    holders: JSON.stringify({ [holder]: ask.agent.pubkey }),
  };
  const [, , [found]] = await withDatabase(env, (db) =>
    db.batch([
      insertWhere(db, chains, first, sql`${obstacle} = 'stopped'`),
      db
        .update(chains)
        .set({
          state: 'stopped',
          stops: sql`${chains.stops} + (${chains.state} = 'going')`,
          first_held: sql`iif(${chains.state} = 'going', ${first.first_held}, ${chains.first_held})`,
          holders: sql`json_patch(${chains.holders}, ${first.holders})`,
        })
        .where(and(eq(chains.root, root), sql`${obstacle} = 'stopped'`)),
      db
        .select({
          obstacle: sql<Obstacle | 'stopped' | null>`${obstacle}`.as('obstacle'),
          isCharged: sql<number>`exists (select 1 from runs where id = ${ask.id} and turns >= ${turn})`.as(
            'is_charged',
          ),
          number: chains.stops,
          ask: chains.first_held,
        })
        .from(sql`(select 1)`)
        .leftJoin(chains, eq(chains.root, root)),
    ]),
  );
  if (found?.isCharged) return 'charged';
  if (found?.obstacle === 'stopped') return { number: found.number as number, ask: found.ask as Ask };
  // The way has cleared between the two statements.
  return found?.obstacle ?? chargeTurn(env, ask, turn, ofRunner);
}

export type Chain = typeof chains.$inferSelect;

export interface ChainFacts {
  chain: Chain | undefined;
  /** The agents that have a run in it or are held up by it, and the same of the runners of workflows and scripts. */
  agents: string[];
  runners: string[];
  /** Those agents, and the authors of what those runners run. */
  parties: string[];
  /** Who began it: a person, or an agent. */
  beginners: string[];
}

export async function findChain(env: Env, root: string): Promise<ChainFacts> {
  const [[chain], rows] = await withDatabase(env, (db) =>
    db.batch([
      db.select().from(chains).where(eq(chains.root, root)),
      db
        .selectDistinct({
          agent: runs.agent,
          holder: sql<string>`coalesce(${runs.runner}, ${runs.agent})`.as('holder'),
          beginner: sql<string>`coalesce(${runs.starter}, iif(${runs.cause} ->> 'root' = ${root}, ${runs.cause} ->> 'person', null), '')`,
        })
        .from(runs)
        .where(eq(runs.cause_root, root)),
    ]),
  );
  const holders = Object.entries({
    ...Object.fromEntries(rows.map(({ holder, agent }) => [holder, agent])),
    ...chain?.holders,
  });
  const { agents = [], runners = [] } = Object.groupBy(
    holders.map(([holder]) => holder),
    (holder) => (isUuid(holder) ? 'runners' : 'agents'),
  );
  return {
    chain,
    agents,
    runners,
    parties: holders.map(([, party]) => party),
    beginners: [...new Set(rows.map(({ beginner }) => beginner))],
  };
}

/** Going on is about one stop, and gives the chain a new allowance. Gives no effect if the chain is past that. */
export async function decideChain(env: Env, effect: Extract<Effect, { type: 'chain' }>): Promise<PendingEffect[]> {
  const { root, decision, stop } = effect;
  const isUndecided: Record<ChainDecision, SQL | undefined> = {
    going: and(eq(chains.state, 'stopped'), eq(chains.stops, stop)),
    cancelled: ne(chains.state, 'cancelled'),
  };
  const isDue = and(eq(chains.root, root), isUndecided[decision]);
  const deed: Deed = {
    actor: sql`(select pubkey from identities where name = ${effect.by})`,
    action: decision === 'going' ? 'continued_chain' : 'stopped_chain',
    detail: `root ${root}`,
  };
  const [, owed] = await withAudit(env, deed, (db, record) =>
    db.batch([
      db.insert(chains).values({ root, state: 'going', stops: 0, holders: {} }).onConflictDoNothing(),
      db
        .insert(effects)
        .select(
          sql`select ${`chain:${root}:${stop}:${decision}`}, ${JSON.stringify(effect)}, ${nowSeconds()} from ${chains} where ${isDue}`,
        )
        .onConflictDoNothing()
        .returning({ id: effects.id, effect: effects.effect }),
      db
        .update(chains)
        .set({ state: decision, run_limit: sql`${turnsWhere(sql`cause_root = ${root}`)} + ${LIMITS.runsPerRoot}` })
        .where(isDue),
      record(),
    ]),
  );
  return owed;
}
