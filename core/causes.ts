import { LIMITS } from '../protocol/limits.ts';
import type { Cause } from '../protocol/views.ts';

/** Whatever a person writes begins a chain. */
export function personsCause(eventId: string, person: string): Cause {
  return { root: eventId, person, path: [] };
}

/** The cause of an agent's write: what it was working on or replying to, or else a new root with no person. */
export function agentsCause(eventId: string, agent: string, inherited: Cause | undefined): Cause {
  if (!inherited) return { root: eventId, person: null, path: [agent] };
  return { ...inherited, path: [...inherited.path, agent] };
}

/** The agent that began a chain by itself. */
export function starterOf({ person, path }: Cause): string | undefined {
  return person === null ? path[0] : undefined;
}

export const countedAfresh = (cause: Cause): Cause => ({ ...cause, counted_from: cause.path.length });

/** For an ask that was held back at the limit, and becomes the first of a new row. */
export const rowBegunBy = (cause: Cause): Cause => ({ ...cause, counted_from: Math.max(0, cause.path.length - 1) });

export function isChainTooLong({ person, path, counted_from }: Cause): boolean {
  return path.length - (counted_from ?? (person === null ? 0 : -1)) > LIMITS.mentionsInARow;
}
