import type {
  ContentBlock,
  RequestPermissionRequest,
  RequestPermissionResponse,
  SessionUpdate,
  StopReason,
} from '@agentclientprotocol/sdk';
import pLimit from 'p-limit';
import { type Ending, endingOf } from '../agent/turns/hand-in.ts';
import { type Fields, Posts } from '../agent/turns/posts.ts';
import { attachmentsIn, promptAfter, steerText } from '../agent/turns/prompt.ts';
import type { Totals } from '../agent/turns/reporter.ts';
import type { Transcript } from '../agent/turns/transcript.ts';
import type { Operation } from '../operations/operation.ts';
import type { Offer, Request, Steer, TurnReport } from '../protocol/harness.ts';
import { unlessAborted } from '../protocol/patience.ts';
import { isRefusal, type Outcome } from '../protocol/refusal.ts';
import type { MessageView } from '../protocol/views.ts';
import type { AgentProcess } from './agent-process.ts';
import { withArtifactsUploaded } from './artifacts.ts';
import { blocksOf } from './attachments.ts';
import type { Conversation, Surroundings } from './conversation.ts';
import { Exchange } from './exchange.ts';
import { BadSetting, reportOf } from './faults.ts';
import { log } from './log.ts';
import type { OwnerPermission } from './owner-permission.ts';
import { answerPermission } from './permissions.ts';
import { TurnRecord } from './turn-record.ts';

const CANCEL_GRACE_MS = 5000;

export interface TurnEnd extends Ending {
  totals: Totals;
}

/** One attempt at a run, from the offer to the moment that the agent stops. */
export class Turn {
  readonly offer: Offer;
  readonly permission: OwnerPermission;
  /** Those of the offer, and then the steers that the turn has taken. */
  readonly requests: Request[];
  /** The messages that the session has been given or has written. */
  readonly seen: string[] = [];
  readonly #surroundings: Surroundings;
  readonly #transcript: Transcript;
  readonly #record = new TurnRecord();
  readonly #posts: Posts;
  readonly #context: MessageView[];
  readonly #stop = new AbortController();
  readonly #inOrder = pLimit(1);
  #isPrompted = false;
  #agent: AgentProcess | undefined;
  /** Steers that come while the prompt is being put together wait for this. */
  readonly #steerInto = Promise.withResolvers<(steer: Steer) => Promise<void>>();
  #exchange: Exchange | undefined;
  #stoppedFor: TurnReport | undefined;
  #isOver = false;
  #timers: Partial<Record<'total' | 'idle' | 'grace', NodeJS.Timeout>> = {};

  constructor(offer: Offer, surroundings: Surroundings, transcript: Transcript, permission: OwnerPermission) {
    this.offer = offer;
    this.permission = permission;
    this.requests = [...offer.requests];
    this.#context = [...offer.context];
    this.#surroundings = surroundings;
    this.#transcript = transcript;
    this.#posts = new Posts(offer);
  }

  get steered(): number {
    return this.requests.length - this.offer.requests.length;
  }

  get lastRequest(): Request {
    return this.requests.at(-1) as Request;
  }

