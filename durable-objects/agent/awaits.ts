import { firstItem, type Run } from '../../core/runs.ts';
import type { Parts } from './parts.ts';
import { requeue } from './placement.ts';

/** An agent without a harness has no turn to end, so its item waits from now on, and apart from the rest of its batch. */
export function beginAwaiting(parts: Parts, run: Run, awaited: Run['awaits'][number]): void {
  const awaits = [...run.awaits, awaited];
  if (run.hold) {
    parts.inbox.touch({ ...run, awaits });
    return;
  }
  const first = firstItem(run);
  const { batched = [], own = [] } = Object.groupBy(run.items, (item) =>
    item === first || item.ask.mail ? 'own' : 'batched',
  );
  parts.inbox.save({
    ...run,
    awaits,
    postId: undefined,
    items: own.map((item) => (item === first ? { ...item, isHeard: true } : { ...item, isStacked: true })),
  });
  requeue(parts, batched);
}

/** Tells whether a run was waiting for what comes of this mail, or of this child of `runId`. */
export function stopAwaiting({ inbox, sentMail }: Parts, mailId: string, runId?: string): boolean {
  sentMail.disarm(mailId);
  const run = inbox.find(runId ?? sentMail.find(mailId)?.mail.origin?.runId ?? '');
  if (!run?.awaits.some(({ id }) => id === mailId)) return false;
  inbox.save({ ...run, awaits: run.awaits.filter(({ id }) => id !== mailId) });
  return true;
}
