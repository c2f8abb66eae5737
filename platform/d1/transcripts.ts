import { and, eq, gt, inArray, isNotNull, isNull, lte, ne, or, type SQL, sql } from 'drizzle-orm';
import type { PageRequest, TurnRecording } from '../../operations/ports.ts';
import { nowSeconds } from '../../protocol/event.ts';
import type { Lease } from '../../protocol/harness.ts';
import { type Page, pageOf, type TranscriptStep } from '../../protocol/views.ts';
import type { Env } from '../env.ts';
import { amongList, withDatabase } from './database.ts';
import { runSteps, runs, tasks } from './schema.ts';

// A turn that was cancelled is still draining when its run ends.
const LATE_SECONDS = 60;

/** Each lease writes only its own attempt, so an old one needs no fence. False if the run takes no more. */
export async function recordTurn(
  env: Env,
  agent: string,
  lease: Lease,
  { steps, usage, title }: TurnRecording,
): Promise<boolean> {
  const { run_id, number: attempt } = lease;
  const isOwn = and(
    eq(runs.id, run_id),
    eq(runs.agent, agent),
    // The record of an attempt's start can be a moment behind its offer.
    sql`${runs.attempts} + 1 >= ${attempt}`,
    or(isNull(runs.completed_at), gt(runs.completed_at, nowSeconds() - LATE_SECONDS)),
  );
  const [, found] = await withDatabase(env, (db) =>
    db.batch([
      db
        .insert(runSteps)
        .select(
          sql`select ${run_id}, ${attempt}, value ->> 'number', value from json_each(${JSON.stringify(steps)})
            where exists (select 1 from ${runs} where ${isOwn})`,
        )
        .onConflictDoUpdate({
          target: [runSteps.run_id, runSteps.attempt, runSteps.number],
          set: { step: sql`excluded.step` },
        }),
      usage || title
        ? db
            .update(runs)
            .set({
              usage: sql`json_patch(coalesce(${runs.usage}, '{}'), ${JSON.stringify({ [attempt]: usage })})`,
              title: sql`coalesce(${runs.title}, ${title ?? null})`,
            })
            .where(isOwn)
            .returning({ id: runs.id })
        : db.select({ id: runs.id }).from(runs).where(isOwn),
    ]),
  );
  return found.length > 0;
}

export async function readTranscript(
  env: Env,
  runId: string,
  { limit, cursor = '0:0' }: PageRequest,
): Promise<Page<TranscriptStep>> {
  const [attempt, number] = cursor.split(':').map(Number);
  const rows = await withDatabase(env, (db) =>
    db
      .select()
      .from(runSteps)
      .where(and(eq(runSteps.run_id, runId), sql`(${runSteps.attempt}, ${runSteps.number}) > (${attempt}, ${number})`))
      .orderBy(runSteps.attempt, runSteps.number)
      .limit(limit + 1),
  );
  const steps = rows.map((row) => ({ attempt: row.attempt, ...row.step }));
  return pageOf(steps, limit, (last) => `${last.attempt}:${last.number}`);
}

/** Erases what runs keep of their answers, and tasks of their texts: of the given messages, or else of all in the channel. */
export function eraseRunTexts(env: Env, channelId: string, messages?: { id: string; actor: string }[]): Promise<void> {
  if (!messages) return eraseTexts(env, channelId, eq(runs.channel_id, channelId), undefined);
  const [ids, actors] = [messages.map(({ id }) => id), messages.map(({ actor }) => actor)];
  const isAnswer = and(amongList(runs.agent, actors), amongList(runs.answer_event_id, ids));
  return eraseTexts(env, channelId, isAnswer, amongList(tasks.message_id, ids));
}

/** The same for all that began in a channel up to this date. A run is recorded a moment after its ask. */
export function eraseRunTextsUntil(env: Env, channelId: string, date: number): Promise<void> {
  const until = date + LATE_SECONDS;
  return eraseTexts(
    env,
    channelId,
    and(eq(runs.channel_id, channelId), lte(runs.created_at, until)),
    lte(tasks.created_at, until),
  );
}

async function eraseTexts(
  env: Env,
  channelId: string,
  ofRuns: SQL | undefined,
  ofTasks: SQL | undefined,
): Promise<void> {
  await withDatabase(env, (db) =>
    db.batch([
      db.delete(runSteps).where(inArray(runSteps.run_id, db.select({ id: runs.id }).from(runs).where(ofRuns))),
      db
        .update(runs)
        .set({ result: null, title: null })
        .where(and(ofRuns, or(isNotNull(runs.result), isNotNull(runs.title)))),
      db
        .update(tasks)
        .set({ title: '' })
        .where(and(eq(tasks.channel_id, channelId), ne(tasks.title, ''), ofTasks)),
    ]),
  );
}
