import pLimit from 'p-limit';
import type { Relay } from '../../client/relay.ts';
import { type DatabaseMarked, type ExportBegun, LONGEST_HOLD_MS } from '../../protocol/archive.ts';
import { refuse } from '../../protocol/refusal.ts';
import { Refused } from './failure.ts';
import { batchesOf, call } from './requests.ts';

// Work passes between the stores in circles, so no order of reading them would catch all of it. Instead each object marks
// a snapshot and is held still until a set time. If D1 is marked before that time too, the snapshots are of one instant:
// the workspace as a power cut would leave it, which its retries and cursors are made for.

/** For the difference between the machines' clocks. */
const MARGIN_MS = 100;
const SHORTEST_HOLD_MS = 250;
const MS_PER_OBJECT = 5;
const PARALLEL_REQUESTS = 4;

export interface Instant {
  /** Those that stored anything. */
  objects: string[];
  /** By the relay's clock. */
  at: number;
  heldMs: number;
}

/** Gives the objects that it has marked, those of them that store anything, and when it was done. */
async function markAll(
  relay: Relay,
  id: string,
  known: string[],
  until: number,
): Promise<{ marked: string[]; filled: string[]; now: number }> {
  const [marked, filled] = [new Set<string>(), new Set<string>()];
  for (let unmarked = known; ;) {
    await pLimit(PARALLEL_REQUESTS).map(batchesOf(unmarked), async (objects) => {
      for (const name of await call<string[]>(relay, `/export/${id}/mark-objects`, { objects, until }))
        filled.add(name);
    });
    for (const name of unmarked) marked.add(name);
    const { objects, now } = await call<DatabaseMarked>(relay, `/export/${id}/mark-database`, {});
    unmarked = [...new Set(objects).difference(marked)];
    if (unmarked.length === 0 || now > until - MARGIN_MS)
      return { marked: [...marked, ...unmarked], filled: [...marked.intersection(filled)], now };
  }
}

export async function markInstant(relay: Relay, { id, objects }: ExportBegun): Promise<Instant> {
  // The first two rounds hold nothing. They find the objects, wake them and make their triggers, which takes longest.
  let last = await markAll(relay, id, objects, 0);
  last = await markAll(relay, id, last.marked, 0);
  for (let holdMs = Math.min(LONGEST_HOLD_MS, SHORTEST_HOLD_MS + MS_PER_OBJECT * last.marked.length); ;) {
    const [from, until] = [last.now, last.now + holdMs];
    last = await markAll(relay, id, last.marked, until);
    if (last.now <= until - MARGIN_MS) return { objects: last.filled, at: last.now, heldMs: holdMs };
    if (holdMs === LONGEST_HOLD_MS) {
      const message = `the relay could not hold its ${last.marked.length} objects still within ${holdMs / 1000} s`;
      throw new Refused(refuse('unavailable', message, 'Export again when it is less busy'));
    }
    holdMs = Math.min(LONGEST_HOLD_MS, Math.ceil(1.5 * Math.max(holdMs, last.now - from)));
  }
}
