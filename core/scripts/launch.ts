import type { Scope } from '../../protocol/identity.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { refuse } from '../../protocol/refusal.ts';
import type { Cause } from '../../protocol/views.ts';
import type { Ask, Awaiting } from '../asks.ts';
import { derivedItemId, type Origin, partyOf, returnTo } from '../mail.ts';

/** What a script may do. Its children and successors inherit it. */
export interface Grant {
  /** Those of the credential that submitted it. */
  scopes: Scope[];
  /** The relay as its author reached it. */
  relayUrl: string;
}

/** All that is needed to begin a script's run. */
export interface Launch {
  id: string;
  title: string;
  source: string;
  /** As JSON. */
  input: string;
  author: string;
  channelId: string;
  cause: Cause;
  grant: Grant;
  /** When its time budget is spent, in milliseconds. */
  pausesAt?: number;
  parentId?: string;
  /** Who waits for it: a script, or an agent. */
  awaitedBy?: Awaiting;
  returnsTo?: Origin;
}

/** What an agent asks for. Its own work decides the rest. */
export type LaunchRequest = Omit<Launch, 'cause' | 'channelId'> & { channelId?: string; isAwaited: boolean };

export const NEEDS_CHANNEL = refuse('invalid_input', 'the script has no channel', 'Name one in channel_id');

export interface ScriptEnding {
  status: 'succeeded' | 'failed' | 'cancelled';
  /** As JSON. */
  result?: string;
  /** Why it did not succeed. */
  text?: string;
}

/** What an agent is told of its script's end. `id` is that of the run that it began, and `lastId` of the one that ended. */
export function newsOfScript(origin: Origin, id: string, lastId: string, title: string, ending: ScriptEnding): Ask {
  const { status, result = '', text } = ending;
  const rest = result.length > LIMITS.mailBytes ? `… (get_run has all of it, under ${lastId})` : '';
  return returnTo(
    origin,
    { id, kind: `script_${status}`, subject: title },
    {
      from: partyOf(origin.agent),
      itemId: derivedItemId(id),
      text: text ?? `The script returned: ${result.slice(0, LIMITS.mailBytes).toWellFormed()}${rest}`,
    },
  );
}
