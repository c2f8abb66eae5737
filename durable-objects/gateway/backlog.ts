import { LIMITS } from '../../protocol/limits.ts';
import { OVERLOADED, type Refusal, refuse } from '../../protocol/refusal.ts';

const TOO_FAST = refuse(
  'rate_limited',
  `more than ${LIMITS.eventsInFlight} frames or ${LIMITS.bytesInFlight} bytes are waiting`,
  'Wait for their answers',
);

/** The frames that wait for their answers. They are in memory, so past a limit further ones are refused. */
export class Backlog {
  readonly #refusal: Refusal;
  readonly #within: Backlog | undefined;
  #framesLeft: number;
  #bytesLeft: number;

  static ofGateway(): Backlog {
    return new Backlog(LIMITS.gatewayEventsInFlight, LIMITS.gatewayBytesInFlight, OVERLOADED);
  }

  static ofSocket(gateway: Backlog): Backlog {
    return new Backlog(LIMITS.eventsInFlight, LIMITS.bytesInFlight, TOO_FAST, gateway);
  }

  private constructor(frames: number, bytes: number, refusal: Refusal, within?: Backlog) {
    this.#framesLeft = frames;
    this.#bytesLeft = bytes;
    this.#refusal = refusal;
    this.#within = within;
  }

  check(size: number): Refusal | undefined {
    return this.#framesLeft < 1 || this.#bytesLeft < size ? this.#refusal : this.#within?.check(size);
  }

  add(size: number): void {
    this.#change(-1, -size);
  }

  remove(size: number): void {
    this.#change(1, size);
  }

  #change(frames: number, bytes: number): void {
    this.#framesLeft += frames;
    this.#bytesLeft += bytes;
    if (this.#within) this.#within.#change(frames, bytes);
  }
}
