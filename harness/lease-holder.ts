import { stayConnected } from '../client/socket.ts';
import { type AgentFrame, HARNESS_PATH, type HarnessFrame, type Lease } from '../protocol/harness.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isRefusal, type Refusal } from '../protocol/refusal.ts';
import { ChannelList } from './channel-list.ts';
import type { Surroundings } from './conversation.ts';
import type { Conversations } from './conversations.ts';
import { log } from './log.ts';
import { Workload } from './workload.ts';

const RENEW_MS = (LIMITS.leaseSeconds * 1000) / 3;

const DETACH_MS = 1000;

export interface Terms {
  instance: string;
  steers: boolean;
  builtIn: boolean;
  /** Called whenever the persona that the relay keeps may have changed. */
  refreshPersona(): void;
}

/** Holds the socket to the agent's object, and passes what it hears to the turns. */
export class LeaseHolder {
  readonly #surroundings: Surroundings;
  readonly #terms: Terms;
  readonly #workload: Workload;
  readonly #channels = new ChannelList();
  readonly #shutdown = new AbortController();
  #send: ((frame: HarnessFrame) => void) | undefined;
  #connections = 0;

  constructor(surroundings: Surroundings, conversations: Conversations, terms: Terms) {
    this.#surroundings = surroundings;
    this.#terms = terms;
    this.#workload = new Workload(surroundings, conversations, (frame) => this.#send?.(frame));
  }

  /** Runs until `stop` aborts, the owner shuts the harness down, or the relay refuses it for good. */
  async serve(stop: AbortSignal): Promise<Refusal | undefined> {
    const renewals = setInterval(() => this.#renew(), RENEW_MS);
    const refusal = await stayConnected<AgentFrame>(
      this.#surroundings.client.relay,
      {
        path: () => HARNESS_PATH,
        onOpen: (send) => this.#greet(send),
        onFrame: (frame) => this.#receive(frame),
        onLost: (why) => {
          if (this.#send) log.warn(`relay connection lost — reconnecting (${why.message})`);
          this.#send = undefined;
        },
      },
      AbortSignal.any([stop, this.#shutdown.signal]),
    );
    this.#send = undefined;
    clearInterval(renewals);
    log.info('detaching from the relay');
    await this.#workload.release();
    if (!refusal) await this.#detach();
    return refusal;
  }

  /** After the turns, so that nobody hears of it while this harness can still write. */
  async #detach(): Promise<void> {
    const options = { signal: AbortSignal.timeout(DETACH_MS), patienceMs: 0 };
    const outcome = await this.#surroundings.client.call('detach_harness', { instance: this.#terms.instance }, options);
    if (isRefusal(outcome)) log.warn(`could not tell the relay of the detachment: ${outcome.message}`);
    else log.info('detached');
  }

  get #holding(): Lease[] {
    return this.#workload.turns.map(({ offer }) => offer.lease);
  }

  #greet(send: (frame: HarnessFrame) => void): void {
    const { config, client } = this.#surroundings;
    const { instance, steers, builtIn } = this.#terms;
    this.#send = send;
    send({
      type: 'ready',
      instance,
      holding: this.#holding,
      slots: config.parallel,
      steers,
      builtIn,
      gate: config.respondTo,
    });
    this.#renew();
    if (this.#connections++ > 0) this.#terms.refreshPersona();
    log.info(this.#connections === 1 ? `connected to relay at ${config.relayUrl}` : 'relay reconnected');
    void this.#channels.discover(client);
  }

  #renew(): void {
    const holding = this.#holding;
    if (holding.length > 0) this.#send?.({ type: 'renew', holding });
    for (const { permission } of this.#workload.turns) permission.askAgain();
  }

  #receive(frame: AgentFrame): void {
    switch (frame.type) {
      case 'offer':
        this.#channels.note(frame.channel.id);
        this.#workload.take(frame);
        this.#renew();
        break;
      case 'steer':
        this.#workload.turnUnder(frame.lease)?.steer(frame);
        break;
      case 'decision':
        this.#workload.turnUnder(frame.lease)?.permission.hear(frame.number, frame.decision);
        break;
      case 'lost':
        this.#workload.lose(frame.lease);
        break;
      case 'persona':
        this.#terms.refreshPersona();
        break;
      case 'standing':
        if (frame.standby) log.warn('another harness works for this agent — standing by');
        else log.info('taking over from the other harness');
        break;
      case 'shutdown':
        log.info("shutting down at the owner's command");
        this.#shutdown.abort();
        break;
      case 'refused':
        log.error(`the relay refused a frame: ${frame.error}`);
        break;
    }
  }
}
