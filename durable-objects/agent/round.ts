import { end } from '../../core/asks.ts';
import { REASONS } from '../../core/gate.ts';
import { type Item, lastAsk, type Run } from '../../core/runs.ts';
import { chargeRun } from '../../platform/d1/runs.ts';
import { logFault } from '../../platform/log.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { announce, post, reportRival } from './announcements.ts';
import { close, conclude, finish } from './endings.ts';
import { deadlineOf, expire, offer, orphan } from './leases.ts';
import { DISABLED_KEY, type Parts } from './parts.ts';
import { standingOf } from './pause.ts';

const STANDING_KEY = 'standing';
// A long backlog is dealt with over several rounds, so that new asks and answers get in between.
const STEPS_PER_ROUND = 20;
const FAULTS_PER_ROUND = 3;

/** One pass over all that is due in an agent's inbox. A channel that fails is left for the next, and holds up no other. */
export class Round {
  readonly #parts: Parts;
  readonly #failing: string[] = [];
  readonly #beganAt = Date.now();
  #isCutShort = false;
  #pausedUntil: number | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  get hasFailed(): boolean {
    return this.#failing.length > 0;
  }

  /** Gives the time by which another round is needed, if one is. */
  async run(): Promise<number | undefined> {
    const parts = this.#parts;
    const { inbox, mailbag, kv } = parts;
    // Where no close was seen the relay was restarted, and a harness needs longer to notice that.
    orphan(parts, 2 * LIMITS.leaseGraceSeconds);
    const overdue = inbox.inPhase('held').filter((run) => deadlineOf(run) <= Date.now());
    await this.#each(overdue, (run) => expire(parts, run));
    await this.#each(inbox.inPhase('new', STEPS_PER_ROUND), (run) => this.#charge(run));
    if (kv.get(DISABLED_KEY)) {
      const cancel = (run: Run): Promise<unknown> =>
        conclude(parts, run, { result: 'cancelled', reason: REASONS.disabled });
      await this.#each([...inbox.inPhase('held'), ...inbox.inPhase('waiting', STEPS_PER_ROUND)], cancel);
    }
    await this.#fillSlots();
    await this.#each(inbox.inPhase('closing', STEPS_PER_ROUND), (run) => close(parts, run));
    await this.#announce();
    await this.#repeat(() => {
      const posting = mailbag.first(this.#failing);
      return posting && [posting.channelId, () => post(parts, posting)];
    });
    return this.#nextDue();
  }

  async #charge(run: Run): Promise<void> {
    const { ask } = run.items.find((item) => item.ask.id === run.id) as Item;
    const charged = await chargeRun(this.#parts.env, ask);
    if (charged === 'charged') this.#parts.inbox.save({ ...run, isCharged: true });
    else finish(this.#parts, run, [end(ask, null, 'refused', REASONS[charged])]);
  }

  async #fillSlots(): Promise<void> {
    const parts = this.#parts;
    const { inbox, harnesses } = parts;
    const [rival] = harnesses.elect(inbox.inPhase('held', 1).length > 0);
    if (rival) reportRival(parts, rival);
    this.#pausedUntil = standingOf(parts).pause?.until;
    await this.#repeat(() => {
      const { worker } = harnesses;
      if (!worker || this.#pausedUntil || inbox.inPhase('held').length >= worker.slots) return undefined;
      const run = inbox.next(Date.now(), this.#failing);
      return run && [lastAsk(run).channelId, () => offer(parts, run, worker)];
    });
  }

  async #announce(): Promise<void> {
    const { inbox, kv } = this.#parts;
    const standing = standingOf(this.#parts);
    if (kv.get(STANDING_KEY) !== JSON.stringify(standing) && inbox.inPhase('waiting', 1).length > 0) {
      inbox.markWaitingStale();
      kv.put(STANDING_KEY, JSON.stringify(standing));
    }
    const stale = inbox.stale(STEPS_PER_ROUND);
    this.#isCutShort ||= stale.length === STEPS_PER_ROUND;
    const byChannel = [...Map.groupBy(stale, (run) => lastAsk(run).channelId)];
    await Promise.all(
      byChannel.map(([channelId, runs]) => this.#try(channelId, () => announce(this.#parts, runs, standing))),
    );
  }

  #nextDue(): number | undefined {
    const { inbox } = this.#parts;
    const now = Date.now();
    const isBehind = this.#isCutShort || inbox.inPhase('new', 1).length + inbox.inPhase('closing', 1).length > 0;
    const times = [
      ...inbox.inPhase('held').map(deadlineOf),
      inbox.nextRetryAt(this.#beganAt),
      this.#pausedUntil,
      isBehind ? now : undefined,
    ].filter((time) => time !== undefined);
    // What failed is tried again after a backoff, and not as soon as it is due.
    const due = this.hasFailed ? times.filter((time) => time > now) : times;
    return due.length > 0 ? Math.min(...due) : undefined;
  }

  async #each(runs: Run[], work: (run: Run) => Promise<unknown>): Promise<void> {
    this.#isCutShort ||= runs.length >= STEPS_PER_ROUND;
    for (const run of runs) await this.#try(lastAsk(run).channelId, () => work(run));
  }

  async #repeat(next: () => [channelId: string, work: () => Promise<unknown>] | undefined): Promise<void> {
    for (let steps = 0; steps < STEPS_PER_ROUND; steps++) {
      const step = next();
      if (!step) return;
      await this.#try(...step);
    }
    this.#isCutShort = true;
  }

  async #try(channelId: string, work: () => Promise<unknown>): Promise<void> {
    if (this.#failing.includes(channelId) || this.#failing.length >= FAULTS_PER_ROUND) return;
    try {
      await work();
    } catch (error) {
      logFault('advancing an inbox', error, { agent: this.#parts.pubkey, channel: channelId });
      this.#failing.push(channelId);
    }
  }
}
