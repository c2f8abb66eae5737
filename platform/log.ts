import { newerFormatBehind } from '../protocol/formats.ts';
import { OVERLOADED, RELAY_FAULT, type Refusal } from '../protocol/refusal.ts';

/** Logs hold ids and counts, never secrets or what people wrote. */
type Facts = Record<string, string | number>;

export function logFault(what: string, error: unknown, facts: Facts = {}): void {
  const fault = error instanceof Error ? `${error.name}: ${error.message}` : 'unknown';
  console.error(JSON.stringify({ level: 'error', what, fault, ...facts }));
}

/** Logs a fault, and gives what its caller is told. Cloudflare marks the error of an object with too long a queue. */
export function faultWhile(...[what, error, facts]: Parameters<typeof logFault>): Refusal {
  logFault(what, error, facts);
  if ((error as { overloaded?: boolean } | undefined)?.overloaded) return OVERLOADED;
  return (error instanceof Error && newerFormatBehind(error)) || RELAY_FAULT;
}
