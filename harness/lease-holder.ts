import type { SproutClient } from '../client/client.ts';
import { stayConnected } from '../client/socket.ts';
import { type AgentFrame, HARNESS_PATH, type HarnessFrame, type Offer, sameLease } from '../protocol/harness.ts';
import { LIMITS } from '../protocol/limits.ts';
import type { Refusal } from '../protocol/refusal.ts';
import { handIn, reportTurn } from './hand-in.ts';
import { log } from './log.ts';
import type { Turns } from './turns.ts';

const RENEW_MS = (LIMITS.leaseSeconds * 1000) / 3;
const PARTING_MS = 2000;

interface Held {
  offer: Offer;
  abandon: AbortController;
}

/** Holds the socket to the agent's object, and works on one lease at a time. */
export class LeaseHolder {
  readonly #client: SproutClient;
  readonly #turns: Turns;
  readonly #instance = crypto.randomUUID();
  #held: Held | undefined;
  #work: Promise<void> = Promise.resolve();
  #send: ((frame: HarnessFrame) => void) | undefined;

  constructor(client: SproutClient, turns: Turns) {
    this.#client = client;
    this.#turns = turns;
  }

  /** Runs until `stop` aborts, or until the relay refuses the harness for good. */
  async serve(stop: AbortSignal): Promise<Refusal | undefined> {
    const { relay } = this.#client;
    const renewals = setInterval(() => this.#held && this.#say('renew'), RENEW_MS);
    let connections = 0;
    const refusal = await stayConnected<AgentFrame>(
      relay,
      {
        path: () => HARNESS_PATH,
        onOpen: (send) => {
          this.#send = send;
          this.#say('ready');
          log.info(connections++ === 0 ? `connected to relay at ${relay.url}` : 'relay reconnected');
        },
        onFrame: (frame) => this.#receive(frame),
        onLost: (why) => {
          if (this.#send) log.warn(`relay connection lost — reconnecting (${why.message})`);
          this.#send = undefined;
        },
      },
      stop,
    );
    clearInterval(renewals);
    await this.#giveBack();
    return refusal;
  }

  #say(type: HarnessFrame['type']): void {
    this.#send?.({ type, instance: this.#instance, holding: this.#held?.offer.lease ?? null });
  }

  #receive(frame: AgentFrame): void {
    if (frame.type === 'refused') log.error(`the relay refused a frame: ${frame.error}`);
    else if (frame.type === 'offer') this.#take(frame);
    else if (sameLease(frame.lease, this.#held?.offer.lease)) this.#held?.abandon.abort();
  }

  #take(offer: Offer): void {
    // The relay offers one lease at a time, so a new offer means that the last is over.
    this.#held?.abandon.abort();
    const held = { offer, abandon: new AbortController() };
    const { signal } = held.abandon;
    this.#held = held;
    this.#work = this.#work.then(async () => {
      const end = signal.aborted ? undefined : await this.#turns.take(offer, signal);
      if (end && !signal.aborted) await handIn(this.#client, offer, end, signal);
      if (this.#held === held) this.#held = undefined;
    });
  }

  /** Lets the next harness have the run at once. */
  async #giveBack(): Promise<void> {
    const held = this.#held;
    if (!held) return;
    held.abandon.abort();
    const report = { result: 'interrupted', reason: 'its harness was stopped' } as const;
    await reportTurn(this.#client, held.offer, report, AbortSignal.timeout(PARTING_MS));
  }
}
