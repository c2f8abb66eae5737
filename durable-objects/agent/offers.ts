import type { Ask } from '../../core/asks.ts';
import { type Ended, end } from '../../core/asks.ts';
import { REASONS, reasonToRefuse } from '../../core/gate.ts';
import { isTask } from '../../core/mail.ts';
import { asksTaken, conversationOfAsk, firstAsk, lastAsk, type Run, sessionOf, voiceOf } from '../../core/runs.ts';
import { hasReachedTokenCap } from '../../platform/d1/budgets.ts';
import { addNames } from '../../platform/d1/identities.ts';
import { listMemory } from '../../platform/d1/memories.ts';
import type { Briefing } from '../../platform/object-apis.ts';
import { judgeAgain } from '../../platform/verdicts.ts';
import type { Offer, TurnTerms } from '../../protocol/harness.ts';
import { memoryIndexOf } from '../../protocol/hosting.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { isRefusal, type Outcome } from '../../protocol/refusal.ts';
import { epochOf } from './commands.ts';
import { finish, finishSettled } from './endings.ts';
import { type Harness, tell } from './harnesses.ts';
import { type Parts, secondsFromNow } from './parts.ts';
import { isMissing, messagesOf, requestOf } from './requests.ts';

// A verdict this young is as good as a new one, and saves the asker a round trip.
const FRESH_VERDICT_MS = 250;

/** The asks that can no longer be put to the agent: things may have changed while they waited. */
async function lapsedAsks(
  { pubkey, env }: Parts,
  run: Run,
  briefing: Outcome<Briefing>,
  { gate }: Harness,
  isFresh: boolean,
): Promise<Ended[]> {
  const [judged, isCapped] = isFresh
    ? [run.items.map(({ ask, clearance }) => ({ ask, verdict: { clearance } })), false]
    : await Promise.all([judgeAgain(env, asksTaken(run)), hasReachedTokenCap(env, pubkey)]);
  return judged.flatMap(({ ask, verdict }) => {
    if (isRefusal(briefing)) return end(ask, run.id, 'refused', REASONS.notInChannel);
    if (!briefing.messages.has(ask.eventId)) return end(ask, run.id, 'cancelled', REASONS.deleted);
    const reason = reasonToRefuse(verdict, gate) ?? (isCapped ? REASONS.tokensCapped : undefined);
    return reason === undefined ? [] : end(ask, run.id, 'refused', reason);
  });
}

async function promptOf(
  parts: Parts,
  run: Run,
  briefing: Briefing,
  notes: Ask[],
): Promise<Pick<Offer, 'requests' | 'notes' | 'context'>> {
  const elsewhere = [...asksTaken(run).filter(({ returned }) => returned), ...notes];
  const [fetched] = await Promise.all([messagesOf(parts, elsewhere), addNames(parts.env, briefing.context)]);
  const messages = new Map([...briefing.messages, ...fetched]);
  // What is new to the agent comes last.
  const items = run.items.toSorted((one, other) => Number(!one.isHeard) - Number(!other.isHeard));
  return {
    requests: items.map(({ ask, isHeard }) => ({ ...requestOf(ask, messages), isHeard })),
    notes: notes.filter((ask) => !isMissing(ask, messages)).map((ask) => requestOf(ask, messages)),
    context: briefing.context.filter(({ event_id }) => !fetched.has(event_id)),
  };
}

async function termsOf({ pubkey, env }: Parts, run: Run, { messages }: Briefing): Promise<TurnTerms> {
  const { awaitedBy, mail, eventId, channelId } = firstAsk(run);
  const kinds = run.items.flatMap(({ ask }) => (ask.returned ? (ask.mail?.kind ?? []) : []));
  return {
    title: awaitedBy?.title ?? mail?.subject,
    tools: awaitedBy?.tools,
    output: awaitedBy?.output,
    memory: memoryIndexOf(await listMemory(env, { agent: pubkey, channelId })),
    topic: messages.get(eventId)?.content.slice(0, LIMITS.descriptionLength).toWellFormed(),
    isContinued: run.turns > 0,
    isWaiting: run.awaits.length > 0,
    childrenSucceeded:
      run.awaits.length === 0 &&
      kinds.length > 0 &&
      kinds.every((kind) => ['child_result', 'script_succeeded'].includes(kind)),
  };
}

/** A note from another channel may be private, so it waits for a turn that the owner has asked for. */
function notesToShow({ inbox, ledger }: Parts, run: Run): Ask[] {
  const shown = inbox.inPhase('held').flatMap(({ hold }) => hold?.notes ?? []);
  const isFit = ({ id, channelId }: Ask): boolean =>
    !shown.includes(id) && (channelId === lastAsk(run).channelId || voiceOf(run).clearance === 'owner');
  const notes = ledger
    .unread(true, LIMITS.pageItems)
    .map(({ ask }) => ask)
    .filter(isFit);
  let size = 0;
  return notes.slice(0, LIMITS.notesPerTurn).filter((note) => {
    size += note.size;
    return size <= LIMITS.promptBytes;
  });
}

/** Leases a run to a harness, unless it turns out that some of its asks are over. */
export async function offer(parts: Parts, run: Run, harness: Harness, isJustCharged: boolean): Promise<void> {
  const { objects, inbox } = parts;
  const last = lastAsk(run);
  const lease = { run_id: run.id, number: run.attempt + 1 };
  const { briefing, ...settled } = await objects.channel(last.channelId, (channel) =>
    channel.openLease(lease, asksTaken(run)),
  );
  const isFresh =
    isJustCharged && run.items.every(({ ask }) => !ask.returned && Date.now() - ask.askedAt < FRESH_VERDICT_MS);
  const lapsed = settled.ended.size > 0 ? [] : await lapsedAsks(parts, run, briefing, harness, isFresh);
  if (isRefusal(briefing) || settled.ended.size + lapsed.length > 0) {
    await objects.channel(last.channelId, (channel) => channel.closeLease(run.id, []));
    if (finishSettled(parts, run, settled)) finish(parts, run, lapsed);
    return;
  }
  const notes = notesToShow(parts, run);
  const [prompt, terms] = await Promise.all([
    promptOf(parts, run, briefing, notes),
    harness.builtIn ? termsOf(parts, run, briefing) : undefined,
  ]);
  const hold = {
    instance: harness.instance,
    expiresAt: secondsFromNow(LIMITS.offerSeconds),
    isConfirmed: false,
    isOrphaned: false,
    steers: 0,
    notes: notes.map(({ id }) => id),
  };
  inbox.save({ ...run, attempt: lease.number, setback: undefined, hold });
  const isReminder = isTask(firstAsk(run)) && run.items.every(({ isHeard }) => isHeard);
  tell(harness.socket, {
    type: 'offer',
    lease,
    channel: { id: last.channelId, name: briefing.channelName },
    conversation: conversationOfAsk(last),
    session: conversationOfAsk(sessionOf(run)),
    epoch: epochOf(parts, sessionOf(run)),
    turns: run.turns,
    isRetry: run.isRetry ?? false,
    reminder: isReminder ? Math.max(1, run.reminders) : undefined,
    terms,
    ...prompt,
  });
}
