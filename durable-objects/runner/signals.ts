import type { Signal } from '../../platform/object-apis.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { type Refusal, refuse } from '../../protocol/refusal.ts';

// A signal may come before its script waits for it, and is kept for a successor too.

const KEY = 'signals';
const REMEMBERED_IDS = 1000;

interface Signals {
  /** Oldest first. Each one's payload is stored under its id. */
  pending: Pick<Signal, 'id' | 'name'>[];
  seen: string[];
}

const signalsIn = (kv: SyncKvStorage): Signals => kv.get(KEY) ?? { pending: [], seen: [] };

export function keepSignal(kv: SyncKvStorage, { id, name, payload }: Signal): Refusal | undefined {
  const { pending, seen } = signalsIn(kv);
  if (seen.includes(id)) return undefined;
  const alike = pending.filter((signal) => signal.name === name);
  if (alike.length >= LIMITS.pendingSignals || pending.length >= REMEMBERED_IDS) {
    const message = `the script has ${pending.length} signals that it has not waited for`;
    return refuse('limit_reached', message, 'get_run says what it waits for');
  }
  kv.put(`${KEY}:${id}`, payload);
  kv.put(KEY, { pending: [...pending, { id, name }], seen: [...seen, id].slice(-REMEMBERED_IDS) });
  return undefined;
}

export function takeSignal(kv: SyncKvStorage, name: string): object | undefined {
  const { pending, seen } = signalsIn(kv);
  const taken = pending.find((signal) => signal.name === name);
  if (!taken) return undefined;
  const payload = kv.get<object>(`${KEY}:${taken.id}`);
  kv.delete(`${KEY}:${taken.id}`);
  kv.put(KEY, { pending: pending.filter((signal) => signal !== taken), seen });
  return payload;
}
