import { APICallError, StreamProviderError } from 'ai';
import type { TurnReport } from '../protocol/harness.ts';
import { LIMITS } from '../protocol/limits.ts';

// A wait that is longer than this is a spent quota, and not a busy minute.
const LONGEST_RATE_WAIT_SECONDS = 90;
const REASON_LENGTH = 300;

const OVERFLOW =
  /prompt is too long|context[ _]length|context window|maximum context|input token count.*exceeds|too many tokens|request_too_large|exceeds the available context/i;
const QUOTA =
  /insufficient_quota|credit balance|billing_(error|hard_limit)|usage limits?|spend limit|PerDay|out of credits/i;

/** Why a model gave no reply, by what is to be done: try again, wait for the quota, shorten the context, or give up. */
export class ModelFault extends Error {
  readonly remedy: 'retry' | 'wait' | 'compact' | 'none';
  /** How long the provider has asked to be left alone. */
  readonly seconds: number | undefined;
  /** The provider objects to what it was sent, and not to who sent it. */
  isAboutInput = false;

  constructor(remedy: ModelFault['remedy'], message: string, seconds?: number) {
    super(message);
    this.remedy = remedy;
    this.seconds = seconds;
  }
}

function secondsToWait(headers: Record<string, string> | undefined, body: string): number | undefined {
  const given = headers?.['retry-after'] ?? /"retryDelay":\s*"([\d.]+)s"/.exec(body)?.[1] ?? '';
  const seconds = given === '' ? Number.NaN : Number(given) || (Date.parse(given) - Date.now()) / 1000;
  return seconds > 0 ? Math.min(seconds, LIMITS.pauseSeconds) : undefined;
}

function factsOf(error: unknown): { status?: number; body: string; headers?: Record<string, string> } {
  if (APICallError.isInstance(error))
    return { status: error.statusCode, body: error.responseBody ?? '', headers: error.responseHeaders };
  return StreamProviderError.isInstance(error)
    ? { status: error.statusCode, body: JSON.stringify([error.type, error.code, error.data]) }
    : { body: '' };
}

/** Whatever has no status is a fault of the connection. */
export function faultOf(error: unknown, apiKey: string | undefined, host: string): ModelFault {
  if (error instanceof ModelFault) return error;
  const { status: given, body, headers } = factsOf(error);
  const status = given === 200 ? undefined : given;
  const said = (error as Error | undefined)?.message || 'no reason given';
  // Askers read this, and providers quote the key that they have refused.
  const words = (apiKey ? said.replaceAll(apiKey, '…') : said)
    .replace(/\b(sk-|AIza)[\w*-]+/g, '…')
    .slice(0, REASON_LENGTH);
  const message = status
    ? `its provider answered ${status}: ${words}${status === 404 ? `. Check its model and its base URL at ${host}` : ''}`
    : `its provider's reply did not arrive from ${host}: ${words}`;
  const seconds = secondsToWait(headers, body);
  if (status === 402 || QUOTA.test(body) || (status === 429 && (seconds ?? 0) > LONGEST_RATE_WAIT_SECONDS))
    // Google names a short delay even where it is the day's quota that is spent.
    return new ModelFault('wait', message, (seconds ?? 0) > LONGEST_RATE_WAIT_SECONDS ? seconds : undefined);
  if (status !== 429 && (status === 413 || OVERFLOW.test(said + body))) return new ModelFault('compact', message);
  const isPassing = status === undefined || status >= 500 || [408, 409, 429].includes(status);
  const fault = new ModelFault(
    isPassing ? 'retry' : 'none',
    message,
    seconds && Math.min(seconds, LONGEST_RATE_WAIT_SECONDS),
  );
  return Object.assign(fault, { isAboutInput: [400, 415, 422].includes(status ?? 0) });
}

const RESULTS = { retry: 'faulted', wait: 'paused', compact: 'failed', none: 'failed' } as const;

/** What a fault means for a run. */
export const reportOf = ({ remedy, message: reason, seconds }: ModelFault): TurnReport => ({
  result: RESULTS[remedy],
  reason,
  seconds: remedy === 'wait' ? seconds : undefined,
});
