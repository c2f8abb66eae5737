import { agentsCause, personsCause } from '../../core/causes.ts';
import type { RunBinding } from '../../protocol/harness.ts';
import type { Presence } from '../../protocol/profiles.ts';
import type { Outcome } from '../../protocol/refusal.ts';
import type { Cause } from '../../protocol/views.ts';
import type { Caller } from '../authenticate.ts';
import type { Env } from '../env.ts';
import type { Wake } from '../object-apis.ts';
import type { Objects } from '../objects.ts';
import type { Runners } from '../runners.ts';

/** Someone who acts on the relay: by a request, over a socket, or from inside a run. */
export interface Acting {
  env: Env;
  objects: Objects;
  runners: Runners;
  caller: Caller;
  binding?: RunBinding;
  /** Of the workflow or the script that acts for the caller. */
  runsCause?: Cause;
}

/** One call to the catalogue. */
export interface Call extends Acting {
  /** The relay as the caller reached it. */
  origin: string;
  host: string;
  /** Spares the wait for the Queue, as far as it can be done from here. */
  dispatch(wakes: Wake[]): Promise<void>;
  waitUntil(work: Promise<unknown>): void;
  notePresence?(status: Presence): Promise<void>;
}

/** The cause of something that a call sets going. `root` serves if it comes of nothing else. */
export async function causeOfCall(acting: Acting, root: string): Promise<Outcome<Cause>> {
  const { objects, caller, binding, runsCause } = acting;
  const { pubkey, type } = caller.identity;
  if (runsCause) return agentsCause(root, pubkey, runsCause);
  return type === 'agent'
    ? objects.agent(pubkey, (agent) => agent.causeOfCall(root, binding))
    : personsCause(root, pubkey);
}
