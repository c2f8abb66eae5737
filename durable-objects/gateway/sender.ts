import type { RoutedEvent } from '../../core/rulebook.ts';
import { directRunners } from '../../platform/direct-runners.ts';
import { faultWhile } from '../../platform/log.ts';
import type { Writer } from '../../platform/object-apis.ts';
import { needsLookup, routeAtOnce, routeWithLookups } from '../../platform/routing.ts';
import { isWorkflowCommand, obeyWorkflowCommand } from '../../platform/workflows/events.ts';
import type { NostrEvent } from '../../protocol/event.ts';
import type { Identity } from '../../protocol/identity.ts';
import { type Outcome, refuse } from '../../protocol/refusal.ts';
import type { Receipt } from '../../protocol/views.ts';
import type { Hub } from './hub.ts';

const ABANDONED = refuse('unauthenticated', 'this key has been revoked', 'Ask for a new one');

interface Waiting {
  event: NostrEvent;
  size: number;
  acknowledge(receipt: Outcome<Receipt>): void;
}

/** Sends one socket's verified events on their way, in the order in which they came. */
export class Sender {
  readonly #hub: Hub;
  readonly #identity: Identity;
  readonly #writer: Writer;
  readonly #host: string;
  readonly #waiting: Waiting[] = [];
  #underWay = 0;
  #isLookingUp = false;

  constructor(hub: Hub, identity: Identity, host: string) {
    this.#hub = hub;
    this.#identity = identity;
    this.#writer = { pubkey: identity.pubkey, type: identity.type };
    this.#host = host;
  }

  send(waiting: Waiting): void {
    this.#waiting.push(waiting);
    this.#advance();
  }

  /** What has not left yet must not be written after a revocation. */
  abandon(): void {
    for (const { acknowledge } of this.#waiting.splice(0)) acknowledge(ABANDONED);
  }

  #advance(): void {
    for (let next = this.#waiting[0]; next && !this.#isLookingUp; next = this.#waiting[0]) {
      if (!needsLookup(next.event) && !isWorkflowCommand(next.event))
        this.#forward(routeAtOnce(next.event, this.#identity.pubkey));
      // A lookup may be for an event that is still under way, such as a reaction's message.
      else if (this.#underWay === 0) void this.#lookUp(next.event);
      else return;
    }
  }

  async #lookUp(event: NostrEvent): Promise<void> {
    const { env, objects, pool } = this.#hub;
    this.#isLookingUp = true;
    const routed = await pool
      .awaitIndexed()
      .then<Outcome<RoutedEvent | Receipt>>(() =>
        isWorkflowCommand(event)
          ? obeyWorkflowCommand(
              { env, objects, runners: directRunners(env, objects), caller: { identity: this.#identity } },
              event,
            )
          : routeWithLookups({ env, objects, host: this.#host }, event, this.#identity),
      )
      .catch((error: unknown) => faultWhile('routing', error, { kind: event.kind }));
    this.#isLookingUp = false;
    this.#forward(routed);
    this.#advance();
  }

  /** A command has been carried out already, and brings its receipt. */
  #forward(routed: Outcome<RoutedEvent | Receipt>): void {
    const waiting = this.#waiting.shift();
    if (!('log' in routed)) waiting?.acknowledge(routed);
    if (!waiting || !('log' in routed)) return;
    this.#underWay++;
    const acknowledge = (receipt: Outcome<Receipt>): void => {
      this.#underWay--;
      waiting.acknowledge(receipt);
      this.#advance();
    };
    this.#hub.publish({ write: { ...routed, writer: this.#writer }, size: waiting.size, acknowledge });
  }
}
