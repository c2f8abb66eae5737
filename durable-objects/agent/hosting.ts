import { lineUp } from '../../platform/d1/hosted-turns.ts';
import { hostOf, wakeAgents } from '../../platform/hosting.ts';
import { logFault } from '../../platform/log.ts';
import type { HostedState } from '../../protocol/identity.ts';
import type { Parts } from './parts.ts';

// A hosted agent's harness is a `Runner`, which connects when it is rung for and is sent away when no turn is running.

export const HOSTED_KEY = 'hosted';
export const RING_AGAIN_MS = 5000;
const POOL_KEY = 'pool';

export const hostedStateOf = ({ kv }: Parts): HostedState | undefined => kv.get(HOSTED_KEY);

/** Its runs in D1's line of hosted turns, and whether each may be at work. */
type Pooled = Record<string, boolean>;

/** Leaves just the running turns in the line, and `next`. Tells whether that may begin. */
export async function takePlaces(parts: Parts, next?: string): Promise<boolean> {
  const { pubkey, env, kv, inbox } = parts;
  const ids = [...inbox.inPhase('held').map(({ id }) => id), ...(next ? [next] : [])];
  const known = kv.get<Pooled>(POOL_KEY) ?? {};
  if (ids.length === Object.keys(known).length && ids.every((id) => known[id])) return true;
  // First, so that a place is given up even if this object dies before it hears that it has one.
  if (next && !(next in known)) kv.put(POOL_KEY, { ...known, [next]: false });
  const { before, after } = await lineUp(env, pubkey, ids);
  const isIn = (turns: typeof after, id: string | undefined): boolean => turns.some(({ run_id }) => run_id === id);
  await wakeAgents(
    env,
    after.filter(({ agent, run_id }) => agent !== pubkey && !isIn(before, run_id)),
  );
  kv.put(POOL_KEY, Object.fromEntries(ids.map((id) => [id, isIn(after, id)])));
  return isIn(after, next);
}

/** The asker does not wait for this, and the alarm rings again. */
export function ringForHost({ pubkey, env }: Parts): void {
  env.RUNS.send({ runners: [hostOf(pubkey)] }).catch((error: unknown) =>
    logFault('ringing for a host', error, { agent: pubkey }),
  );
}
