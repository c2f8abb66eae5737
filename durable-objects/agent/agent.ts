import { DurableObject } from 'cloudflare:workers';
import pLimit from 'p-limit';
import { leaseOf } from '../../core/runs.ts';
import type { Env } from '../../platform/env.ts';
import { logFault } from '../../platform/log.ts';
import type { AgentApi, AgentWrite, Delivery, Published } from '../../platform/object-apis.ts';
import { Objects } from '../../platform/objects.ts';
import { backoffMs } from '../../protocol/backoff.ts';
import {
  type Decision,
  type HarnessFrame,
  harnessFrameSchema,
  LEASE_LOST,
  type Lease,
  type RunBinding,
  type TurnReport,
} from '../../protocol/harness.ts';
import type { Gate } from '../../protocol/identity.ts';
import { exceedsBytes, LIMITS } from '../../protocol/limits.ts';
import {
  isRefusal,
  type Outcome,
  oversizedRequest,
  parseJson,
  parseWith,
  refusalBody,
} from '../../protocol/refusal.ts';
import type { ToolUse } from '../../protocol/steps.ts';
import type { RunStatus } from '../../protocol/views.ts';
import { Alarm } from '../shared/alarm.ts';
import { migrate } from '../shared/schema.ts';
import { conclude } from './endings.ts';
import { Harnesses, tell } from './harnesses.ts';
import { INBOX_SCHEMA, Inbox } from './inbox.ts';
import { takeIn } from './intake.ts';
import { orphan, renew, takeBackUnheld } from './leases.ts';
import { MAILBAG_SCHEMA, Mailbag } from './mailbag.ts';
import { DISABLED_KEY, type Parts } from './parts.ts';
import { beginPause } from './pause.ts';
import { decide, findRequest, requestPermission } from './permissions.ts';
import { Round } from './round.ts';
import { stream } from './stream.ts';
import { forwardWrites, isPostIn, runBehind } from './writes.ts';

const MIGRATIONS = [INBOX_SCHEMA + MAILBAG_SCHEMA];
const RECOVERY_MS = 5000;

function parseFrame(text: string): Outcome<HarnessFrame> {
  const json = exceedsBytes(text, LIMITS.requestBytes)
    ? oversizedRequest(LIMITS.requestBytes)
    : parseJson(text, 'harness frame');
  return isRefusal(json) ? json : parseWith(harnessFrameSchema, json.value, 'harness frame');
}

