import { authorization, type Relay, refusalOf, unreachable } from '../../client/relay.ts';
import { OBJECTS_PER_REQUEST } from '../../protocol/archive.ts';
import { untilDecided } from '../../protocol/patience.ts';
import type { Outcome } from '../../protocol/refusal.ts';
import { unlessRefused } from './failure.ts';

/** Long enough for a relay to restart. */
export const PATIENCE_MS = 30_000;

/** Sends JSON or a file's bytes, and gives the answer's bytes. Each of these requests is safe to repeat. */
export function post(
  relay: Relay,
  path: string,
  input: object | Uint8Array<ArrayBuffer>,
  patienceMs: number = PATIENCE_MS,
): Promise<Outcome<Uint8Array<ArrayBuffer>>> {
  const url = `${relay.url}/api${path}`;
  const body = input instanceof Uint8Array ? (input as Uint8Array<ArrayBuffer>) : JSON.stringify(input);
  return untilDecided(async () => {
    const headers = { Authorization: authorization(relay, url, 'POST', typeof body === 'string' ? body : undefined) };
    try {
      const response = await fetch(url, { method: 'POST', headers, body, redirect: 'manual' });
      return response.ok ? new Uint8Array(await response.arrayBuffer()) : await refusalOf(relay, response);
    } catch (error) {
      return unreachable(relay, error);
    }
  }, AbortSignal.timeout(patienceMs));
}

export async function call<Output>(...request: Parameters<typeof post>): Promise<Output> {
  return JSON.parse(new TextDecoder().decode(unlessRefused(await post(...request))));
}

export function batchesOf(objects: string[]): string[][] {
  return Array.from({ length: Math.ceil(objects.length / OBJECTS_PER_REQUEST) }, (_, at) =>
    objects.slice(at * OBJECTS_PER_REQUEST, (at + 1) * OBJECTS_PER_REQUEST),
  );
}
