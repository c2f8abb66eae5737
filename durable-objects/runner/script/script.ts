import pLimit from 'p-limit';
import { checkValueSize } from '../../../core/scripts/source.ts';
import { derivedUuid } from '../../../protocol/keys.ts';
import { isRefusal, parseJson } from '../../../protocol/refusal.ts';
import { takeEffect, type Waiting } from '../effects/effect.ts';
import type { Journal } from '../journal.ts';
import type { Halt, Parts } from '../parts.ts';
import { releaseResident } from '../sandbox/engine.ts';
import type { LastWords, OpenEffect } from './machine.ts';
import { carryOut } from './requests.ts';
import { runSlice, type Slice } from './slices.ts';
import { endPause, pauseIfOverBudget } from './time-budget.ts';
import { Transcript } from './transcript.ts';

// A Worker may wait on six connections at once, and each invocation may make only so many calls.
const PARALLEL_EFFECTS = 6;
const EFFECTS_PER_ALARM = 50;

const STUCK: LastWords = { says: 'throw', text: 'it waits for a promise that nothing will settle' };

/** What a runner keeps in memory of its script. It is also the key of its machine, which must not outlive it. */
interface Session {
  transcript: Transcript;
  latest?: { settled: number; slice: Slice };
}

const sessions = new WeakMap<Journal, Session>();

async function advance(parts: Parts, session: Session): Promise<Slice> {
  const settled = parts.journal.settledKeys.length;
  if (session.latest?.settled === settled) return session.latest.slice;
  const slice = await runSlice(parts, session);
  session.transcript.take(slice.reports.splice(0), settled);
  session.latest = { settled, slice };
  return slice;
}

/** Gives those that wait. If one throws, the others are finished first, so that none is under way twice. */
async function takeAll(parts: Parts, effects: OpenEffect[]): Promise<Waiting[]> {
  const take = async (effect: OpenEffect) =>
    parts.isCancelled() ? undefined : takeEffect(parts, effect.key, () => carryOut(parts, effect));
  const dueAt = ({ key }: OpenEffect): number => Number(parts.journal.entry(key).prepared);
  const { overdue = [], others = [] } = Object.groupBy(effects, (effect) =>
    dueAt(effect) <= Date.now() ? 'overdue' : 'others',
  );
  const outcomes = [];
  // After downtime, timers still end in the order of their times.
  for (const effect of overdue.sort((one, other) => dueAt(one) - dueAt(other))) outcomes.push(await take(effect));
  const limit = pLimit(PARALLEL_EFFECTS);
  const taking = others.map((effect) => limit(take, effect));
  await Promise.allSettled(taking);
  outcomes.push(...(await Promise.all(taking)));
  return outcomes.flatMap((outcome) => (outcome && 'waitsUntil' in outcome ? outcome : []));
}

export const successorIdOf = (runId: string): string => derivedUuid('successor', runId);

function endingAfter(runId: string, words: LastWords): Halt {
  if (words.says === 'throw') return { status: 'failed', text: `The script failed: ${words.text}` };
  const { says, json } = words;
  const fault =
    checkValueSize(json, says === 'return' ? 'its result' : "its successor's input") ?? parseJson(json, 'result');
  if (isRefusal(fault)) return endingAfter(runId, { says: 'throw', text: fault.message });
  return says === 'return'
    ? { status: 'succeeded', result: json }
    : { status: 'succeeded', successorId: successorIdOf(runId), nextInput: json };
}

async function goOn(parts: Parts, session: Session): Promise<Halt | undefined> {
  const { transcript } = session;
  for (let taken = 0; taken < EFFECTS_PER_ALARM && !parts.isCancelled();) {
    const { due, lastWords = STUCK } = await advance(parts, session);
    if (due.length === 0) return endingAfter(parts.run.ask.id, lastWords);
    const paused = await pauseIfOverBudget(parts);
    if (paused) return paused;
    await endPause(parts);
    if (transcript.isDue) await transcript.write(parts);
    const waits = await takeAll(parts, due);
    taken += due.length - waits.length;
    if (waits.length < due.length) continue;
    const text = [transcript.progress, ...new Set(waits.slice(0, 3).map((wait) => wait.text))]
      .filter(Boolean)
      .join(' ');
    const times = [
      ...waits.map(({ waitsUntil }) => waitsUntil),
      parts.run.script?.pausesAt ?? Number.POSITIVE_INFINITY,
    ];
    return { status: 'waiting', text, resumesAt: Math.min(...times) };
  }
  return undefined;
}

/** Takes the script some way. Undefined if it can go further, or has been cancelled meanwhile. */
export async function runScript(parts: Parts): Promise<Halt | undefined> {
  const session = sessions.get(parts.journal) ?? { transcript: new Transcript(parts) };
  sessions.set(parts.journal, session);
  const halt = await goOn(parts, session);
  if (halt) await session.transcript.write(parts);
  return halt;
}

/** For a run that has ended. */
export async function closeScript(parts: Parts): Promise<void> {
  const session = sessions.get(parts.journal);
  await endPause(parts);
  if (!session) return;
  await session.transcript.write(parts);
  releaseResident(parts.run.ask.agent.pubkey, session);
  sessions.delete(parts.journal);
}
