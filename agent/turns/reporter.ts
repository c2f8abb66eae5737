import pLimit from 'p-limit';
import type { TurnClient } from '../../operations/catalogue.ts';
import type { HarnessFrame, Lease } from '../../protocol/harness.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { untilDecided } from '../../protocol/patience.ts';
import { isRefusal } from '../../protocol/refusal.ts';
import type { Step, Usage } from '../../protocol/steps.ts';

const SAVE_MS = 1000;
const BATCH_BYTES = LIMITS.requestBytes / 4;

/** Parts that each fit in a frame or a request. No step is larger than the room that this leaves. */
function* inBatches(steps: Step[]): Generator<Step[]> {
  let [batch, size]: [Step[], number] = [[], 0];
  for (const step of steps) {
    if (size > BATCH_BYTES || batch.length === LIMITS.pageItems) {
      yield batch;
      [batch, size] = [[], 0];
    }
    batch.push(step);
    size += new TextEncoder().encode(JSON.stringify(step)).length;
  }
  yield batch;
}

export type Totals = { usage?: Usage; title?: string };

export interface Outlets {
  client: TurnClient;
  send(frame: HarnessFrame): void;
  /** The time for which streamed changes are merged. */
  mergeMs: number;
}

/** Sends a turn's steps to the relay twice: at once for those who watch, and in larger parts for the run's transcript. */
export class Reporter {
  readonly #lease: Lease;
  readonly #outlets: Outlets;
  readonly #unstreamed = new Map<number, Step>();
  readonly #unsaved = new Map<number, Step>();
  /** How much of each text has been streamed. */
  readonly #offsets = new Map<number, number>();
  readonly #inOrder = pLimit(1);
  #merging: ReturnType<typeof setTimeout> | undefined;
  #saving: ReturnType<typeof setTimeout> | undefined;

  constructor(lease: Lease, outlets: Outlets) {
    this.#lease = lease;
    this.#outlets = outlets;
  }

  changed(step: Step, isNew: boolean): void {
    if (step.type === 'text' && step.text === '') this.#offsets.delete(step.number);
    this.#unstreamed.set(step.number, step);
    this.#unsaved.set(step.number, step);
    if (!this.#merging || (isNew && step.type === 'text')) this.#stream();
    // Text alone is stored with the next step, or at the end, so that streaming it writes no rows.
    if (step.type !== 'text') this.#saving ??= setTimeout(() => void this.save(AbortSignal.abort()), SAVE_MS);
  }

  async finish(totals: Totals, giveUp: AbortSignal): Promise<void> {
    this.#stream();
    clearTimeout(this.#merging);
    await this.save(giveUp, totals);
  }

  #stream(): void {
    clearTimeout(this.#merging);
    this.#merging = undefined;
    if (this.#unstreamed.size === 0) return;
    const changes = [...this.#unstreamed.values()].map((step): Step => {
      if (step.type !== 'text') return step;
      const offset = this.#offsets.get(step.number) ?? 0;
      this.#offsets.set(step.number, step.text.length);
      return { ...step, offset, text: step.text.slice(offset) };
    });
    this.#unstreamed.clear();
    for (const steps of inBatches(changes)) this.#outlets.send({ type: 'activity', lease: this.#lease, steps });
    this.#merging = setTimeout(() => this.#stream(), this.#outlets.mergeMs);
  }

  save(giveUp: AbortSignal, { usage, title }: Totals = {}): Promise<void> {
    clearTimeout(this.#saving);
    this.#saving = undefined;
    const binding = { lease: this.#lease };
    return this.#inOrder(async () => {
      for (const steps of this.#unsaved.size > 0 || usage || title ? inBatches([...this.#unsaved.values()]) : []) {
        const outcome = await untilDecided(
          () => this.#outlets.client.call('record_turn', { steps, usage, title }, { binding, patienceMs: 0 }),
          giveUp,
        );
        if (isRefusal(outcome)) return;
        for (const step of steps) if (this.#unsaved.get(step.number) === step) this.#unsaved.delete(step.number);
      }
    });
  }
}
