import { z } from 'zod';
import { changedGate } from '../core/gate.ts';
import { gateSchema, type Identity, SELF } from '../protocol/identity.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isRefusal, type Outcome, refuse } from '../protocol/refusal.ts';
import { agentSchema } from '../protocol/views.ts';
import { identityField, nextCursorField, okOutput, pageFields } from './fields.ts';
import { hostingFields } from './hosting-fields.ts';
import { resolveTargets, unknownIdentity } from './names.ts';
import { operation } from './operation.ts';
import type { Ports } from './ports.ts';

const NO_CAP = -1;

export const agentField = identityField.describe('Pubkey or handle');
const identitiesField = z.array(identityField).max(LIMITS.allowlistEntries).optional();

export const capField = z.int().min(NO_CAP).optional().describe(`Cap for each UTC day; ${NO_CAP} lifts it`);

const LIST_TOO_LONG = refuse(
  'too_large',
  `an allowlist holds at most ${LIMITS.allowlistEntries} identities`,
  'Set respond_to to members instead',
);

export async function findOwnAgent({ caller, credentials }: Ports, reference: string): Promise<Outcome<Identity>> {
  const agent = await credentials.findIdentity(reference === SELF ? caller.pubkey : reference);
  if (!agent || agent.disabled) return unknownIdentity(reference);
  if (agent.type === 'agent' && [agent.owner, agent.pubkey].includes(caller.pubkey)) return agent;
  return refuse('forbidden', `@${agent.name} is not your agent`, 'list_agents names its owner');
}

async function findPeer({ credentials }: Ports, agent: Identity, reference: string): Promise<Outcome<string>> {
  const peer = await credentials.findIdentity(reference);
  if (!peer || peer.disabled) return unknownIdentity(reference);
  if (peer.type === 'agent' && peer.pubkey !== agent.pubkey) return peer.pubkey;
  return refuse('invalid_input', 'a primary peer must be another agent', 'list_agents has them');
}

export const changedCap = (before: number | undefined, cap: number | undefined): number | undefined =>
  cap === NO_CAP ? undefined : (cap ?? before);

export const listAgents = operation({
  name: 'list_agents',
  description: 'List the agents: what each is for, its owner, whether it is online, and who may ask it.',
  input: z.strictObject(pageFields(100)),
  output: z.object({ agents: z.array(agentSchema), next_cursor: nextCursorField }),
  scope: 'users:read',
  route: { method: 'GET', path: '/agents' },
  list: 'agents',
  columns: ['name', 'online', 'hosted', 'owner_name', 'respond_to', 'allowlist', 'description'],
  async handler(input, ports) {
    const { items, next_cursor } = await ports.agents.list(input);
    return { agents: items, next_cursor };
  },
});

