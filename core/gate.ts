import { type AgentSettings, type Gate, gateSchema, type Identity } from '../protocol/identity.ts';
import { LIMITS } from '../protocol/limits.ts';
import type { Verdict } from './asks.ts';

type Known = Identity & { disabled: boolean };

export interface GateFacts {
  agent: Known & { settings: AgentSettings };
  asker: Known;
  /** The person at the root or, where there is none, the agent that began the chain. */
  origin: Identity | undefined;
}

export const REASONS = {
  disabled: 'it has been revoked',
  askerGone: 'the asker has been removed from the workspace',
  notInChannel: 'it is not a member of this private channel. Add it, then ask again',
  deleted: 'the request was deleted',
  outOfReach: 'the request was deleted, or the agent can no longer read it',
  lacksScopes: 'it lacks the scope messages:read or messages:write',
  narrowed: "its harness takes requests from fewer people than its owner's gate does (SPROUT_ACP_RESPOND_TO)",
  notACommander: 'only its owner can give it commands',
  chainCancelled: 'a person has stopped this chain',
  runsCapped: 'it has had the runs that its owner allows it for today (UTC)',
  tokensCapped: 'it has used the tokens that its owner allows it for today (UTC)',
  hourSpent: `the agent that began this chain has started ${LIMITS.selfStartedRunsPerHour} runs in the last hour`,
} as const;

export const admits = (gate: Gate, clearance: Gate): boolean =>
  gateSchema.options.indexOf(clearance) <= gateSchema.options.indexOf(gate);

/** `gate` is that of the agent's harness, if it has one. */
export function reasonToRefuse(verdict: Verdict, gate: Gate = 'members'): string | undefined {
  if ('reason' in verdict) return verdict.reason;
  return admits(gate, verdict.clearance) ? undefined : REASONS.narrowed;
}

export const narrower = (one: Gate, other: Gate): Gate => (admits(one, other) ? other : one);

/** An agent stands where its owner does, unless it is listed itself. */
function clearanceOf({ owner, settings }: GateFacts['agent'], identity: Identity | undefined): Gate {
  const keys = identity ? [identity.pubkey, identity.owner] : [];
  if (keys.includes(owner)) return 'owner';
  return settings.allowlist?.some((pubkey) => keys.includes(pubkey)) ? 'allowlist' : 'members';
}

export function judge({ agent, asker, origin }: GateFacts): Verdict {
  if (agent.disabled) return { reason: REASONS.disabled };
  if (asker.disabled) return { reason: REASONS.askerGone };
  const gate = agent.settings.respond_to ?? 'owner';
  const [ofAsker, ofOrigin] = [clearanceOf(agent, asker), clearanceOf(agent, origin)];
  const others = gate === 'owner' ? '' : ' or by someone on its allowlist';
  const remedy = (who?: Identity): string =>
    who ? `. Its owner can lift that with \`sprout agents update ${agent.name} --allow ${who.name}\`` : '';
  if (!admits(gate, ofAsker)) {
    const obeyed = gate === 'owner' ? "its owner and its owner's agents" : 'its owner and its allowlist';
    return { reason: `it takes requests only from ${obeyed}${remedy(asker)}` };
  }
  if (!admits(gate, ofOrigin)) {
    return { reason: `this chain of requests was not started by its owner${others}${remedy(origin)}` };
  }
  if (!agent.scopes.includes('messages:read') || !agent.scopes.includes('messages:write')) {
    return { reason: REASONS.lacksScopes };
  }
  return { clearance: admits(ofAsker, ofOrigin) ? ofAsker : ofOrigin };
}

export interface GateChange {
  respond_to?: Gate;
  allow: string[];
  disallow: string[];
}

/** Allowing someone is enough to open the gate to them. Closing it forgets the list, so that it cannot come back unseen. */
export function changedGate(before: AgentSettings, { respond_to, allow, disallow }: GateChange): AgentSettings {
  const current = before.respond_to ?? 'owner';
  const gate = respond_to ?? (current === 'owner' && allow.length > 0 ? 'allowlist' : current);
  const listed = [...new Set([...(before.allowlist ?? []), ...allow])].filter((pubkey) => !disallow.includes(pubkey));
  return { ...before, respond_to: gate, allowlist: gate === 'owner' ? [] : listed };
}
