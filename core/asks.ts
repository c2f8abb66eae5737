import type { TurnReport } from '../protocol/harness.ts';
import type { Identity } from '../protocol/identity.ts';
import { derivedUuid } from '../protocol/keys.ts';
import { LIMITS } from '../protocol/limits.ts';
import type { Ending } from '../protocol/relay-events.ts';
import type { Cause, RunStatus } from '../protocol/views.ts';

/** One message's request for one agent's attention. */
export interface Ask {
  /** Derived from the message and the agent. The run that handles the ask has the same id. */
  id: string;
  channelId: string;
  seq: number;
  eventId: string;
  threadId: string;
  agent: Pick<Identity, 'pubkey' | 'name'>;
  asker: Pick<Identity, 'pubkey' | 'name' | 'type'>;
  cause: Cause;
}

export function askId(eventId: string, agent: string): string {
  return derivedUuid('ask', eventId, agent);
}

function ending(ask: Ask, outcome: Ending['outcome'], text: string): Ending {
  return { outcome, agent: ask.agent.pubkey, ask_event_id: ask.eventId, run_id: ask.id, answer_event_id: null, text };
}

const withReason = (sentence: string, reason?: string): string =>
  reason ? `${sentence}: ${reason.replace(/\.$/, '')}.` : `${sentence}.`;

export function answered(ask: Ask, answerId: string): Ending {
  return { ...ending(ask, 'answered', `@${ask.agent.name} answered.`), answer_event_id: answerId };
}

export function refused(ask: Ask, reason?: string): Ending {
  return ending(ask, 'refused', withReason(`@${ask.agent.name} will not answer`, reason));
}

export function refusedBeforeRun(ask: Ask, reason: string): Ending {
  return { ...refused(ask, reason), run_id: null };
}

export function failed(ask: Ask, reason?: string): Ending {
  return ending(ask, 'failed', withReason(`@${ask.agent.name} failed to answer`, reason));
}

export function cancelled(ask: Ask, reason?: string): Ending {
  return ending(ask, 'cancelled', withReason(`@${ask.agent.name}'s run was cancelled`, reason));
}

export interface Progress {
  attempts: number;
  /** The last message that the agent posted in the asking thread during this attempt. */
  postId: string | null;
}

/** How a turn's report ends its ask. Undefined means that the run is to be tried again. */
export function endingAfter(
  ask: Ask,
  { attempts, postId }: Progress,
  { result, reason }: TurnReport,
): Ending | undefined {
  switch (result) {
    case 'finished':
      return postId ? answered(ask, postId) : ending(ask, 'resolved', `@${ask.agent.name} finished without a reply.`);
    case 'refused':
      return refused(ask, reason);
    case 'cancelled':
      return cancelled(ask, reason);
    case 'failed':
      return failed(ask, reason);
    case 'interrupted':
      if (attempts < LIMITS.runAttempts) return undefined;
      return failed(ask, `${reason ?? 'it was interrupted'}, on the last of ${attempts} attempts`);
  }
}

export const STATUS_AFTER: Record<Ending['outcome'], RunStatus> = {
  answered: 'succeeded',
  resolved: 'succeeded',
  refused: 'failed',
  failed: 'failed',
  cancelled: 'cancelled',
};
