import { type Ended, end } from '../../core/asks.ts';
import { admits, REASONS } from '../../core/gate.ts';
import { asksTaken, conversationOfAsk, type Hold, lastAsk, leaseOf, type Run } from '../../core/runs.ts';
import { addNames } from '../../platform/d1/identities.ts';
import type { Briefing } from '../../platform/object-apis.ts';
import { judgeAgain } from '../../platform/verdicts.ts';
import { type Lease, sameLease } from '../../protocol/harness.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { isRefusal, type Outcome } from '../../protocol/refusal.ts';
import type { MessageView } from '../../protocol/views.ts';
import { close } from '../shared/sockets.ts';
import { epochOf } from './commands.ts';
import { conclude, finish, finishSettled } from './endings.ts';
import { type Harness, tell } from './harnesses.ts';
import { type Parts, secondsFromNow } from './parts.ts';
import { openRequestOf, settleRequest } from './permissions.ts';

// A verdict this young is as good as a new one, and saves the asker a round trip.
const FRESH_VERDICT_MS = 250;

/** The asks that can no longer be put to the agent: things may have changed while they waited. */
async function lapsedAsks({ env }: Parts, run: Run, briefing: Outcome<Briefing>, { gate }: Harness): Promise<Ended[]> {
  const isFresh = run.items.every(({ ask }) => Date.now() - ask.askedAt < FRESH_VERDICT_MS);
  const judged = isFresh
    ? run.items.map(({ ask, clearance }) => ({ ask, verdict: { clearance } }))
    : await judgeAgain(env, asksTaken(run));
  return judged.flatMap(({ ask, verdict }) => {
    if (isRefusal(briefing)) return end(ask, run.id, 'refused', REASONS.notInChannel);
    if (!briefing.messages.has(ask.eventId)) return end(ask, run.id, 'cancelled', REASONS.deleted);
    if ('reason' in verdict) return end(ask, run.id, 'refused', verdict.reason);
    return admits(gate, verdict.clearance) ? [] : end(ask, run.id, 'refused', REASONS.narrowed);
  });
}

/** Leases a run to a harness, unless it turns out that some of its asks are over. */
export async function offer(parts: Parts, run: Run, harness: Harness): Promise<void> {
  const { env, objects, inbox } = parts;
  const last = lastAsk(run);
  const lease = { run_id: run.id, number: run.attempt + 1 };
  const { briefing, ...settled } = await objects.channel(last.channelId, (channel) =>
    channel.openLease(lease, asksTaken(run)),
  );
  const lapsed = settled.ended.size > 0 ? [] : await lapsedAsks(parts, run, briefing, harness);
  if (isRefusal(briefing) || settled.ended.size + lapsed.length > 0) {
    await objects.channel(last.channelId, (channel) => channel.closeLease(run.id, []));
    if (finishSettled(parts, run, settled)) finish(parts, run, lapsed);
    return;
  }
  await addNames(env, briefing.context);
  const hold = {
    instance: harness.instance,
    expiresAt: secondsFromNow(LIMITS.offerSeconds),
    isConfirmed: false,
    isOrphaned: false,
    steers: 0,
  };
  inbox.save({ ...run, attempt: lease.number, setback: undefined, hold });
  tell(harness.socket, {
    type: 'offer',
    lease,
    channel: { id: last.channelId, name: briefing.channelName },
    conversation: conversationOfAsk(last),
    epoch: epochOf(parts, last),
    requests: asksTaken(run).map(({ eventId, asker }) => ({
      message: briefing.messages.get(eventId) as MessageView,
      asker,
    })),
    context: briefing.context,
  });
}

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

/** A harness whose socket is gone has a moment to come back, and not the whole lease. */
export function orphan({ inbox, harnesses }: Parts, graceSeconds: number): void {
  for (const run of inbox.inPhase('held')) {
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
