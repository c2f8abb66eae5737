import { REASONS } from '../../core/gate.ts';
import { conversationOfAsk, lastAsk, type Run } from '../../core/runs.ts';
import { isBusy } from '../../core/stacks.ts';
import { logFault } from '../../platform/log.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { announce, post, reportRival } from './announcements.ts';
import { charge } from './budgets.ts';
import { giveUpOn } from './deadlines.ts';
import { close, conclude } from './endings.ts';
import { hostedStateOf, RING_AGAIN_MS, ringForHost, takePlaces } from './hosting.ts';
import { deadlineOf, expire, orphan } from './leases.ts';
import { offer } from './offers.ts';
import { DISABLED_KEY, type Parts } from './parts.ts';
import { standingOf } from './pause.ts';
import { announceAttachment, presentUntil } from './presence.ts';
import { postMail } from './sending.ts';
import type { SentRecord } from './sent-mail.ts';
import { restack } from './stacks.ts';

const STANDING_KEY = 'standing';
// A long backlog is dealt with over several rounds, so that new asks and answers get in between.
const STEPS_PER_ROUND = 20;
const FAULTS_PER_ROUND = 3;

/** One pass over all that is due in an agent's inbox. A channel that fails is left for the next, and holds up no other. */
export class Round {
  readonly #parts: Parts;
  readonly #isOverdue: boolean;
  readonly #failing: string[] = [];
  readonly #beganAt = Date.now();
  #isCutShort = false;
  #pausedUntil: number | undefined;
  /** Of a hosted agent: the run that waits for the pool or for the host. */
  #nextInLine: { id: string; hasRung: boolean } | undefined;

  /** `isOverdue` if the alarm has begun it. */
  constructor(parts: Parts, isOverdue: boolean) {
    this.#parts = parts;
    this.#isOverdue = isOverdue;
  }

  get hasFailed(): boolean {
    return this.#failing.length > 0;
  }

  /** Gives the time by which another round is needed, if one is. */
  async run(): Promise<number | undefined> {
    const parts = this.#parts;
    const { inbox, sentMail, mailbag, kv } = parts;
    // Where no close was seen the relay was restarted, and a harness needs longer to notice that.
    orphan(parts, 2 * LIMITS.leaseGraceSeconds);
    const overdue = inbox.inPhase('held').filter((run) => deadlineOf(run) <= Date.now());
    await this.#each(overdue, (run) => expire(parts, run));
    await this.#eachSent(sentMail.unposted(STEPS_PER_ROUND), (record) => postMail(parts, record));
    await this.#eachSent(sentMail.overdue(this.#beganAt, STEPS_PER_ROUND), (record) => giveUpOn(parts, record));
    const uncharged = inbox.inPhase('new', STEPS_PER_ROUND);
    await this.#each(uncharged, (run) => charge(parts, run));
    if (kv.get(DISABLED_KEY)) {
      const cancel = (run: Run): Promise<unknown> =>
        conclude(parts, run, { result: 'cancelled', reason: REASONS.disabled });
      await this.#each([...inbox.open(STEPS_PER_ROUND), ...inbox.inPhase('stopped', STEPS_PER_ROUND)], cancel);
    }
    await this.#fillSlots(uncharged.map(({ id }) => id));
    await this.#each(inbox.inPhase('closing', STEPS_PER_ROUND), (run) => close(parts, run));
    // A status would only hold up a turn that is about to begin.
    if (!this.#nextInLine?.hasRung || this.#isOverdue) await this.#announce();
    await this.#repeat(() => {
      const posting = mailbag.first(this.#failing);
      return posting && [posting.channelId, () => post(parts, posting)];
    });
    await this.#try('', () => (hostedStateOf(parts) ? this.#tidyHosting() : announceAttachment(parts)));
    return this.#nextDue();
  }

  async #fillSlots(justCharged: string[]): Promise<void> {
    const parts = this.#parts;
    const { inbox, harnesses } = parts;
    const [rival] = harnesses.elect(inbox.inPhase('held', 1).length > 0);
    if (rival) reportRival(parts, rival);
    this.#pausedUntil = standingOf(parts).pause?.until;
    const hosted = hostedStateOf(parts);
    await this.#repeat(() => {
      const { worker } = harnesses;
      const slots = hosted ? LIMITS.turnsPerHostedAgent : (worker?.slots ?? 0);
      const run = this.#nextToOffer(this.#pausedUntil || hosted === 'paused' || this.#nextInLine ? 0 : slots);
      return run && [lastAsk(run).channelId, () => this.#begin(run, justCharged.includes(run.id))];
    });
  }

  async #begin(run: Run, isJustCharged: boolean): Promise<void> {
    const parts = this.#parts;
    const hasRoom = !hostedStateOf(parts) || (await takePlaces(parts, run.id));
    const { worker } = parts.harnesses;
    if (hasRoom && worker) return offer(parts, run, worker, isJustCharged);
    this.#nextInLine = { id: run.id, hasRung: hasRoom };
    if (hasRoom) ringForHost(parts);
  }

  async #tidyHosting(): Promise<void> {
    const { inbox, harnesses } = this.#parts;
    if (inbox.inPhase('held', 1).length === 0) harnesses.dismissWorker();
    await takePlaces(this.#parts, this.#nextInLine?.id);
  }

  /** The top of a stack whose slot is free, or else the oldest run that is due, for an empty slot. */
  #nextToOffer(slots: number): Run | undefined {
    const stacks = restack(this.#parts);
    const running = stacks.flat().flatMap((run) => (run.hold ? conversationOfAsk(lastAsk(run)) : []));
    if (running.length >= slots) return undefined;
    const isReady = (run: Run): boolean =>
      run.isCharged &&
      !this.#failing.includes(lastAsk(run).channelId) &&
      !running.includes(conversationOfAsk(lastAsk(run)));
    const tops = stacks.filter((stack) => !isBusy(stack)).map((stack) => stack.at(-1) as Run);
    return (
      tops.find(isReady) ??
      this.#parts.inbox.next(
        Date.now(),
        this.#failing,
        stacks.flat().map(({ id }) => id),
      )
    );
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
    const { inbox, sentMail } = this.#parts;
    const now = Date.now();
    const isBehind = this.#isCutShort || inbox.inPhase('new', 1).length + inbox.inPhase('closing', 1).length > 0;
    const times = [
      ...inbox.inPhase('held').map(deadlineOf),
      inbox.nextRetryAt(this.#beganAt),
      sentMail.nextDeadline(this.#beganAt),
      this.#pausedUntil,
      this.#nextInLine?.hasRung ? now + RING_AGAIN_MS : undefined,
      // Its askers are then told that it is offline.
      inbox.inPhase('waiting', 1).length > 0 ? presentUntil(this.#parts) : undefined,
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

  async #eachSent(records: SentRecord[], work: (record: SentRecord) => Promise<unknown>): Promise<void> {
    this.#isCutShort ||= records.length >= STEPS_PER_ROUND;
    for (const record of records) await this.#try(record.sent.channel_id, () => work(record));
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
