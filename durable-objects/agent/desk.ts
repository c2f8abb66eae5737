import { type Ask, cancelled, endingAfter, refused, refusedBeforeRun, STATUS_AFTER } from '../../core/asks.ts';
import { REASONS } from '../../core/gate.ts';
import { addNames } from '../../platform/d1/identities.ts';
import { chargeRun, recordEnding, requeueRun, startRun } from '../../platform/d1/runs.ts';
import { endRun } from '../../platform/end-run.ts';
import type { Env } from '../../platform/env.ts';
import type { Fenced } from '../../platform/object-apis.ts';
import type { Objects } from '../../platform/objects.ts';
import { type HarnessFrame, LEASE_LOST, type Lease, sameLease, type TurnReport } from '../../protocol/harness.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { isRefusal, type Outcome } from '../../protocol/refusal.ts';
import type { Ending } from '../../protocol/relay-events.ts';
import type { RunStatus } from '../../protocol/views.ts';
import { close } from '../shared/sockets.ts';
import { type Harness, type Harnesses, tell } from './harnesses.ts';
import type { Active, Inbox, Item } from './inbox.ts';

const DISABLED_KEY = 'disabled';

export interface DeskParts {
  env: Env;
  kv: SyncKvStorage;
  objects: Objects;
  inbox: Inbox;
  harnesses: Harnesses;
}

const secondsFromNow = (seconds: number): number => Date.now() + seconds * 1000;

/**
 * Moves an agent's items from arrival to ending. Its methods await other stores, so the caller runs one at a time.
 * Each leaves the inbox for last: a step that fails half-way is simply taken again.
 */
export class Desk {
  readonly #parts: DeskParts;

  constructor(parts: DeskParts) {
    this.#parts = parts;
  }

  async accept(ask: Ask, reasonToRefuse: string | undefined): Promise<void> {
    const { env, kv, objects, inbox } = this.#parts;
    if (inbox.has(ask.id)) return;
    let reason = kv.get(DISABLED_KEY) ? REASONS.disabled : reasonToRefuse;
    if (reason === undefined) {
      const charged = await chargeRun(env, ask);
      if (charged === 'queued') inbox.add(ask);
      if (charged !== 'rootSpent' && charged !== 'hourSpent') return;
      reason = REASONS[charged];
    }
    const ending = refusedBeforeRun(ask, reason);
    await objects.channel(ask.channelId, (channel) => channel.endAsk(ask, ending));
  }

  heardFrom(socket: WebSocket, { type, instance, holding }: HarnessFrame): void {
    const { inbox, harnesses } = this.#parts;
    if (type === 'ready') harnesses.markReady(socket, instance);
    const { active } = inbox;
    if (active && sameLease(active.lease, holding)) {
      inbox.active = { ...active, expiresAt: secondsFromNow(LIMITS.leaseSeconds) };
      return;
    }
    if (holding) tell(socket, { type: 'lost', lease: holding });
    // The offer never reached the harness that it was meant for.
    if (type === 'ready' && active?.instance === instance) inbox.active = { ...active, expiresAt: 0 };
  }

