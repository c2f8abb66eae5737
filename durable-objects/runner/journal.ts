import { isRefusal, type Outcome } from '../../protocol/refusal.ts';
import type { TraceEntry } from '../../protocol/workflows.ts';

interface Entry {
  /** What was decided before the effect was begun. */
  prepared?: unknown;
  /** What the effect has been waiting for. */
  signal?: unknown;
  outcome?: Omit<TraceEntry, 'step_id'>;
}

/**
 * What a run has done, by the key of each effect. A run goes on by starting again from the top: an effect with an outcome
 * is not repeated, and one without is repeated exactly as it was prepared, so that its target knows it again.
 */
export class Journal {
  readonly #kv: SyncKvStorage;

  constructor(kv: SyncKvStorage) {
    this.#kv = kv;
  }

  entry(key: string): Entry {
    return this.#kv.get(`effect:${key}`) ?? {};
  }

  add(key: string, more: Entry): void {
    this.#kv.put(`effect:${key}`, { ...this.entry(key), ...more });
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
}
