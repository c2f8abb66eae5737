import { type Hold, leaseOf, type Run } from '../../core/runs.ts';
import { type Lease, sameLease } from '../../protocol/harness.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { close } from '../shared/sockets.ts';
import { conclude } from './endings.ts';
import { tell } from './harnesses.ts';
import { hostedStateOf } from './hosting.ts';
import { type Parts, secondsFromNow } from './parts.ts';
import { openRequestOf, settleRequest } from './permissions.ts';

export function renew({ inbox, harnesses }: Parts, socket: WebSocket, holding: Lease[]): void {
  for (const lease of holding) {
    const run = inbox.heldUnder(lease);
    if (run?.hold && run.hold.instance === harnesses.instanceAt(socket)) {
      const expiresAt = secondsFromNow(LIMITS.leaseSeconds);
      inbox.touch({ ...run, hold: { ...run.hold, expiresAt, isConfirmed: true, isOrphaned: false } });
    } else {
      tell(socket, { type: 'lost', lease });
    }
  }
}

function takeBack(parts: Parts, run: Run): Promise<unknown> {
  return conclude(
    parts,
    run,
    run.hold?.isConfirmed
      ? { result: 'interrupted', reason: 'its harness stopped responding' }
      : { result: 'released' },
  );
}

/** For a harness that has connected again: an offer that it does not hold never reached it. */
export async function takeBackUnheld(parts: Parts, instance: string, holding: Lease[]): Promise<void> {
  for (const run of parts.inbox.inPhase('held')) {
    if (run.hold?.instance === instance && !holding.some((lease) => sameLease(lease, leaseOf(run))))
      await takeBack(parts, run);
  }
}

/** A harness whose socket is gone has a moment to come back, and not the whole lease. A host always comes back. */
export function orphan(parts: Parts, graceSeconds: number): void {
  const { inbox, harnesses } = parts;
  for (const run of hostedStateOf(parts) ? [] : inbox.inPhase('held')) {
    const hold = run.hold as Hold;
    if (hold.isOrphaned || harnesses.find(hold.instance)) continue;
    inbox.touch({ ...run, hold: { ...hold, isOrphaned: true, expiresAt: secondsFromNow(graceSeconds) } });
  }
}

export const deadlineOf = (run: Run): number =>
  Math.min((run.hold as Hold).expiresAt, openRequestOf(run)?.expiresAt ?? Number.POSITIVE_INFINITY);

/** For a run whose deadline has passed. */
export async function expire(parts: Parts, run: Run): Promise<void> {
  const { instance, expiresAt } = run.hold as Hold;
  if (expiresAt > Date.now()) return settleRequest(parts, run, 'expired');
  // A harness that is connected but silent must not be offered the run again.
  const holder = parts.harnesses.find(instance);
  if (holder) close(holder.socket, 1001, 'lease expired');
  await takeBack(parts, run);
}