  async report(lease: Lease, report: TurnReport): Promise<Outcome<{ status: RunStatus }>> {
    const { active } = this.#parts.inbox;
    if (!active || !sameLease(active.lease, lease)) return LEASE_LOST;
    return { status: await this.#conclude(active, report) };
  }

  /** For an ending that the channel already holds. */
  async settle(ask: Ask, ending: Ending, answer: string | null): Promise<void> {
    await recordEnding(this.#parts.env, ask.id, ending, answer);
    this.#parts.inbox.remove(ask.id);
  }

  async revoke(disabled: boolean): Promise<void> {
    const { kv, inbox, harnesses } = this.#parts;
    harnesses.closeAll();
    if (disabled) kv.put(DISABLED_KEY, true);
    const { active } = inbox;
    const result = disabled ? 'cancelled' : 'interrupted';
    if (active) await this.#conclude(active, { result, reason: 'its credential was revoked' });
  }

  /** Does whatever is due. Gives the time by which it must be called again, if any. */
  async advance(): Promise<number | undefined> {
    const { kv, inbox, harnesses } = this.#parts;
    for (;;) {
      const active = this.#withGrace(inbox.active);
      if (active && active.expiresAt > Date.now()) return active.expiresAt;
      if (active) {
        await this.#expire(active);
        continue;
      }
      const item = inbox.next();
      const [harness] = harnesses.ready();
      if (item && kv.get(DISABLED_KEY)) await this.#end(item.ask, cancelled(item.ask, REASONS.disabled));
      else if (item && harness) await this.#offer(item, harness);
      else return undefined;
    }
  }

  /** A harness whose socket is gone has a moment to come back, and not the whole lease. */
  #withGrace(active: Active | undefined): Active | undefined {
    const { inbox, harnesses } = this.#parts;
    const graceEnds = secondsFromNow(LIMITS.leaseGraceSeconds);
    if (active && active.expiresAt > graceEnds && !harnesses.find(active.instance)) {
      inbox.active = { ...active, expiresAt: graceEnds };
    }
    return inbox.active;
  }

  async #expire(active: Active): Promise<void> {
    // A harness that is connected but silent must not be offered the item again.
    const holder = this.#parts.harnesses.find(active.instance);
    if (holder && active.expiresAt > 0) close(holder.socket, 1001, 'lease expired');
    await this.#conclude(active, { result: 'interrupted', reason: 'its harness stopped responding' });
  }

  async #offer({ ask, leaseNumber, attempts: before }: Item, { socket, instance }: Harness): Promise<void> {
    const { env, inbox } = this.#parts;
    const lease = { run_id: ask.id, number: leaseNumber + 1 };
    const fenced = await this.#fence(ask, lease.number);
    if (isRefusal(fenced)) {
      const isDeleted = fenced.refused === 'not_found';
      return this.#end(ask, isDeleted ? cancelled(ask, REASONS.deleted) : refused(ask, REASONS.notInChannel));
    }
    if ('ended' in fenced) return this.settle(ask, fenced.ended, fenced.answer);
    const { channelName, message, thread } = fenced;
    const attempts = before + 1;
    await Promise.all([addNames(env, thread), startRun(env, ask.id, attempts)]);
    inbox.recordLease(lease, attempts);
    inbox.active = { ask, lease, instance, attempts, postId: null, expiresAt: secondsFromNow(LIMITS.leaseSeconds) };
    tell(socket, {
      type: 'offer',
      lease,
      channel: { id: ask.channelId, name: channelName },
      thread_id: ask.threadId,
      ask: { ...message, name: ask.asker.name },
      asker: ask.asker,
      thread,
    });
  }

  /** Closes a lease. The channel is fenced first, so an answer has either landed already or never will. */
  async #conclude(active: Active, report: TurnReport): Promise<RunStatus> {
    const { env, inbox } = this.#parts;
    const { ask, lease } = active;
    const fenced = await this.#fence(ask, lease.number + 1);
    if (!isRefusal(fenced) && 'ended' in fenced) {
      await this.settle(ask, fenced.ended, fenced.answer);
      return STATUS_AFTER[fenced.ended.outcome];
    }
    const ending = endingAfter(ask, active, report);
    if (ending) {
      await this.#end(ask, ending, report.text);
      return STATUS_AFTER[ending.outcome];
    }
    await requeueRun(env, ask.id);
    inbox.active = undefined;
    return 'queued';
  }

  async #end(ask: Ask, ending: Ending, result?: string): Promise<void> {
    const { env, objects, inbox } = this.#parts;
    await endRun(env, objects, ask, ending, result);
    inbox.remove(ask.id);
  }

  #fence(ask: Ask, leaseNumber: number): Promise<Outcome<Fenced>> {
    return this.#parts.objects.channel(ask.channelId, (channel) => channel.fence(ask, leaseNumber));
  }
}
