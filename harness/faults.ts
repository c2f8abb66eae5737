import { type TurnReport, turnReportSchema } from '../protocol/harness.ts';
import { LIMITS } from '../protocol/limits.ts';

const REASON_LENGTH = 300;

/** Trying again cannot help. */
export class BadSetting extends Error {}

// JSON-RPC's codes for a request that the agent cannot take, and ACP's for a missing sign-in.
const PERMANENT_CODES = [-32_600, -32_601, -32_602, -32_000];
const QUOTA_CODE = -32_003;

// Most agents wrap every provider error as an internal one, so only its words tell them apart.
const QUOTA =
  /(?<!disk )quota|usage limit|credit balance|out of credits|(hour|daily|weekly|monthly) limit|hit your limit/i;
const PERMANENT =
  /api[ _-]?key|unauthori[sz]ed|authenticat|not logged in|forbidden|\b40[0134]\b(?! ?m?s\b)|invalid[ _]request|model.{0,80}(not found|not exist|not supported)|(unknown|invalid) model/i;
const SECRET = /\b(?=[\w-]*\d)[\w-]{24,}/g;
const LOCAL_PATH = /(?<![\w:/.])~?(\/[\w.@-]+){2,}/g;
const WAIT = /\b(?:again|resets?) in ((?:[\d.]+ ?[dhms][a-z]*[ ,]*(?:and )?)+)/i;
const UNIT_SECONDS: Record<string, number> = { d: 86_400, h: 3600, m: 60, s: 1, ms: 0.001 };

interface AgentError {
  code?: number;
  message?: string;
  data?:
    | { message?: unknown; details?: unknown; resetsAt?: unknown; retryAfter?: unknown; sprout?: unknown }
    | string
    | null;
}

/** Reads "try again in 2 hours 5 minutes". */
function secondsNamedIn(text: string): number {
  const parts = [...(WAIT.exec(text)?.[1] ?? '').toLowerCase().matchAll(/([\d.]+) ?(ms|[dhms])/g)];
  return parts.reduce((sum, [, count, unit = '']) => sum + Number(count) * (UNIT_SECONDS[unit] ?? 0), 0);
}

function secondsUntilReset({ data }: AgentError, text: string, now: number): number | undefined {
  const { resetsAt, retryAfter } = (typeof data === 'object' && data) || {};
  const resetMs = typeof resetsAt === 'number' ? resetsAt * 1000 : Date.parse(String(resetsAt));
  const seconds = typeof retryAfter === 'number' ? retryAfter : (resetMs - now) / 1000 || secondsNamedIn(text);
  // A reset that has passed says nothing about when to try again.
  return seconds > 0 ? Math.min(seconds, LIMITS.pauseSeconds) : undefined;
}

/** What an error of a running agent means for its run. One that is not known is taken to be passing. */
export function reportOf(thrown: unknown, now: number = Date.now()): TurnReport {
  const error = thrown as AgentError;
  const details = typeof error.data === 'string' ? [error.data] : [error.data?.message, error.data?.details];
  const words = [error.message, ...details].filter((part) => typeof part === 'string' && part);
  const text = words.filter((part, position) => position === 0 || !String(words[0]).includes(String(part))).join(': ');
  if (thrown instanceof BadSetting) return { result: 'failed', reason: text.slice(0, LIMITS.descriptionLength) };
  // The asker reads this, and providers quote the key that they refused and the file that held it.
  const reason = text
    .slice(0, 10 * REASON_LENGTH)
    .replace(LOCAL_PATH, '…')
    .replace(SECRET, '…')
    .slice(0, REASON_LENGTH);
  // The built-in agent says what its provider's error means.
  const { data: own } = turnReportSchema.safeParse(typeof error.data === 'object' && error.data?.sprout);
  if (own) return own;
  const isQuota = error.code === QUOTA_CODE || (QUOTA.test(text) && !/rate.?limit/i.test(text));
  if (isQuota) return { result: 'paused', reason, seconds: secondsUntilReset(error, reason, now) };
  return { result: PERMANENT_CODES.includes(error.code ?? 0) || PERMANENT.test(text) ? 'failed' : 'faulted', reason };
}
