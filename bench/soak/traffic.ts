import { setTimeout as sleep } from 'node:timers/promises';
import type { NostrEvent } from '../../protocol/event.ts';
import type { Offer } from '../../protocol/harness.ts';
import { draftMessage } from '../../protocol/message-events.ts';
import { Chatter } from '../support/chatter.ts';
import type { Member } from '../support/member.ts';
import { WireHarness } from '../support/wire-harness.ts';
import type { Room } from './crowd.ts';

const MENTION_SHARE = 0.1;

export interface Sent {
  id: string;
  channelId: string;
  /** The agent that it mentions. */
  agent?: string;
}

/** Milliseconds from sending a message to its `OK`, to each subscriber, to its agent's prompt and to the answer's receipt. */
export type Latencies = Record<'acknowledged' | 'delivered' | 'prompted' | 'answered', number[]>;

/** People's messages and agents' answers, and what became of them. */
export class Traffic {
  readonly acknowledged: Sent[] = [];
  readonly latencies: Latencies = { acknowledged: [], delivered: [], prompted: [], answered: [] };
  readonly faults: string[] = [];
  readonly #chatter = new Chatter();
  /** By content, since a message can be heard before its id is known here. */
  readonly #sentAt = new Map<string, number>();
  #underWay = 0;

  get isAtRest(): boolean {
    const mentions = this.acknowledged.filter(({ agent }) => agent).length;
    return this.#underWay === 0 && this.latencies.answered.length >= mentions;
  }

  heard({ content }: NostrEvent): void {
    this.#note('delivered', content);
  }

  async attach(agent: Member, signal: AbortSignal): Promise<void> {
    const harness = await new WireHarness(agent, signal).attach();
    harness.onOffer = (offer) => this.#watch(this.#answer(harness, offer));
    harness.onLost = () => this.faults.push('a harness lost its socket');
  }

  /** Keeps to its times however slow the relay is, so that a stall shows in the latencies. */
  async post(rooms: Room[], perSecond: number, seconds: number): Promise<void> {
    const start = performance.now();
    for (let n = 0; n < perSecond * seconds; n++) {
      const dueAt = start + (1000 * n) / perSecond;
      if (dueAt > performance.now()) await sleep(dueAt - performance.now());
      this.#watch(this.#say(this.#chatter.anyOf(rooms), n));
    }
  }

  async #say({ channelId, agent, listeners }: Room, n: number): Promise<void> {
    const content = `${this.#chatter.sentence()} ${n}`;
    const mentions = this.#chatter.fraction() < MENTION_SHARE ? [agent.pubkey] : [];
    this.#sentAt.set(content, performance.now());
    const id = await this.#chatter.anyOf(listeners).socket.publish(draftMessage({ channelId, content, mentions }));
    this.#note('acknowledged', content);
    this.acknowledged.push({ id, channelId, agent: mentions[0] });
  }

  async #answer(harness: WireHarness, offer: Offer): Promise<void> {
    for (const { message } of offer.requests) this.#note('prompted', message.content);
    await harness.answer(offer, this.#chatter.sentence());
    for (const { message } of offer.requests) this.#note('answered', message.content);
  }

  #note(moment: keyof Latencies, content: string): void {
    const sentAt = this.#sentAt.get(content);
    if (sentAt !== undefined) this.latencies[moment].push(performance.now() - sentAt);
  }

  #watch(work: Promise<void>): void {
    this.#underWay++;
    work.catch(({ message }: Error) => this.faults.push(`a write failed: ${message}`)).finally(() => this.#underWay--);
  }
}
