import pLimit from 'p-limit';
import type { Ask } from '../../core/asks.ts';
import { leaseOf } from '../../core/runs.ts';
import type { Launch, LaunchRequest } from '../../core/scripts/launch.ts';
import type { MailRequest } from '../../core/sending.ts';
import type { ChildRequest, InboxRequest } from '../../operations/ports.ts';
import type { Env } from '../../platform/env.ts';
import { logFault } from '../../platform/log.ts';
import type {
  AgentApi,
  AgentPresence,
  AgentWrite,
  Delivery,
  Mailed,
  Published,
  TaskEnded,
  Wake,
} from '../../platform/object-apis.ts';
import { Objects } from '../../platform/objects.ts';
import { backoffMs } from '../../protocol/backoff.ts';
import type { ChainDecision } from '../../protocol/budgets.ts';
import {
  type Decision,
  type HarnessFrame,
  harnessFrameSchema,
  LEASE_LOST,
  type Lease,
  type RunBinding,
  type TurnReport,
} from '../../protocol/harness.ts';
import type { Gate, HostedState } from '../../protocol/identity.ts';
import { exceedsBytes, LIMITS } from '../../protocol/limits.ts';
import type { InboxItem, InboxView } from '../../protocol/mail.ts';
import {
  isRefusal,
  type Outcome,
  oversizedRequest,
  parseJson,
  parseWith,
  type Refusal,
  refusalBody,
} from '../../protocol/refusal.ts';
import type { ToolUse } from '../../protocol/steps.ts';
import type { Cause, RunStatus } from '../../protocol/views.ts';
import { Alarm } from '../shared/alarm.ts';
import { ArchivedObject } from '../shared/archived-object.ts';
import { migrate } from '../shared/schema.ts';
import { close } from '../shared/sockets.ts';
import { stopAwaiting } from './awaits.ts';
import { followDecision } from './budgets.ts';
import { beginChild, launchScript } from './children.ts';
import { conclude } from './endings.ts';
import { Harnesses, tell } from './harnesses.ts';
import { HOSTED_KEY } from './hosting.ts';
import { INBOX_SCHEMA, Inbox } from './inbox.ts';
import { takeIn } from './intake.ts';
import { answerItem, checkConsumer, endTaskItem, itemToEnd, resolveItem } from './items.ts';
import { orphan, renew, takeBackUnheld } from './leases.ts';
import { LEDGER_SCHEMA, Ledger } from './ledger.ts';
import { MAILBAG_SCHEMA, Mailbag } from './mailbag.ts';
import { DISABLED_KEY, type Parts } from './parts.ts';
import { beginPause, liftPause } from './pause.ts';
import { decide, findRequest, requestPermission } from './permissions.ts';
import { detach, isOnline } from './presence.ts';
import { checkInbox, readItem } from './reading.ts';
import { Round } from './round.ts';
import { sendMail } from './sending.ts';
import { SENT_SCHEMA, SentMail } from './sent-mail.ts';
import { activeRun } from './stacks.ts';
import { stream } from './stream.ts';
import { Waiters } from './waiters.ts';
import {
  causeOfCall,
  forwardWrites,
  isPostIn,
  NOT_POSTED,
  noteReply,
  runBehind,
  runWithholding,
  withhold,
} from './writes.ts';

const MIGRATIONS = [INBOX_SCHEMA + LEDGER_SCHEMA + SENT_SCHEMA + MAILBAG_SCHEMA];
const RECOVERY_MS = 5000;

function parseFrame(text: string): Outcome<HarnessFrame> {
  const json = exceedsBytes(text, LIMITS.requestBytes)
    ? oversizedRequest(LIMITS.requestBytes)
    : parseJson(text, 'harness frame');
  return isRefusal(json) ? json : parseWith(harnessFrameSchema, json.value, 'harness frame');
}

