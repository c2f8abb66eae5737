import { backoffMs } from '../protocol/backoff.ts';

const ATTEMPTS = 3;

// D1 reports its passing faults by message alone.
const PASSING_D1_FAULT = /Network connection lost|caused object to be reset|reset because its code was updated/;

function isPassingFault(error: unknown): boolean {
  const {
    retryable,
    overloaded,
    message = '',
  } = error as { retryable?: boolean; overloaded?: boolean; message?: string };
  // Retrying an overloaded object adds to its load.
  return !overloaded && (retryable === true || PASSING_D1_FAULT.test(message));
}

/** The one retry policy for calls inside the platform. `call` must be safe to repeat. */
export async function retrying<Result>(call: () => Promise<Result>): Promise<Result> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await call();
    } catch (error) {
      if (attempt === ATTEMPTS || !isPassingFault(error)) throw error;
      await scheduler.wait(backoffMs(attempt, 50, 1000));
    }
  }
}
