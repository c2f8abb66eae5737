import { handIn } from '../../agent/turns/hand-in.ts';
import { Reporter } from '../../agent/turns/reporter.ts';
import { stayConnected } from '../../client/socket.ts';
import { type AgentFrame, HARNESS_PATH, type HarnessFrame, type Offer } from '../../protocol/harness.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { orThrow } from '../../scripts/local/relay.ts';
import type { Member } from './member.ts';

const MERGE_MS = 100;

/**
 * A harness without an agent's process, so that hundreds fit in one. It dials, streams and answers by the real one's code.
 * It renews no lease, so a turn has to end within one.
 */
export class WireHarness {
  readonly instance = crypto.randomUUID();
  onOffer: (offer: Offer) => void = () => {};
  onLost: () => void = () => {};
  send: (frame: HarnessFrame) => void = () => {};
  readonly #agent: Member;
  readonly #signal: AbortSignal;

  constructor(agent: Member, signal: AbortSignal) {
    this.#agent = agent;
    this.#signal = signal;
  }

  async attach(): Promise<this> {
    const opened = Promise.withResolvers<unknown>();
    const terms = { slots: LIMITS.parallelTurns, steers: false, builtIn: false, gate: 'members' } as const;
    const ended = stayConnected<AgentFrame>(
      this.#agent.client.relay,
      {
        path: () => HARNESS_PATH,
        onOpen: (send) => {
          this.send = send;
          opened.resolve(send({ type: 'ready', instance: this.instance, holding: [], ...terms }));
        },
        onFrame: (frame) => {
          if (frame.type !== 'offer') return;
          this.send({ type: 'renew', holding: [frame.lease] });
          this.onOffer(frame);
        },
        onLost: () => this.onLost(),
      },
      this.#signal,
    );
    orThrow(await Promise.race([opened.promise, ended]));
    return this;
  }

  /** Streams `text`, stores it in the transcript, and posts it as the answer. */
  async answer(offer: Offer, text: string): Promise<void> {
    const { client, pubkey } = this.#agent;
    const reporter = new Reporter(offer.lease, { client, send: (frame) => this.send(frame), mergeMs: MERGE_MS });
    reporter.changed({ number: 0, type: 'text', text }, true);
    await reporter.finish({ usage: { input_tokens: 2000, output_tokens: text.length } }, this.#signal);
    const turn = { offer, requests: offer.requests };
    orThrow(await handIn(client, pubkey, turn, { result: 'finished', answer: text }, this.#signal));
  }
}
