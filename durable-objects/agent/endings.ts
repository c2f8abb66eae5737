import { type Ended, STATUS_AFTER } from '../../core/asks.ts';
import { afterReport, asksTaken, lastAsk, leaseOf, newRun, type Run, unheld } from '../../core/runs.ts';
import { recordClosing } from '../../platform/d1/runs.ts';
import { endRun } from '../../platform/end-run.ts';
import type { Settled } from '../../platform/object-apis.ts';
import type { TurnReport } from '../../protocol/harness.ts';
import type { RunStatus } from '../../protocol/views.ts';
import { tell } from './harnesses.ts';
import type { Parts } from './parts.ts';
import { settleRequest } from './permissions.ts';

/**
 * Takes ended asks out of a run. The run ends with the ask that began it, and any that are left get a new one.
 * Gives the run if it goes on.
 */
export function finish(
  { inbox, mailbag }: Parts,
  run: Run,
  ended: Ended[],
  how: { result?: string | null; isPosted?: boolean } = {},
): Run | undefined {
  if (ended.length === 0) return run;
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
  if (items.length > 0) inbox.save(newRun(items));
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

/** Ends a run's attempt. The channel is fenced first, so an answer has either landed already or never will. */
export async function conclude(parts: Parts, held: Run, report: TurnReport, steered?: number): Promise<RunStatus> {
  const { objects, inbox, harnesses } = parts;
  const settled = await objects.channel(lastAsk(held).channelId, (channel) =>
    channel.closeLease(held.id, asksTaken(held)),
  );
  settleRequest(parts, held, 'withdrawn');
  tell(harnesses.find(held.hold?.instance)?.socket, { type: 'lost', lease: leaseOf(held) });
  const run = finishSettled(parts, held, settled);
  if (!run) return STATUS_AFTER[settled.ended.get(held.id)?.outcome ?? 'failed'];
  const next = afterReport(run, report, steered, Date.now());
  if (!Array.isArray(next)) {
    inbox.save(next);
    return 'queued';
  }
  finish(parts, unheld(run), next, { result: report.text });
  return STATUS_AFTER[next[0]?.ending.outcome ?? 'failed'];
}

/** Writes down a run that has ended, and forgets it. */
export async function close({ env, objects, inbox }: Parts, run: Run): Promise<void> {
  const { closing } = run;
  if (closing)
    await (closing.isPosted ? recordClosing(env, closing) : endRun(env, objects, lastAsk(run).channelId, closing));
  inbox.remove(run.id);
}
