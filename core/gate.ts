import type { Identity } from '../protocol/identity.ts';
import { LIMITS } from '../protocol/limits.ts';
import type { Cause } from '../protocol/views.ts';
import { isChainTooLong } from './causes.ts';

export interface GateFacts {
  agent: Identity & { disabled: boolean };
  asker: Identity;
  /** The person at the root or, where there is none, the owner of the agent that began the chain. */
  rootPerson: string | null;
  cause: Cause;
  agentCanRead: boolean;
}

export const REASONS = {
  disabled: 'it has been revoked',
  notInChannel: 'it is not a member of this private channel. Add it, then ask again',
  deleted: 'the request was deleted',
  lacksScopes: 'it lacks the scope messages:read or messages:write',
  notItsOwner: "it takes requests only from its owner and its owner's agents",
  notItsOwnersChain: 'this chain of requests was not started by its owner',
  chainTooLong: `the chain stopped after ${LIMITS.mentionsInARow} mentions in a row. A person can mention it to go on`,
  rootSpent: `the chain stopped after ${LIMITS.runsPerRoot} runs. A person can mention it to go on`,
  hourSpent: `the agent that began this chain has started ${LIMITS.selfStartedRunsPerHour} runs in the last hour`,
} as const;

/** Why the agent will not be woken, in words for the asker. */
export function reasonToRefuse({ agent, asker, rootPerson, cause, agentCanRead }: GateFacts): string | undefined {
  if (agent.disabled) return REASONS.disabled;
  if ((asker.type === 'agent' ? asker.owner : asker.pubkey) !== agent.owner) return REASONS.notItsOwner;
  if (rootPerson !== agent.owner) return REASONS.notItsOwnersChain;
  if (!agentCanRead) return REASONS.notInChannel;
  if (!agent.scopes.includes('messages:read') || !agent.scopes.includes('messages:write')) return REASONS.lacksScopes;
  if (isChainTooLong(cause)) return REASONS.chainTooLong;
  return undefined;
}