/** One agent: its inbox, its leases and its harnesses' sockets. All of its writes pass through here. */
export class Agent extends DurableObject<Env> implements AgentApi {
  readonly #parts: Parts;
  readonly #alarm = new Alarm(this.ctx.storage);
  readonly #oneAtATime = pLimit(1);
  #failures = 0;

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    migrate(ctx.storage, MIGRATIONS);
    const { kv, sql } = ctx.storage;
    const stores = { kv, inbox: new Inbox(sql), mailbag: new Mailbag(sql) };
    this.#parts = {
      pubkey: ctx.id.name as string,
      env,
      objects: new Objects(env),
      harnesses: new Harnesses(ctx),
      ...stores,
    };
  }

  deliver(deliveries: Delivery[]): Promise<string | undefined> {
    return this.#step(async () => {
      for (const delivery of deliveries) await takeIn(this.#parts, delivery);
      return this.#parts.inbox.arrivalOf(deliveries[0]?.ask.id ?? '')?.run_id ?? undefined;
    });
  }

  async publish(writes: AgentWrite[]): Promise<Published> {
    const { pubkey, objects, inbox } = this.#parts;
    const held = inbox.inPhase('held');
    const published = await forwardWrites(objects, pubkey, writes, held);
    for (const [position, write] of writes.entries()) {
      const [run, receipt] = [runBehind(write, held), published.receipts[position]];
      if (!run || !receipt || isRefusal(receipt) || !isPostIn(run, write)) continue;
      await this.#step(() => this.#posted(leaseOf(run), receipt.event_id, write.binding));
    }
    return published;
  }

  report({ lease, steered = 0 }: RunBinding, report: TurnReport): Promise<Outcome<{ status: RunStatus }>> {
    return this.#step(async () => {
      const run = this.#parts.inbox.heldUnder(lease);
      if (!run) return LEASE_LOST;
      if (report.result === 'paused') beginPause(this.#parts, report);
      return { status: await conclude(this.#parts, run, report, steered) };
    });
  }

  cancel(runId: string, reason: string): Promise<void> {
    return this.#step(async () => {
      const run = this.#parts.inbox.find(runId);
      if (run) await conclude(this.#parts, run, { result: 'cancelled', reason });
    });
  }

  decide(token: string, decision: Decision): Promise<boolean> {
    return this.#step(() => decide(this.#parts, token, decision));
  }

  requestedTool(token: string): ToolUse | undefined {
    return findRequest(this.#parts, token)?.request.tool;
  }

  personaChanged(): void {
    for (const { socket } of this.#parts.harnesses.ready()) tell(socket, { type: 'persona' });
  }

  revoke(disabled: boolean): Promise<void> {
    const { kv, inbox, harnesses } = this.#parts;
    return this.#step(async () => {
      harnesses.closeAll();
      if (disabled) kv.put(DISABLED_KEY, true);
      const report = { result: disabled ? 'cancelled' : 'released', reason: 'its credential was revoked' } as const;
      for (const run of inbox.inPhase('held')) await conclude(this.#parts, run, report);
    });
  }

  harnessGate(): Gate | undefined {
    const { harnesses } = this.#parts;
    return (harnesses.worker ?? harnesses.ready()[0])?.gate;
  }

  override fetch(request: Request): Response {
    const { name = '', owner = '' } = Object.fromEntries(new URL(request.url).searchParams);
    return this.#parts.harnesses.accept({ name, owner });
  }

  override async webSocketMessage(socket: WebSocket, data: string | ArrayBuffer): Promise<void> {
    const frame = parseFrame(String(data));
    try {
      if (isRefusal(frame)) tell(socket, { type: 'refused', ...refusalBody(frame) });
      else if (frame.type === 'activity') await stream(this.#parts, frame.lease, frame.steps);
      else await this.#step(() => this.#heard(socket, frame));
    } catch (error) {
      logFault('hearing a harness', error, { agent: this.#parts.pubkey });
    }
  }

  override webSocketClose(): Promise<void> {
    return this.#step(() => orphan(this.#parts, LIMITS.leaseGraceSeconds));
  }

  override webSocketError(): Promise<void> {
    return this.webSocketClose();
  }

  override alarm(): Promise<void> {
    this.#alarm.rang();
    return this.#oneAtATime(() => this.#advance());
  }

  async #heard(socket: WebSocket, frame: Exclude<HarnessFrame, { type: 'activity' }>): Promise<void> {
    if (frame.type === 'permission') return requestPermission(this.#parts, frame);
    if (frame.type === 'ready') this.#parts.harnesses.markReady(socket, frame);
    renew(this.#parts, socket, frame.holding);
    if (frame.type === 'ready') await takeBackUnheld(this.#parts, frame.instance, frame.holding);
  }

  async #posted(lease: Lease, postId: string, binding: RunBinding | undefined): Promise<void> {
    const { inbox } = this.#parts;
    const held = inbox.heldUnder(lease);
    if (!held) return;
    const run = { ...held, postId };
    inbox.touch(run);
    if (binding?.answers) await conclude(this.#parts, run, { result: 'finished' }, binding.steered ?? 0);
  }

  /** Makes one change, and then does whatever has become due. */
  #step<Result>(change: () => Result | Promise<Result>): Promise<Result> {
    return this.#oneAtATime(async () => {
      // If this object dies on the way, the alarm takes over.
      this.#alarm.ringBy(Date.now() + RECOVERY_MS);
      const result = await change();
      await this.#advance();
      return result;
    });
  }

  async #advance(): Promise<void> {
    const round = new Round(this.#parts);
    const dueAt = await round.run();
    this.#failures = round.hasFailed ? this.#failures + 1 : 0;
    if (dueAt !== undefined) this.#alarm.ringBy(dueAt);
    if (round.hasFailed) this.#alarm.ringBy(Date.now() + backoffMs(this.#failures, 1000, 60_000));
  }
}
