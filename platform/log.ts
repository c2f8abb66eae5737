/** Logs hold ids and counts, never secrets or what people wrote. */
type Facts = Record<string, string | number>;

export function logFault(what: string, error: unknown, facts: Facts = {}): void {
  const fault = error instanceof Error ? `${error.name}: ${error.message}` : 'unknown';
  console.error(JSON.stringify({ level: 'error', what, fault, ...facts }));
}
