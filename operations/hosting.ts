import { z } from 'zod';
import { scopesToGrant } from '../core/grants.ts';
import { hostingSchema } from '../protocol/hosting.ts';
import { handleSchema } from '../protocol/identity.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isRefusal, refuse } from '../protocol/refusal.ts';
import { agentField, capField, changedCap, findOwnAgent } from './agents.ts';
import { hostingFields, providerFields } from './hosting-fields.ts';
import { operation } from './operation.ts';

export const createHostedAgent = operation({
  name: 'create_hosted_agent',
  description:
    "Make an agent that you own and that the relay runs. Its provider's key is stored sealed, and never shown.",
  input: z.strictObject({
    name: handleSchema,
    ...hostingFields,
    persona: z.string().trim().max(LIMITS.personaLength).default(''),
    description: z.string().trim().max(LIMITS.descriptionLength).optional(),
    daily_tokens: capField,
  }),
  output: z.object({ pubkey: z.string(), name: z.string() }),
  scope: 'users:write',
  peopleOnly: true,
  offeredAs: [],
  route: { method: 'POST', path: '/agents', status: 201 },
  async handler({ name, persona, description, daily_tokens, ...setup }, { caller, hosting }) {
    const scopes = scopesToGrant(caller, undefined);
    if (isRefusal(scopes)) return scopes;
    const settings = { description, daily_tokens: changedCap(LIMITS.hostedDailyTokens, daily_tokens) };
    const pubkey = await hosting.create(
      { name, type: 'agent', owner: caller.pubkey, scopes },
      settings,
      persona,
      setup,
    );
    return isRefusal(pubkey) ? pubkey : { pubkey, name };
  },
});

export const getHosting = operation({
  name: 'get_hosting',
  description: 'Show how your hosted agent is set up, without its keys.',
  input: z.strictObject({ agent: agentField }),
  output: hostingSchema,
  scope: 'users:read',
  peopleOnly: true,
  offeredAs: ['command'],
  route: { method: 'GET', path: '/agents/:agent/hosting' },
  command: ['agents', 'hosting'],
  positional: ['agent'],
  async handler(input, ports) {
    const agent = await findOwnAgent(ports, input.agent);
    return isRefusal(agent) ? agent : ports.hosting.get(agent.pubkey);
  },
});

export const listModels = operation({
  name: 'list_models',
  description: "List a provider's models, or those of your hosted agent's provider. The list is empty if it has none.",
  input: z.strictObject({ agent: agentField, ...providerFields }).partial(),
  output: z.object({ models: z.array(z.object({ id: z.string() })) }),
  scope: 'users:write',
  peopleOnly: true,
  readOnly: true,
  offeredAs: ['command'],
  route: { method: 'POST', path: '/model-lists' },
  list: 'models',
  command: ['agents', 'models'],
  positional: ['agent'],
  columns: ['id'],
  async handler({ agent: reference, provider, ...access }, ports) {
    const agent = reference === undefined ? undefined : await findOwnAgent(ports, reference);
    if (isRefusal(agent)) return agent;
    const source = agent ? { agent: agent.pubkey } : provider && { provider, ...access };
    const ids = source
      ? await ports.hosting.models(source)
      : refuse('invalid_input', 'there is no provider to ask', 'Give agent or provider');
    return isRefusal(ids) ? ids : { models: ids.map((id) => ({ id })) };
  },
});
