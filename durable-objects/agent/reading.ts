import { type Ended, end } from '../../core/asks.ts';
import { REASONS } from '../../core/gate.ts';
import { itemIdOf } from '../../core/mail.ts';
import { framesOf } from '../../core/stacks.ts';
import type { InboxRequest } from '../../operations/ports.ts';
import { judgeAgain } from '../../platform/verdicts.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { InboxItem, InboxView } from '../../protocol/mail.ts';
import type { Outcome } from '../../protocol/refusal.ts';
import { finish } from './endings.ts';
import { checkConsumer, openRunOf, unknownItem } from './items.ts';
import { type Entry, entriesOf, entryOf, viewOf } from './listing.ts';
import type { Parts } from './parts.ts';
import { notePolling } from './presence.ts';
import { isMissing, type Messages, messagesOf } from './requests.ts';
import { shownStacks } from './stacks.ts';

/** Runs a change to the inbox in its turn. */
type Step = (change: () => void) => Promise<void>;

/** As before an offer: things may have changed while the asks waited. */
async function lapsedAmong(parts: Parts, entries: Entry[], messages: Messages): Promise<Ended[]> {
  const open = entries.flatMap(({ ask, state }) => (state === 'unread' || state === 'ended' ? [] : ask));
  return (await judgeAgain(parts.env, open)).flatMap(({ ask, verdict }) => {
    if ('reason' in verdict) return end(ask, null, 'refused', verdict.reason);
    return isMissing(ask, messages) ? end(ask, null, 'cancelled', REASONS.outOfReach) : [];
  });
}

function endLapsed(parts: Parts, lapsed: Ended[]): void {
  for (const ended of lapsed) {
    const run = openRunOf(parts, ended.ask.id);
    if (run && !run.hold) finish(parts, run, [{ ...ended, ending: { ...ended.ending, run_id: run.id } }]);
  }
}

export async function checkInbox(
  parts: Parts,
  step: Step,
  request: InboxRequest,
  isInTurn: boolean,
): Promise<InboxView> {
  const isConsumer = !isInTurn && !checkConsumer(parts, undefined);
  if (isConsumer && notePolling(parts, Date.now() + request.waitSeconds * 1000)) await step(() => {});
  const stacks = shownStacks(parts);
  const { entries, more } = entriesOf(parts, stacks, request.all);
  const messages = await messagesOf(
    parts,
    entries.map(({ ask }) => ask),
  );
  const lapsed = isConsumer ? await lapsedAmong(parts, entries, messages) : [];
  if (lapsed.length > 0) {
    await step(() => endLapsed(parts, lapsed));
    return checkInbox(parts, step, request, isInTurn);
  }
  // A tool's result is part of a prompt too, so a turn gets untrusted text only by asking for that very item.
  const items = entries.map((entry) =>
    viewOf(entry, messages, isInTurn && !entry.trusted ? 0 : LIMITS.inboxBodyLength),
  );
  return { items, stacks: stacks.map((stack) => framesOf(stack).map(({ ask }) => itemIdOf(ask))), more };
}

export async function readItem(parts: Parts, id: string): Promise<Outcome<InboxItem>> {
  const listed = parts.ledger.item(id);
  return listed
    ? viewOf(entryOf(parts, listed, shownStacks(parts)), await messagesOf(parts, [listed.ask]))
    : unknownItem(id);
}
