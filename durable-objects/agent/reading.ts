import { type Ended, end } from '../../core/asks.ts';
import { REASONS } from '../../core/gate.ts';
import { itemIdOf } from '../../core/mail.ts';
import { framesOf } from '../../core/stacks.ts';
import type { InboxRequest } from '../../operations/ports.ts';
import { judgeAgain } from '../../platform/verdicts.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { InboxItem, InboxView } from '../../protocol/mail.ts';
import { type Outcome, refuse } from '../../protocol/refusal.ts';
import { finish } from './endings.ts';
import { checkConsumer, openRunOf, unknownItem } from './items.ts';
import { type Entry, entriesOf, entryOf, viewOf } from './listing.ts';
import type { Parts } from './parts.ts';
import { notePolling } from './presence.ts';
import { isMissing, type Messages, messagesOf } from './requests.ts';
import { shownStacks, stacksOf } from './stacks.ts';

const REVOKED = refuse('unauthenticated', "one of this agent's credentials was revoked during the wait", 'Call again');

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

/** Serves `check_inbox` and `read_inbox_item`. Calls wait here for work, beside the object's queue of changes. */
export class Reader {
  readonly #parts: Parts;
  readonly #step: Step;
  readonly #waiters = new Set<(isRevoked: boolean) => void>();

  constructor(parts: Parts, step: Step) {
    this.#parts = parts;
    this.#step = step;
  }

  async check({ all, waitSeconds }: InboxRequest, isInTurn: boolean): Promise<Outcome<InboxView>> {
    const parts = this.#parts;
    const until = Date.now() + (isInTurn ? 0 : waitSeconds * 1000);
    const isConsumer = (): boolean => !isInTurn && !checkConsumer(parts, undefined);
    if (isConsumer() && notePolling(parts, until)) await this.#step(() => {});
    for (;;) {
      while (Date.now() < until && stacksOf(parts).length === 0) if (await this.#nextChange(until)) return REVOKED;
      const stacks = shownStacks(parts);
      const { entries, more } = entriesOf(parts, stacks, all);
      const messages = await messagesOf(
        parts,
        entries.map(({ ask }) => ask),
      );
      const lapsed = isConsumer() ? await lapsedAmong(parts, entries, messages) : [];
      if (lapsed.length > 0) {
        await this.#step(() => this.#end(lapsed));
        continue;
      }
      // A tool's result is part of a prompt too, so a turn gets untrusted text only by asking for that very item.
      const items = entries.map((entry) =>
        viewOf(entry, messages, isInTurn && !entry.trusted ? 0 : LIMITS.inboxBodyLength),
      );
      return { items, stacks: stacks.map((stack) => framesOf(stack).map(({ ask }) => itemIdOf(ask))), more };
    }
  }

  async read(id: string): Promise<Outcome<InboxItem>> {
    const parts = this.#parts;
    const listed = parts.ledger.item(id);
    return listed
      ? viewOf(entryOf(parts, listed, shownStacks(parts)), await messagesOf(parts, [listed.ask]))
      : unknownItem(id);
  }

  /** Has the calls that wait look again, or else refuses them. */
  rouse(isRevoked = false): void {
    for (const waiter of this.#waiters) waiter(isRevoked);
  }

  #end(lapsed: Ended[]): void {
    for (const ended of lapsed) {
      const run = openRunOf(this.#parts, ended.ask.id);
      if (run && !run.hold) finish(this.#parts, run, [{ ...ended, ending: { ...ended.ending, run_id: run.id } }]);
    }
  }

  #nextChange(until: number): Promise<boolean> {
    return new Promise((resolve) => {
      const waiter = (isRevoked: boolean): void => {
        clearTimeout(timer);
        this.#waiters.delete(waiter);
        resolve(isRevoked);
      };
      const timer = setTimeout(() => waiter(false), until - Date.now());
      this.#waiters.add(waiter);
    });
  }
}
