import { bareListOf, type Operation } from '../operations/operation.ts';
import { formatRunBinding, RUN_HEADER, type RunBinding } from '../protocol/harness.ts';
import { exceedsBytes, LIMITS } from '../protocol/limits.ts';
import type { Patience } from '../protocol/patience.ts';
import { type Outcome, oversizedRequest } from '../protocol/refusal.ts';
import { authorization, type Relay, refusalOf, unreachable } from './relay.ts';
import { byFetch, type Incoming } from './transport.ts';

export interface CallOptions extends Patience {
  /** The run that an agent's call belongs to. */
  binding?: RunBinding;
}

export type Routed = Pick<Operation, 'route' | 'list' | 'wrapped'>;

type Fields = Record<string, unknown>;

const TIMEOUT_MS = 60_000;
const PATH_FIELD = /:(\w+)/g;

/** A URL takes "." and ".." as steps to another route, even if escaped. The relay trims the space off again. */
const pathSegment = (value: string): string => encodeURIComponent(/^\.\.?$/.test(value) ? ` ${value}` : value);

/** With a gap in its path, a request would reach another route. */
export const fillsPath = ({ route }: Routed, input: Fields): boolean =>
  route.path.matchAll(PATH_FIELD).every(([, name = '']) => (input[name] ?? '') !== '');

function encodeRequest(relay: Relay, { route }: Routed, input: Fields): { url: string; body?: string } {
  const rest = { ...input };
  const path = route.path.replace(PATH_FIELD, (_segment, name: string) => {
    delete rest[name];
    return pathSegment(String(input[name]));
  });
  const url = new URL(`${relay.url}/api${path}`);
  if (route.method === 'POST' || route.method === 'PUT') return { url: url.href, body: JSON.stringify(rest) };
  for (const [name, value] of Object.entries(rest)) if (value !== undefined) url.searchParams.set(name, String(value));
  return { url: url.href };
}

function nextCursor({ headers }: Incoming): string | null {
  const next = /<([^>]+)>; rel="next"/.exec(headers.get('Link') ?? '')?.[1];
  return next ? new URL(next).searchParams.get('cursor') : null;
}

/** Calls an operation by its route, and gives the output in the catalogue's shape. */
export async function callRest(
  relay: Relay,
  operation: Routed,
  input: Fields,
  { binding, signal }: CallOptions,
): Promise<Outcome<Fields>> {
  const { method } = operation.route;
  const { url, body } = encodeRequest(relay, operation, input);
  if (body !== undefined && exceedsBytes(body, LIMITS.requestBytes)) return oversizedRequest(LIMITS.requestBytes);
  const headers: Record<string, string> = { Authorization: authorization(relay, url, method, body) };
  if (body !== undefined) headers['Content-Type'] = 'application/json';
  if (binding) headers[RUN_HEADER] = formatRunBinding(binding);
  try {
    const deadline = AbortSignal.any([AbortSignal.timeout(TIMEOUT_MS), ...(signal ? [signal] : [])]);
    const response = await (relay.transport ?? byFetch)(url, { method, headers, body, signal: deadline });
    if (response.status === 204) return { ok: true };
    const isOutput = response.status < 300 && response.headers.get('Content-Type')?.includes('json');
    if (!isOutput) return await refusalOf(relay, response);
    const output = JSON.parse(await response.text()) as Fields;
    const list = bareListOf(operation);
    return list ? { [list]: output, next_cursor: nextCursor(response) } : output;
  } catch (error) {
    return unreachable(relay, error);
  }
}
