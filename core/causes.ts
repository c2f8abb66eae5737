import { LIMITS } from '../protocol/limits.ts';
import { type Outcome, type Refusal, refuse } from '../protocol/refusal.ts';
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

export const childsCause = (cause: Cause): Cause => ({ ...cause, depth: (cause.depth ?? 0) + 1 });

/** `siblings` counts the earlier children of the same sort: awaited, or left to themselves. */
export function checkChild({ depth = 0 }: Cause, siblings: number): Refusal | undefined {
  if (depth >= LIMITS.childDepth)
    return refuse('limit_reached', `depth limit reached: children go ${LIMITS.childDepth} deep`, 'Do this part here');
  return siblings < LIMITS.childRuns
    ? undefined
    : refuse(
        'limit_reached',
        `child limit reached: in all, a run has ${LIMITS.childRuns} awaited children and as many others`,
        'Give each more to do. A script can go on with ctx.continueAsNew',
      );
}

/** Refused where the trigger has caused its own occasion, or too many others have. */
export function throughTrigger(cause: Cause, triggerId: string): Outcome<Cause> {
  const { triggers = [] } = cause;
  return triggers.includes(triggerId) || triggers.length >= LIMITS.triggersInARow
    ? refuse(
        'limit_reached',
        `a trigger does not fire from its own work, or after ${LIMITS.triggersInARow} others in a row`,
        'Nothing needs doing',
      )
    : { ...cause, triggers: [...triggers, triggerId] };
}
