import type { z } from 'zod';

/** How each refusal shows on each interface. Over MCP all of them are results with `isError`. */
export const REFUSAL_TABLE = {
  invalid_input: { prefix: 'invalid', status: 400, exitCode: 2 },
  bad_signature: { prefix: 'invalid', status: 400, exitCode: 2 },
  stale_event: { prefix: 'invalid', status: 400, exitCode: 2 },
  too_large: { prefix: 'invalid', status: 413, exitCode: 2 },
  unsupported_kind: { prefix: 'restricted', status: 400, exitCode: 2 },
  ambiguous_name: { prefix: 'invalid', status: 409, exitCode: 2 },
  unauthenticated: { prefix: 'auth-required', status: 401, exitCode: 3 },
  not_invited: { prefix: 'restricted', status: 403, exitCode: 3 },
  locked: { prefix: 'restricted', status: 403, exitCode: 3 },
  missing_scope: { prefix: 'restricted', status: 403, exitCode: 4 },
  forbidden: { prefix: 'restricted', status: 403, exitCode: 4 },
  archived: { prefix: 'invalid', status: 403, exitCode: 4 },
  files_disabled: { prefix: 'restricted', status: 501, exitCode: 4 },
  unknown_channel: { prefix: 'restricted', status: 404, exitCode: 5 },
  not_found: { prefix: 'invalid', status: 404, exitCode: 5 },
  expired: { prefix: 'invalid', status: 410, exitCode: 6 },
  conflict: { prefix: 'duplicate', status: 409, exitCode: 6 },
  last_owner: { prefix: 'invalid', status: 409, exitCode: 6 },
  lease_lost: { prefix: 'restricted', status: 409, exitCode: 6 },
  limit_reached: { prefix: 'restricted', status: 409, exitCode: 6 },
  not_posted: { prefix: 'restricted', status: 409, exitCode: 6 },
  rate_limited: { prefix: 'rate-limited', status: 429, exitCode: 7 },
  unavailable: { prefix: 'error', status: 503, exitCode: 7 },
} as const;

export type RefusalCode = keyof typeof REFUSAL_TABLE;

/** Plain data, so that it crosses RPC unchanged. Exceptions are for faults. */
export interface Refusal {
  refused: RefusalCode;
  message: string;
  /** What to do instead. */
  hint: string;
  /** Seconds before the same call can succeed. */
  retryAfter?: number;
}

export type Outcome<T> = T | Refusal;

export function refuse(code: RefusalCode, message: string, hint: string): Refusal {
  return { refused: code, message, hint };
}

export function isRefusal(outcome: unknown): outcome is Refusal {
  return typeof outcome === 'object' && outcome !== null && 'refused' in outcome;
}

/** Whether the same call may succeed later. */
export function isPassing({ refused }: Refusal): boolean {
  return refused === 'unavailable' || refused === 'rate_limited';
}

export function refusalText({ message, hint }: Refusal): string {
  return `${message}. ${hint}.`;
}

export const nostrPrefix = ({ refused }: Refusal): string => REFUSAL_TABLE[refused].prefix;

export function nostrReason(refusal: Refusal): string {
  return `${nostrPrefix(refusal)}: ${refusalText(refusal)}`;
}

export interface RefusalBody {
  error: string;
  code: RefusalCode;
  hint: string;
  retry_after?: number;
}

export function refusalBody({ refused, message, hint, retryAfter }: Refusal): RefusalBody {
  return { error: message, code: refused, hint, ...(retryAfter !== undefined && { retry_after: retryAfter }) };
}

/** Quotes a caller's value in a message without letting its size or its line breaks through. */
export function quoted(value: string): string {
  return JSON.stringify(value.length > 80 ? `${value.slice(0, 80)}…` : value);
}

export function parseWith<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  subject: string,
): Outcome<z.output<Schema>> {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const issues = parsed.error.issues.slice(0, 3);
  const faults = issues.map(({ path, message }) => [path.join('.'), message].filter(Boolean).join(': ').slice(0, 240));
  const tooLarge = issues.some((issue) => issue.code === 'too_big' && issue.origin !== 'number');
  return refuse(
    tooLarge ? 'too_large' : 'invalid_input',
    `malformed ${subject}: ${faults.join('; ')}`,
    'Correct it and try again',
  );
}

/** The value is boxed, so that no JSON from outside can pass for a refusal. */
export function parseJson(text: string, subject: string): Outcome<{ value: unknown }> {
  try {
    return { value: JSON.parse(text) };
  } catch {
    return refuse('invalid_input', `malformed ${subject}: it is not valid JSON`, 'Correct it and try again');
  }
}

export const OVERLOADED: Refusal = {
  ...refuse('rate_limited', 'the relay has more work than it can take', 'Try again in a moment'),
  retryAfter: 1,
};

export const RELAY_FAULT: Refusal = refuse(
  'unavailable',
  'the relay could not finish this request',
  'Try again shortly; a repeated event or idempotency key is stored once',
);

export function oversizedRequest(limit: number): Refusal {
  return refuse('too_large', `the request is too large: the limit is ${limit} bytes`, 'Send it in smaller parts');
}

/** One answer for both cases, so that a refusal does not reveal a private channel. */
export function unknownChannel(reference: string): Refusal {
  return refuse(
    'unknown_channel',
    `channel ${quoted(reference)} not found: it does not exist, or it is private and you are not a member`,
    'Use list_channels to see your channels, or ask a member to add you',
  );
}

/** Also the answer for a message in a channel that the caller cannot read. */
export function unknownMessage(eventId: string): Refusal {
  return refuse(
    'not_found',
    `message ${quoted(eventId)} not found: it was deleted, or is not in a channel that this call can reach`,
    'Use get_channel_history or search to find its event_id',
  );
}

export function unknownFile(sha256: string): Refusal {
  return refuse(
    'not_found',
    `file ${quoted(sha256)} not found among your uploads and the messages that you can read`,
    'Upload it, or take its sha256 from a message',
  );
}

/** The wording is the one in which Buzz's clients look for the hint. */
export function rateLimited(allowance: string, retryAfter: number): Refusal {
  const hint = `Wait that long: the allowance of ${allowance} refills steadily`;
  return { ...refuse('rate_limited', `quota exceeded; retry in ${retryAfter}s`, hint), retryAfter };
}