export const updateAgent = operation({
  name: 'update_agent',
  description:
    'Change your agent: who may ask it, its description, persona, primary peer or daily caps, and how it is hosted. What you leave out stays.',
  input: z.strictObject({
    agent: agentField,
    respond_to: gateSchema.optional().describe('owner also empties the allowlist'),
    allow: identitiesField.describe('Adds to the allowlist, and opens an owner gate to it'),
    disallow: identitiesField,
    description: z.string().trim().max(LIMITS.descriptionLength).optional(),
    persona: z.string().trim().max(LIMITS.personaLength).optional(),
    primary_peer: z.string().trim().max(100).optional().describe('Gets its mail that names nobody. Empty for none'),
    daily_runs: capField,
    daily_tokens: capField,
    status: z.enum(['active', 'paused']).optional().describe('For a hosted agent, as are those below'),
    ...z.object(hostingFields).partial().shape,
  }),
  output: agentSchema,
  scope: 'users:write',
  peopleOnly: true,
  route: { method: 'PUT', path: '/agents/:agent' },
  command: ['agents', 'update'],
  positional: ['agent'],
  async handler(input, ports) {
    const {
      agent: reference,
      respond_to,
      description,
      persona,
      primary_peer,
      daily_runs,
      daily_tokens,
      ...rest
    } = input;
    const { allow: toAllow = [], disallow: toDisallow = [], status, ...hosting } = rest;
    const agent = await findOwnAgent(ports, reference);
    if (isRefusal(agent)) return agent;
    const named = await resolveTargets(ports, { identities: [...toAllow, ...toDisallow] });
    if (isRefusal(named)) return named;
    const [allow, disallow] = [named.keysOf(toAllow), named.keysOf(toDisallow)];
    if (isRefusal(allow)) return allow;
    if (isRefusal(disallow)) return disallow;
    if (respond_to === 'owner' && allow.length > 0) {
      return refuse('invalid_input', 'the gate owner has no allowlist', 'Leave out respond_to or allow');
    }
    const peer = primary_peer && (await findPeer(ports, agent, primary_peer));
    if (isRefusal(peer)) return peer;
    const unhosted =
      status || Object.keys(hosting).length > 0 ? await ports.hosting.change(agent.pubkey, hosting) : undefined;
    if (unhosted) return unhosted;
    const view = await ports.agents.change(agent.pubkey, (before) => {
      const settings = changedGate(
        {
          ...before,
          hosted: status ?? before.hosted,
          description: description ?? before.description,
          primary_peer: (peer ?? before.primary_peer) || undefined,
          daily_runs: changedCap(before.daily_runs, daily_runs),
          daily_tokens: changedCap(before.daily_tokens, daily_tokens),
        },
        { respond_to, allow, disallow },
      );
      return (settings.allowlist?.length ?? 0) > LIMITS.allowlistEntries ? LIST_TOO_LONG : settings;
    });
    if (!isRefusal(view) && persona !== undefined) await ports.agents.setPersona(agent.pubkey, persona);
    return view;
  },
});

export const getPersona = operation({
  name: 'get_persona',
  description: 'Read the persona that the relay keeps for an agent. For the agent and its owner.',
  input: z.strictObject({ agent: agentField }),
  output: z.object({ persona: z.string().nullable() }),
  scope: null,
  offeredAs: ['command'],
  route: { method: 'GET', path: '/agents/:agent/persona' },
  command: ['agents', 'persona'],
  positional: ['agent'],
  async handler({ agent: reference }, ports) {
    const agent = await findOwnAgent(ports, reference);
    return isRefusal(agent) ? agent : { persona: await ports.agents.persona(agent.pubkey) };
  },
});

export const transferAgent = operation({
  name: 'transfer_agent',
  description: 'Give any agent another owner. Its credentials, its provider and its memory go with it.',
  input: z.strictObject({ agent: agentField, owner: identityField }),
  output: agentSchema,
  scope: 'admin:users',
  peopleOnly: true,
  offeredAs: ['command'],
  route: { method: 'PUT', path: '/agents/:agent/owner' },
  command: ['agents', 'transfer'],
  positional: ['agent', 'owner'],
  async handler(input, { agents, credentials }) {
    const [agent, owner] = await Promise.all([
      credentials.findIdentity(input.agent),
      credentials.findIdentity(input.owner),
    ]);
    if (!agent || agent.disabled) return unknownIdentity(input.agent);
    if (!owner || owner.disabled) return unknownIdentity(input.owner);
    if (agent.type === 'agent' && owner.type === 'person') return agents.setOwner(agent.pubkey, owner.pubkey);
    return refuse('invalid_input', 'only an agent can be given away, and only to a person', 'Name the agent first');
  },
});

export const deleteAgent = operation({
  name: 'delete_agent',
  description: 'Remove your agent for good, with its memory, its triggers and its workflows. Its messages stay.',
  input: z.strictObject({ agent: agentField }),
  output: okOutput,
  scope: 'users:write',
  peopleOnly: true,
  offeredAs: ['command'],
  route: { method: 'DELETE', path: '/agents/:agent', status: 204 },
  command: ['agents', 'delete'],
  positional: ['agent'],
  async handler({ agent: reference }, ports) {
    const agent = await findOwnAgent(ports, reference);
    const revoked = isRefusal(agent) ? agent : await ports.credentials.revoke(agent.pubkey);
    return isRefusal(revoked) ? revoked : { ok: true };
  },
});