  /** Never throws: whatever goes wrong is how the turn ended. */
  async run(conversation: Conversation): Promise<TurnEnd> {
    const { turnTimeout, idleTimeout } = this.#surroundings.config;
    const { channel, lease } = this.offer;
    const facts = { channel: channel.id, run: lease.run_id };
    const timeOut = (name: string, seconds: number, reason: string): NodeJS.Timeout =>
      setTimeout(() => {
        if (name === 'idle' && this.permission.isWaiting) return void this.#timers.idle?.refresh();
        log.warn(`${name} timeout (${seconds}s) for channel ${channel.id} — cancelling`, facts);
        this.cancel({ result: 'failed', reason });
      }, seconds * 1000);
    this.#timers.total = timeOut('turn', turnTimeout, `its turn timed out after ${turnTimeout} s`);
    this.#timers.idle = timeOut(
      'idle',
      idleTimeout,
      `its turn timed out after ${idleTimeout} s without a sign of life`,
    );
    const end = await this.#converse(conversation).then(
      (stopReason) => {
        log.info(`turn complete for channel ${channel.id}: ${stopReason}`, facts);
        return endingOf(stopReason, this.#record.unpostedAnswer);
      },
      (error: unknown): Ending => {
        const report = this.#agent?.isRunning
          ? reportOf(error)
          : ({ result: 'interrupted', reason: 'its process exited' } as const);
        // An agent's reason may quote the conversation, so it goes to the asker and not to the log.
        const why = error instanceof BadSetting ? error.message : `${report.result}, see run ${lease.run_id}`;
        if (!this.#stoppedFor) log.warn(`turn failed for channel ${channel.id}: ${why}`, facts);
        return report;
      },
    );
    this.#isOver = true;
    conversation.callTool = undefined;
    for (const timer of Object.values(this.#timers)) clearTimeout(timer);
    this.#stop.abort();
    this.permission.withdraw();
    this.#transcript.closeCalls();
    if (this.#stoppedFor) log.info(`turn cancelled for channel ${channel.id}`, facts);
    const totals = { usage: this.#exchange?.usage, title: conversation.title };
    return { ...(this.#stoppedFor ?? end), text: this.#record.finalText || undefined, totals };
  }

  /** Asks the agent to stop, and ends its process tree if it has not after the grace. */
  cancel(report: TurnReport, graceMs = CANCEL_GRACE_MS): void {
    if (this.#isOver || this.#stoppedFor) return;
    this.#stoppedFor = report;
    this.#stop.abort();
    this.#exchange?.cancel();
    this.permission.withdraw();
    this.#timers.grace = setTimeout(() => void this.#agent?.stop(), graceMs);
  }

  steer(steer: Steer): void {
    if (this.#isPrompted) void this.#inOrder(async () => (await this.#steerInto.promise)(steer)).catch(() => {});
    else if (steer.number === undefined) this.#context.push({ ...steer.message, name: steer.asker.name });
    else if (steer.number === this.steered + 1) this.requests.push(steer);
  }

  async #converse(conversation: Conversation): Promise<StopReason> {
    const { signal } = this.#stop;
    signal.throwIfAborted();
    const agent = await unlessAborted(conversation.keeper.agent(), signal);
    this.#agent = agent;
    const sessionId = await conversation.open(agent, this.offer);
    this.#isPrompted = true;
    const shelf = {
      relay: this.#surroundings.client.relay,
      folder: conversation.folder,
      capabilities: agent.capabilities.promptCapabilities ?? {},
      signal,
    };
    const blocks = async (text: string, requests: Request[]): Promise<ContentBlock[]> => [
      ...(await blocksOf(shelf, attachmentsIn(requests))),
      { type: 'text', text },
    ];
    const { text, requests, seen } = promptAfter(this.offer, this.requests, this.#context, (id) =>
      conversation.hasSeen(id),
    );
    const prompt = await blocks([conversation.missedInstructions, text].filter(Boolean).join('\n\n'), requests);
    signal.throwIfAborted();
    this.seen.push(...seen);
    const exchange = new Exchange(agent, sessionId);
    this.#exchange = exchange;
    conversation.callTool = (operation, input) => this.#callTool(operation, input, conversation.cwd);
    const { channel, lease } = this.offer;
    log.info(`prompting agent for channel ${channel.id} (session ${sessionId}, ${this.requests.length} event(s))`, {
      channel: channel.id,
      run: lease.run_id,
    });
    this.#steerInto.resolve(async (steer) => {
      // A request that is left out stays out, and so do those after it: the relay counts them.
      if (steer.number !== undefined && steer.number !== this.steered + 1) return;
      await exchange.steer(await blocks(steerText(steer), [steer]), steer.endsWait, () => this.#took(steer));
    });
    const { terms } = this.offer;
    // Another agent's title may be the start of its prompt, which can quote other channels.
    if (agent.isBuiltIn) agent.titleListeners.set(sessionId, (title) => this.#entitle(conversation, title));
    const stopReason = await exchange.run(prompt, terms && { sprout: terms }, {
      onUpdate: (update) => this.#onUpdate(update),
      onPermission: (request) => this.#onPermission(request),
    });
    if (exchange.answer) this.#record.answeredWith(exchange.answer.answer, exchange.answer.followsWork ?? false);
    return stopReason;
  }

  #entitle(conversation: Conversation, title: string): void {
    conversation.entitle(title);
    const binding = { lease: this.offer.lease };
    if (this.#isOver)
      void this.#surroundings.client.call('record_turn', { steps: [], title: conversation.title }, { binding });
  }

  #took(steer: Steer): void {
    log.info(`steered a message into the turn for channel ${this.offer.channel.id}`);
    this.seen.push(steer.message.event_id);
    this.#record.askedAgain();
    if (steer.number !== undefined) this.requests.push(steer);
  }

  #onUpdate(update: SessionUpdate): void {
    this.#timers.idle?.refresh();
    this.#record.onUpdate(update);
    this.#transcript.onUpdate(update, (call) => this.#record.join(call));
  }

  async #onPermission(request: RequestPermissionRequest): Promise<RequestPermissionResponse> {
    const decision = await this.permission.decide(this.#record.join(request.toolCall));
    if (!this.#isOver) this.#timers.idle?.refresh();
    return answerPermission(request, decision);
  }

  async #callTool(operation: Operation, given: Fields, cwd: string): Promise<Outcome<Fields>> {
    const { client } = this.#surroundings;
    const { signal } = this.#stop;
    this.#timers.idle?.refresh();
    this.#record.toolCallBegan();
    const prepared =
      operation.name === 'complete_task'
        ? await withArtifactsUploaded(client.relay, cwd, given, signal)
        : { input: this.#posts.complete(operation, given, this.lastRequest) };
    if (isRefusal(prepared)) return prepared;
    const output = await client.invoke(operation, prepared.input, { binding: { lease: this.offer.lease }, signal });
    const postId = isRefusal(output) ? undefined : this.#posts.idIfHere(operation, output);
    if (postId) {
      this.#record.postedInThread();
      this.seen.push(postId);
    }
    return output;
  }
}
