import pLimit, { type LimitFunction } from 'p-limit';
import { handIn } from '../agent/turns/hand-in.ts';
import { Reporter } from '../agent/turns/reporter.ts';
import { Transcript } from '../agent/turns/transcript.ts';
import { type HarnessFrame, type Lease, type Offer, sameLease } from '../protocol/harness.ts';
import { pause } from '../protocol/patience.ts';
import { isRefusal } from '../protocol/refusal.ts';
import type { Conversation, Surroundings } from './conversation.ts';
import type { Conversations } from './conversations.ts';
import { log } from './log.ts';
import { OwnerPermission } from './owner-permission.ts';
import { Turn } from './turn.ts';

// Both fit in the grace that the relay gives a lease after its socket has closed.
const PARTING_CANCEL_MS = 1500;
const PARTING_MS = 4000;
// Each turn gets an equal share of the allowance of signals.
const MERGE_MS_PER_SLOT = 60;
const SHORTEST_MERGE_MS = 100;

interface Job {
  turn: Turn;
  reporter: Reporter;
  /** Aborts once the lease is void. */
  lost: AbortController;
}

/** The leases that this harness holds, each from its offer until the relay has its result. */
export class Workload {
  readonly #surroundings: Surroundings;
  readonly #conversations: Conversations;
  readonly #send: (frame: HarnessFrame) => void;
  /** The relay keeps to the slots too, but does not wait for a cancelled turn to drain. */
  readonly #slots: LimitFunction;
  readonly #jobs = new Map<Job, Promise<void>>();
  readonly #alwaysAllowed = new Set<string>();

  constructor(surroundings: Surroundings, conversations: Conversations, send: (frame: HarnessFrame) => void) {
    this.#surroundings = surroundings;
    this.#conversations = conversations;
    this.#send = send;
    this.#slots = pLimit(surroundings.config.parallel);
  }

  get turns(): Turn[] {
    return [...this.#jobs.keys()].filter(({ lost }) => !lost.signal.aborted).map(({ turn }) => turn);
  }

  turnUnder(lease: Lease): Turn | undefined {
    return this.turns.find(({ offer }) => sameLease(offer.lease, lease));
  }

  take(offer: Offer): void {
    const { client, config } = this.#surroundings;
    const mergeMs = Math.max(SHORTEST_MERGE_MS, config.parallel * MERGE_MS_PER_SLOT);
    const reporter = new Reporter(offer.lease, { client, send: this.#send, mergeMs });
    const transcript = new Transcript((step, isNew) => reporter.changed(step, isNew));
    const permission = new OwnerPermission(offer.lease, config, this.#send, this.#alwaysAllowed);
    const job = {
      turn: new Turn(offer, this.#surroundings, transcript, permission),
      reporter,
      lost: new AbortController(),
    };
    const work = this.#conversations
      .use(offer.session, (conversation) => this.#work(job, conversation))
      .catch((error: Error) => log.error(`run ${offer.lease.run_id} could not be handled: ${error.message}`));
    this.#jobs.set(
      job,
      work.finally(() => this.#jobs.delete(job)),
    );
  }

  lose(lease: Lease): void {
    for (const { turn, lost } of this.#jobs.keys()) {
      if (!sameLease(turn.offer.lease, lease)) continue;
      lost.abort();
      turn.cancel({ result: 'cancelled' });
    }
  }

  /** Lets finished turns be handed in, and gives the others back, so that the next harness can have them at once. */
  async release(): Promise<void> {
    for (const turn of this.turns) turn.cancel({ result: 'released' }, PARTING_CANCEL_MS);
    await Promise.race([Promise.all(this.#jobs.values()), pause(PARTING_MS)]);
  }

  async #work({ turn, reporter, lost }: Job, conversation: Conversation): Promise<void> {
    const { totals, ...end } = await this.#slots(() => turn.run(conversation));
    await reporter.finish(totals, lost.signal);
    const { client, self } = this.#surroundings;
    const answerId = lost.signal.aborted ? undefined : await handIn(client, self.pubkey, turn, end, lost.signal);
    if (isRefusal(answerId))
      log.warn(`the relay did not take the end of run ${turn.offer.lease.run_id}: ${answerId.refused}`);
    if (end.result === 'finished') {
      conversation.keeper.noteGoodTurn();
      conversation.remember([...turn.seen, ...(typeof answerId === 'string' ? [answerId] : [])]);
    } else if (['faulted', 'interrupted', 'failed'].includes(end.result)) {
      conversation.noteFault();
    }
  }
}
