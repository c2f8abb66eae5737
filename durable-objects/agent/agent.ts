import { DurableObject } from 'cloudflare:workers';
import pLimit from 'p-limit';
import { type Ask, answered } from '../../core/asks.ts';
import type { Env } from '../../platform/env.ts';
import { logFault } from '../../platform/log.ts';
import type { AgentApi, AgentWrite, Published } from '../../platform/object-apis.ts';
import { Objects } from '../../platform/objects.ts';
import { backoffMs } from '../../protocol/backoff.ts';
import { harnessFrameSchema, type Lease, sameLease, type TurnReport } from '../../protocol/harness.ts';
import { isRefusal, type Outcome, parseJson, parseWith, refusalBody } from '../../protocol/refusal.ts';
import type { RunStatus } from '../../protocol/views.ts';
import { Alarm } from '../shared/alarm.ts';
import { migrate } from '../shared/schema.ts';
import { Desk } from './desk.ts';
import { Harnesses, tell } from './harnesses.ts';
import { type Active, INBOX_SCHEMA, Inbox } from './inbox.ts';
import { forwardWrites } from './writes.ts';

const MIGRATIONS = [INBOX_SCHEMA];
const RECOVERY_MS = 5000;

/** One agent: its inbox, its leases and its harness's socket. All of its writes pass through here. */
export class Agent extends DurableObject<Env> implements AgentApi {
  readonly #pubkey = this.ctx.id.name as string;
  readonly #objects = new Objects(this.env);
  readonly #inbox = new Inbox(this.ctx.storage);
  readonly #harnesses = new Harnesses(this.ctx);
  readonly #alarm = new Alarm(this.ctx.storage);
  readonly #oneAtATime = pLimit(1);
  readonly #desk: Desk;
  #failures = 0;

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    migrate(ctx.storage, MIGRATIONS);
    const { kv } = ctx.storage;
    this.#desk = new Desk({ env, kv, objects: this.#objects, inbox: this.#inbox, harnesses: this.#harnesses });
  }

  deliver(ask: Ask, reasonToRefuse?: string): Promise<void> {
    return this.#step(() => this.#desk.accept(ask, reasonToRefuse));
  }

  async publish(writes: AgentWrite[]): Promise<Published> {
    const { active } = this.#inbox;
    const published = await forwardWrites(this.#objects, this.#pubkey, writes, active);
    for (const [position, receipt] of published.receipts.entries()) {
      if (!active || isRefusal(receipt) || receipt.root_event_id !== active.ask.threadId) continue;
      await this.#step(() => this.#postedInThread(active, writes[position] as AgentWrite, receipt.event_id));
    }
    return published;
  }

  report(lease: Lease, report: TurnReport): Promise<Outcome<{ status: RunStatus }>> {
    return this.#step(() => this.#desk.report(lease, report));
  }

  revoke(disabled: boolean): Promise<void> {
    return this.#step(() => this.#desk.revoke(disabled));
  }

  isOnline(): boolean {
    return this.#harnesses.ready().length > 0;
  }

  override fetch(): Response {
    return this.#harnesses.accept();
  }

  override async webSocketMessage(socket: WebSocket, data: string | ArrayBuffer): Promise<void> {
    const json = parseJson(String(data), 'harness frame');
    const frame = isRefusal(json) ? json : parseWith(harnessFrameSchema, json.value, 'harness frame');
    if (isRefusal(frame)) tell(socket, { type: 'refused', ...refusalBody(frame) });
    else await this.#step(() => this.#desk.heardFrom(socket, frame));
  }

  override webSocketClose(): Promise<void> {
    return this.#step(() => {});
  }

  override alarm(): Promise<void> {
    this.#alarm.rang();
    return this.#oneAtATime(() => this.#advance());
  }

  async #postedInThread({ ask, lease }: Active, { event, binding }: AgentWrite, postId: string): Promise<void> {
    const { active } = this.#inbox;
    if (binding?.answers) await this.#desk.settle(ask, answered(ask, postId), event.content);
    else if (active && sameLease(active.lease, lease)) this.#inbox.active = { ...active, postId };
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
    try {
      const dueAt = await this.#desk.advance();
      this.#failures = 0;
      if (dueAt !== undefined) this.#alarm.ringBy(dueAt);
    } catch (error) {
      logFault('advancing an inbox', error, { agent: this.#pubkey });
      this.#alarm.ringBy(Date.now() + backoffMs(++this.#failures, 1000, 60_000));
    }
  }
}
