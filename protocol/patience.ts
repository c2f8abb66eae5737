import { backoffMs } from './backoff.ts';
import { isPassing, isRefusal, type Outcome, type Refusal } from './refusal.ts';

const DEFAULT_PATIENCE_MS = 120_000;

export interface Patience {
  signal?: AbortSignal;
  /** How long to wait out rate limits before giving the refusal. The default is two minutes. */
  patienceMs?: number;
}

/** Never less than the relay asked for, and longer with each failure, so that a limit does not feed itself. */
export function delayAfter({ retryAfter = 0 }: Refusal, failures: number, longestMs: number): number {
  return retryAfter * 1000 + backoffMs(failures, 200, longestMs);
}

/** Ends early, and quietly, when `signal` aborts. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const end = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', end);
      resolve();
    };
    const timer = setTimeout(end, signal?.aborted ? 0 : ms);
    signal?.addEventListener('abort', end);
  });
}

/** A rate-limited call has done nothing, so it is always safe to make again. */
export async function patiently<Result>(
  attempt: () => Promise<Outcome<Result>>,
  { signal, patienceMs = DEFAULT_PATIENCE_MS }: Patience,
): Promise<Outcome<Result>> {
  const deadline = Date.now() + patienceMs;
  for (let failures = 1; ; failures++) {
    const outcome = await attempt();
    if (!isRefusal(outcome) || outcome.refused !== 'rate_limited') return outcome;
    const delay = delayAfter(outcome, failures, 15_000);
    if (Date.now() + delay > deadline) return outcome;
    await pause(delay, signal);
    if (signal?.aborted) return outcome;
  }
}

/** Repeats a call that is safe to repeat until the relay takes it or refuses it for good. It is made at least once. */
export async function untilDecided<Result>(
  attempt: () => Promise<Outcome<Result>>,
  giveUp: AbortSignal,
): Promise<Outcome<Result>> {
  for (let failures = 1; ; failures++) {
    const outcome = await attempt();
    if (!isRefusal(outcome) || !isPassing(outcome) || giveUp.aborted) return outcome;
    await pause(delayAfter(outcome, failures, 5000), giveUp);
    if (giveUp.aborted) return outcome;
  }
}

export function unlessAborted<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  return new Promise((resolve, reject) => {
    const abandon = (): void => reject(signal.reason);
    signal.addEventListener('abort', abandon);
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abandon));
  });
}
