import { isRefusal, type Outcome, type Refusal } from '../../protocol/refusal.ts';
import type { TraceEntry } from '../../protocol/workflows.ts';

const PREFIX = 'effect:';

export interface Settled {
  status: TraceEntry['status'];
  output?: unknown;
  error?: string;
  /** What is behind the error, if the effect was refused. */
  refusal?: Refusal;
}

export interface Entry {
  /** What was decided before the effect was begun. */
  prepared?: unknown;
  /** Its target has it, so all that is left is to wait. */
  isBegun?: boolean;
  /** What the effect has been waiting for. */
  signal?: unknown;
  outcome?: Settled;
  /** The place of its outcome among the others. */
  order?: number;
}

/**
 * What a run has done, by the key of each effect. A run goes on by starting again from the top: an effect with an outcome
 * is not repeated, and one without is repeated exactly as it was prepared, so that its target knows it again.
 */
export class Journal {
  readonly #kv: SyncKvStorage;
  #settledKeys: string[] | undefined;

  constructor(kv: SyncKvStorage) {
    this.#kv = kv;
  }

  entry(key: string): Entry {
    return this.#kv.get(PREFIX + key) ?? {};
  }

  entries(): [key: string, entry: Entry][] {
    return Array.from(this.#kv.list<Entry>({ prefix: PREFIX }), ([key, entry]) => [key.slice(PREFIX.length), entry]);
  }

  /** In the order in which they were settled. */
  get settledKeys(): string[] {
    this.#settledKeys ??= this.entries()
      .filter(([, { outcome }]) => outcome)
      .sort(([, { order: one = 0 }], [, { order: other = 0 }]) => one - other)
      .map(([key]) => key);
    return this.#settledKeys;
  }

  add(key: string, more: Entry): void {
    this.#kv.put(PREFIX + key, { ...this.entry(key), ...more });
  }

  settle(key: string, outcome: Settled): void {
    const keys = this.settledKeys;
    this.add(key, { outcome, order: keys.length });
    keys.push(key);
  }

  /** The runtime holds back all output until this is durable. */
  async prepare<Prepared>(
    key: string,
    make: () => Outcome<Prepared> | Promise<Outcome<Prepared>>,
  ): Promise<Outcome<Prepared>> {
    const earlier = this.entry(key).prepared as Prepared | undefined;
    const prepared = earlier ?? (await make());
    if (earlier === undefined && !isRefusal(prepared)) this.add(key, { prepared });
    return prepared;
  }

  /** Does what an effect needs before it can wait, unless that is known to be done. */
  async begin(key: string, work: () => Promise<unknown>): Promise<Refusal | undefined> {
    if (this.entry(key).isBegun) return undefined;
    const outcome = await work();
    if (isRefusal(outcome)) return outcome;
    this.add(key, { isBegun: true });
    return undefined;
  }

  remove(key: string): void {
    this.#kv.delete(PREFIX + key);
  }

  clear(): void {
    for (const [key] of this.entries()) this.remove(key);
    this.#settledKeys = undefined;
  }
}