/** One agent: its inbox, its leases and its harnesses' sockets. All of its writes pass through here. */
export class Agent extends ArchivedObject implements AgentApi {
  readonly #parts: Parts;
  readonly #waiters: Waiters;
  readonly #alarm = new Alarm(this.ctx.storage);
  readonly #oneAtATime = pLimit(1);
  #failures = 0;

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    migrate(ctx.storage, MIGRATIONS);
    const { kv, sql } = ctx.storage;
    const pubkey = ctx.id.name as string;
    const stores = {
      kv,
      inbox: new Inbox(sql),
      ledger: new Ledger(sql, pubkey),
      sentMail: new SentMail(sql),
      mailbag: new Mailbag(sql),
    };
    this.#parts = { pubkey, env, objects: new Objects(env), harnesses: new Harnesses(ctx), ...stores };
    this.#waiters = new Waiters(ctx, this.#parts);
  }

  deliver(deliveries: Delivery[]): Promise<string | undefined> {
    return this.#step(async () => {
      for (const delivery of deliveries) await takeIn(this.#parts, delivery);
      return this.#parts.ledger.find(deliveries[0]?.ask.id ?? '')?.runId;
    });
  }

  async publish(writes: AgentWrite[]): Promise<Published> {
    // Only a call over HTTP can end an item or a turn, and it brings one write.
    const [first] = writes;
    if (first?.endsItem) return this.#step(() => answerItem(this.#parts, first));
    if (first && runWithholding(this.#parts, first) && (await this.#step(() => withhold(this.#parts, first))))
      return { receipts: [NOT_POSTED], wakes: [] };
    const held = this.#parts.inbox.inPhase('held');
    const published = await forwardWrites(this.#parts, writes, held);
    for (const [position, write] of writes.entries()) {
      const [run, receipt] = [runBehind(write, held), published.receipts[position]];
      if (!receipt || isRefusal(receipt)) continue;
      if (run && isPostIn(run, write))
        await this.#step(() => this.#posted(leaseOf(run), receipt.event_id, write.binding));
      else if (!run && activeRun(this.#parts))
        await this.#oneAtATime(() => noteReply(this.#parts, write, receipt.event_id));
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

  setHosted(state: HostedState): Promise<void> {
    const parts = this.#parts;
    return this.#step(async () => {
      parts.kv.put(HOSTED_KEY, state);
      // It may have another key or provider now.
      liftPause(parts);
      this.personaChanged();
      for (const run of state === 'paused' ? parts.inbox.inPhase('held') : [])
        await conclude(parts, run, { result: 'released' });
    });
  }

  resume(): Promise<void> {
    return this.#step(() => {});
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

  presence(): AgentPresence {
    const { harnesses } = this.#parts;
    return { isOnline: isOnline(this.#parts), gate: (harnesses.worker ?? harnesses.ready()[0])?.gate };
  }

  causeOfCall(root: string, binding?: RunBinding): Outcome<Cause> {
    return causeOfCall(this.#parts, root, binding);
  }

  launchScript(request: LaunchRequest, binding?: RunBinding): Promise<Outcome<Launch>> {
    return this.#step(() => launchScript(this.#parts, request, binding));
  }

  beginChild(request: ChildRequest, binding: RunBinding): Promise<Outcome<{ runId: string; wakes: Wake[] }>> {
    return this.#step(() => beginChild(this.#parts, request, binding));
  }

  detach(instance: string): Promise<void> {
    return this.#step(() => detach(this.#parts, instance));
  }

  sendMail(request: MailRequest, gate: Gate | undefined, binding?: RunBinding): Promise<Outcome<Mailed>> {
    return this.#step(() => sendMail(this.#parts, request, gate, binding));
  }

  checkInbox(request: InboxRequest, binding?: RunBinding): Promise<InboxView> {
    return checkInbox(this.#parts, (change) => this.#step(change), request, binding !== undefined);
  }

  readItem(id: string): Promise<Outcome<InboxItem>> {
    return readItem(this.#parts, id);
  }

  itemToEnd(id: string, binding?: RunBinding): Outcome<{ ask: Ask; isNote: boolean }> {
    const found = itemToEnd(this.#parts, id, binding);
    return isRefusal(found) ? found : { ask: found.ask, isNote: !found.run };
  }

  resolveItem(id: string, binding?: RunBinding): Promise<Refusal | undefined> {
    return this.#step(() => resolveItem(this.#parts, id, binding));
  }

  checkConsumer(binding?: RunBinding): Refusal | undefined {
    return checkConsumer(this.#parts, binding);
  }

  taskEnded(ended: TaskEnded): Promise<void> {
    return this.#step(() => endTaskItem(this.#parts, ended));
  }

  async stopAwaiting(mailId: string): Promise<void> {
    await this.#step(() => stopAwaiting(this.#parts, mailId));
  }

  keepNotice(ask: Ask): void {
    this.#parts.ledger.note(ask.id, { ask });
  }

  chainDecided(root: string, decision: ChainDecision, stop: number): Promise<void> {
    return this.#step(() => followDecision(this.#parts, root, decision, stop));
  }

  override fetch(request: Request): Response {
    const { name = '', owner = '', waits } = Object.fromEntries(new URL(request.url).searchParams);
    return waits ? this.#waiters.accept() : this.#parts.harnesses.accept({ name, owner });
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

  override async webSocketClose(socket: WebSocket): Promise<void> {
    if (this.#waiters.includes(socket)) close(socket, 1000, 'the wait is over');
    else await this.#step(() => orphan(this.#parts, LIMITS.leaseGraceSeconds));
  }

  override webSocketError(socket: WebSocket): Promise<void> {
    return this.webSocketClose(socket);
  }

  override alarm(): Promise<void> {
    this.#alarm.rang();
    return this.#oneAtATime(() => this.#advance(true));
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

  async #advance(isOverdue = false): Promise<void> {
    const round = new Round(this.#parts, isOverdue);
    const dueAt = await round.run();
    this.#waiters.release();
    this.#failures = round.hasFailed ? this.#failures + 1 : 0;
    if (dueAt !== undefined) this.#alarm.ringBy(dueAt);
    if (round.hasFailed) this.#alarm.ringBy(Date.now() + backoffMs(this.#failures, 1000, 60_000));
  }
}
