import type { SessionUpdate, ToolCallUpdate } from '@agentclientprotocol/sdk';
import pLimit from 'p-limit';
import type { McpServers } from '../../../agent/mcp-servers.ts';
import { reportOf } from '../../../agent/model-faults.ts';
import { Session, type Shelf } from '../../../agent/session.ts';
import { isAmong, Turn } from '../../../agent/turn.ts';
import { type Ending, endingOf, handIn } from '../../../agent/turns/hand-in.ts';
import { type Fields, Posts } from '../../../agent/turns/posts.ts';
import { harnessInstructions, promptAfter, steerText } from '../../../agent/turns/prompt.ts';
import { Reporter, type Totals } from '../../../agent/turns/reporter.ts';
import { Transcript } from '../../../agent/turns/transcript.ts';
import { replay } from '../../../agent/updates.ts';
import { webTools } from '../../../agent/web/tools.ts';
import { REASONS } from '../../../core/gate.ts';
import { type Operation, takesKey } from '../../../operations/operation.ts';
import { hasReachedTokenCap } from '../../../platform/d1/budgets.ts';
import { accessOf } from '../../../platform/hosting.ts';
import { logFault } from '../../../platform/log.ts';
import type { HarnessFrame, Offer, Request, Steer } from '../../../protocol/harness.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { unlessAborted } from '../../../protocol/patience.ts';
import { isRefusal, type Outcome } from '../../../protocol/refusal.ts';
import type { Usage } from '../../../protocol/steps.ts';
import { withAttachments } from './attachments.ts';
import { codeTools } from './code-tools.ts';
import { hasPostedLast, notePost, see, seenBy } from './seen.ts';
import type { HostParts, Setup } from './setup.ts';
import { sessionShelf } from './shelves.ts';
import { connectServers, relayTools, webOf } from './toolbox.ts';

// Four turns then stay within the agent's allowance of signals.
const MERGE_MS = 200;

/** Of one lease. The rest is in the session. */
interface Progress {
  steers: Request[];
  usage?: Usage;
}

/** One lease of a hosted agent, from its offer until the relay has its result. Begun again, it goes on where it was. */
export class HostedTurn {
  readonly offer: Offer;
  /** What is left to do once its session is free for another turn. */
  afterwards: Promise<void> | undefined;
  #turn: Turn | undefined;
  readonly #parts: HostParts;
  readonly #stored: { get(): Progress; put(changes: Partial<Progress>): void };
  readonly #tell: (frame: HarnessFrame) => void;
  readonly #lost = new AbortController();
  readonly #inOrder = pLimit(1);
  /** Steers that come before the prompt wait for this. */
  readonly #steerInto = Promise.withResolvers<(steer: Steer) => Promise<void>>();

  constructor(parts: HostParts, offer: Offer, shelf: Shelf, key: string, tell: (frame: HarnessFrame) => void) {
    this.#parts = parts;
    this.offer = offer;
    this.#tell = tell;
    const get = (): Progress => shelf.get(key) ?? { steers: [] };
    this.#stored = { get, put: (changes) => shelf.put(key, { ...get(), ...changes }) };
  }

  get isLost(): boolean {
    return this.#lost.signal.aborted;
  }

  lose(): void {
    this.#lost.abort();
  }

  /** One that is not taken waits for another turn. */
  steer(steer: Steer): void {
    this.#inOrder(async () => (await this.#steerInto.promise)(steer)).catch(() => {});
  }

