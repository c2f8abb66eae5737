import { type Ended, end, STATUS_AFTER } from '../../core/asks.ts';
import { afterReport, asksTaken, firstAsk, lastAsk, leaseOf, type Run, unheld } from '../../core/runs.ts';
import { carryOver, isParked, outlastsTurn, withoutReturnsTaken } from '../../core/waiting.ts';
import { recordClosing } from '../../platform/d1/runs.ts';
import { endTasks } from '../../platform/d1/tasks.ts';
import { queueEffects } from '../../platform/effects.ts';
import { endRun } from '../../platform/end-run.ts';
import type { Settled } from '../../platform/object-apis.ts';
import type { TurnReport } from '../../protocol/harness.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { RunStatus } from '../../protocol/views.ts';
import { tell } from './harnesses.ts';
import type { Parts } from './parts.ts';
import { settleRequest } from './permissions.ts';
import { requeue } from './placement.ts';
import { succeed } from './stacks.ts';

const LAST_WORDS_LENGTH = 500;

/**
 * Takes ended asks out of a run. The run ends with the ask that began it, and any that are left are queued again.
 * Gives the run if it goes on.
 */
export function finish(
  parts: Parts,
  run: Run,
  ended: Ended[],
  how: { result?: string | null; isPosted?: boolean } = {},
): Run | undefined {
  const { inbox, ledger, mailbag } = parts;
  if (ended.length === 0) return run;
  // What came back for a turn that never took place is not lost with it.
  for (const { ask, ending } of ended) if (ask.returned && ending.outcome === 'refused') ledger.markUnread(ask.id);
  const items = run.items.filter((item) => !ended.some(({ ask }) => ask.id === item.ask.id));
  const goesOn = items.some(({ ask }) => ask.id === run.id);
  const hasRecord = !goesOn && (how.isPosted || ended[0]?.ending.run_id !== null);
  if (!hasRecord && !how.isPosted) mailbag.add(lastAsk(run).channelId, { ended });
  if (goesOn) {
    inbox.save({ ...run, items });
    return { ...run, items };
  }
  const closing = { runId: run.id, attempts: run.attempt, ended, result: how.result ?? null, isPosted: how.isPosted };
  if (hasRecord) inbox.save({ ...run, hold: undefined, closing });
  else inbox.remove(run.id);
  succeed(parts, run.id, requeue(parts, items));
  return undefined;
}

/** For the endings that the channel holds. */
export function finishSettled(parts: Parts, run: Run, { ended, answer }: Settled): Run | undefined {
  const posted = asksTaken(run).flatMap((ask) => {
    const ending = ended.get(ask.id);
    return ending ? { ask, ending } : [];
  });
  return finish(parts, run, posted, { result: answer, isPosted: true });
}

/** Keeps a run whose turn has finished while it waits for other agents, or owes a result. */
function keep(parts: Parts, finished: Run, { text }: TurnReport, steered: number | undefined): RunStatus {
  const { inbox, mailbag } = parts;
  const { run, seen, apart } = carryOver(finished, steered, text?.slice(0, LAST_WORDS_LENGTH).toWellFormed());
  if (run.reminders > LIMITS.taskReminders) {
    const said = run.lastWords ? `. It last said: ${JSON.stringify(run.lastWords)}` : '';
    const reason = `it gave no result with complete_task, even after ${LIMITS.taskReminders} reminders${said}`;
    finish(parts, finished, [end(firstAsk(run), run.id, 'failed', reason)], { result: text });
    return 'failed';
  }
  inbox.save(run);
  if (seen.length > 0)
    mailbag.add(lastAsk(run).channelId, { ended: seen.map(({ ask }) => end(ask, run.id, 'resolved')) });
  requeue(parts, apart);
  return isParked(run) ? 'waiting' : 'queued';
}

/** Ends a run's attempt. The channel is fenced first, so an answer has either landed already or never will. */
export async function conclude(parts: Parts, held: Run, report: TurnReport, steered?: number): Promise<RunStatus> {
  const { objects, inbox, ledger, harnesses } = parts;
  const settled = await objects.channel(lastAsk(held).channelId, (channel) =>
    channel.closeLease(held.id, asksTaken(held)),
  );
  settleRequest(parts, held, 'withdrawn');
  tell(harnesses.find(held.hold?.instance)?.socket, { type: 'lost', lease: leaseOf(held) });
  const isFinished = report.result === 'finished';
  if (isFinished) ledger.markRead(held.hold?.notes ?? []);
  const isHeard = held.hold && (isFinished || settled.ended.has(held.id));
  const run = finishSettled(parts, isHeard ? withoutReturnsTaken(held, steered ?? 0) : held, settled);
  if (!run) return STATUS_AFTER[settled.ended.get(held.id)?.outcome ?? 'failed'];
  if (isFinished && outlastsTurn(run, steered)) return keep(parts, run, report, steered);
  const next = afterReport(run, report, steered, Date.now());
  if (!Array.isArray(next)) {
    inbox.save(next);
    return 'queued';
  }
  finish(parts, unheld(run), next, { result: report.text });
  return STATUS_AFTER[next[0]?.ending.outcome ?? 'failed'];
}

/** Writes down a run that has ended, and forgets it. One that was cut short takes its tasks with it. */
export async function close({ pubkey, env, objects, inbox }: Parts, run: Run): Promise<void> {
  const { closing, awaits } = run;
  if (awaits.length > 0 && closing?.ended.some(({ ending }) => STATUS_AFTER[ending.outcome] !== 'succeeded')) {
    const ending = { status: 'cancelled', reason: 'the work that it was for has ended', by: pubkey } as const;
    await queueEffects(env, await endTasks(env, { ids: awaits.map(({ id }) => id) }, ending));
  }
  if (closing?.isPosted) await queueEffects(env, await recordClosing(env, closing));
  else if (closing) await endRun(env, objects, lastAsk(run).channelId, closing);
  inbox.remove(run.id);
}