  async run(setup: Setup | undefined): Promise<void> {
    if (!setup || this.isLost) return;
    const { offer } = this;
    const { signal } = this.#lost;
    const session = new Session(sessionShelf(this.#parts.storage.kv, `${offer.session}:${offer.epoch}`));
    const reporter = new Reporter(offer.lease, { client: setup.client, send: this.#tell, mergeMs: MERGE_MS });
    const transcript = new Transcript((step, isNew) => reporter.changed(step, isNew));
    const connecting = connectServers(this.#parts.env, setup);
    const servers = await unlessAborted(connecting, signal).catch(() => void connecting.then((late) => late.close()));
    if (!servers) return;
    const ending = await this.#converse(setup, session, servers, reporter, transcript).catch(
      (error: unknown): Ending => {
        logFault('running a hosted turn', error, { run: offer.lease.run_id });
        return { result: 'faulted', reason: 'the relay could not finish its turn' };
      },
    );
    transcript.closeCalls();
    const totalsNow = (): Totals => ({ usage: this.#stored.get().usage, title: session.title });
    const totals = totalsNow();
    await Promise.all([reporter.finish(totals, signal), servers.close()]);
    const answerId = this.isLost
      ? undefined
      : await handIn(setup.client, this.#parts.agent, { offer, requests: this.#requests }, ending, signal);
    if (typeof answerId === 'string') see(session, [answerId]);
    this.afterwards = this.#turn?.titling?.then(() =>
      session.title === totals.title ? undefined : reporter.save(signal, totalsNow()),
    );
  }

  get #requests(): Request[] {
    return [...this.offer.requests, ...this.#stored.get().steers];
  }

  async #converse(
    setup: Setup,
    session: Session,
    servers: McpServers,
    reporter: Reporter,
    transcript: Transcript,
  ): Promise<Ending> {
    const { env, agent } = this.#parts;
    const { offer } = this;
    const { hosting, identity, persona } = setup;
    const { signal } = this.#lost;
    const [web, calls] = [webOf(env), new Map<string, ToolCallUpdate>()];
    const emit = (update: SessionUpdate): void =>
      transcript.onUpdate(
        update,
        (call) =>
          calls.set(call.toolCallId, { ...calls.get(call.toolCallId), ...call }).get(call.toolCallId) as ToolCallUpdate,
      );
    const code = await codeTools({ env, agent, offer, web: hosting.network ? web : undefined });
    const fixed = [
      ...relayTools(setup, (...call) => this.#callRelay(setup, session, ...call)),
      ...webTools(web),
      ...servers.tools,
    ];
    const deadline = Date.now() + LIMITS.hostedTurnSeconds * 1000;
    let isCapped: Promise<boolean> | undefined;
    const turn = new Turn({
      session,
      signal,
      emit,
      model: { ...accessOf(env, setup), model: hosting.model, contextTokens: hosting.context_tokens },
      instructions: [harnessInstructions(identity, persona), ...servers.instructions],
      terms: offer.terms ?? {},
      tools: () => [...fixed, ...code()],
      allows: (tool) => isAmong(hosting.tools, tool),
      hook: (name) => servers.hook(name, signal),
      spend: (spent) => this.#spend(spent),
      afterReply: () => {
        // Beside the calls, so that the next step seldom waits for it.
        isCapped = reporter.save(signal, this.#stored.get()).then(() => hasReachedTokenCap(env, agent));
        isCapped.catch(() => {});
      },
      async beforeStep() {
        if (Date.now() > deadline) return `its turn timed out after ${LIMITS.hostedTurnSeconds} s`;
        return (await isCapped) ? REASONS.tokensCapped : undefined;
      },
    });
    this.#turn = turn;
    await this.#prompt(setup, session, turn, emit);
    const end = await turn.run();
    if ('fault' in end) return reportOf(end.fault);
    return {
      ...endingOf(end.stopReason, hasPostedLast(session) && !end.followsWork ? undefined : end.answer || undefined),
      text: end.answer,
    };
  }

  /** A turn that an earlier life or an earlier lease has begun is given only what it has not seen. */
  async #prompt(setup: Setup, session: Session, turn: Turn, emit: (update: SessionUpdate) => void): Promise<void> {
    const { offer } = this;
    const { lease, turns, requests, context } = offer;
    const hasSeen = (eventId: string): boolean => seenBy(session).includes(eventId);
    const add = async (request: Request & Pick<Steer, 'endsWait'>): Promise<boolean> => {
      if (!turn.steer(await withAttachments(setup, { lease }, [request], steerText(request)), request.endsWait))
        return false;
      see(session, [request.message.event_id]);
      notePost(session, undefined);
      return true;
    };
    const id = `${lease.run_id}:${turns}`;
    if (session.facts.turn?.id === id) {
      for (const update of replay(session, session.turn.from)) emit(update);
      for (const request of requests.filter(({ message }) => !hasSeen(message.event_id))) await add(request);
    } else {
      const prompt = promptAfter(offer, requests, context, hasSeen);
      turn.begin(id, await withAttachments(setup, { lease }, prompt.requests, prompt.text));
      see(session, prompt.seen);
      notePost(session, undefined);
    }
    this.#steerInto.resolve(async (steer) => {
      const { steers } = this.#stored.get();
      // A request that is left out stays out, and so do those after it: the relay counts them.
      if (steer.number !== undefined && steer.number !== steers.length + 1) return;
      if ((await add(steer)) && steer.number !== undefined) this.#stored.put({ steers: [...steers, steer] });
    });
  }

  #spend({ input_tokens, output_tokens }: Usage): void {
    const { usage = { input_tokens: 0, output_tokens: 0 } } = this.#stored.get();
    this.#stored.put({
      usage: { input_tokens: usage.input_tokens + input_tokens, output_tokens: usage.output_tokens + output_tokens },
    });
  }

  async #callRelay(
    { invoke }: Setup,
    session: Session,
    operation: Operation,
    given: Fields,
    key: string,
  ): Promise<Outcome<Fields>> {
    const { lease, epoch, turns } = this.offer;
    const posts = new Posts(this.offer);
    const keyed = takesKey(operation)
      ? { ...given, idempotency_key: given.idempotency_key ?? `${lease.run_id}:${epoch}:${turns}:${key}` }
      : given;
    const output = await invoke(operation, posts.complete(operation, keyed, this.#requests.at(-1) as Request), {
      lease,
    });
    const postId = isRefusal(output) ? undefined : posts.idIfHere(operation, output);
    if (postId) {
      see(session, [postId]);
      notePost(session, key);
    }
    return output;
  }
}
