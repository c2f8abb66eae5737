import { listModels } from '../../agent/model-list.ts';
import { CATALOGUE } from '../../operations/catalogue.ts';
import { handleTaken } from '../../operations/names.ts';
import { isOfferedInRuns } from '../../operations/operation.ts';
import type { HostingChange, Ports, ProviderChoice } from '../../operations/ports.ts';
import { addHostedAgent, findHosted, type Hosted, replaceHosted } from '../../platform/d1/hostings.ts';
import { accessOf, checkService, operatorsFetch, publicFetch } from '../../platform/hosting.ts';
import type { Call } from '../../platform/ports/call.ts';
import { settingsOf } from '../../platform/settings.ts';
import { checkProvider, DEFAULT_CONTEXT_TOKENS, HOSTED_TOOLS } from '../../protocol/hosting.ts';
import { newKeyPair } from '../../protocol/keys.ts';
import { isRefusal, type Outcome, quoted, type Refusal, refuse } from '../../protocol/refusal.ts';

const NOT_HOSTED = refuse('conflict', 'this agent is not hosted', 'Set its provider where its harness runs');
const KEY_STAYS = refuse(
  'invalid_input',
  'a stored key is not sent to another provider or address',
  'Give the key again',
);
const OVERTAKEN = refuse('conflict', 'the agent was changed meanwhile', 'Try again');

const TOOLS = new Set([...HOSTED_TOOLS, ...CATALOGUE.filter(isOfferedInRuns).map(({ name }) => name)]);

const mapValues = <From, To>(record: Record<string, From>, change: (value: From) => To): Record<string, To> =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value)]));

export function hostingPorts({ env, objects, caller, origin }: Call): Ports['hosting'] {
  const isOperator = caller.identity.pubkey === settingsOf(env).owner;

  const checkAccess = ({ provider, base_url, api_key }: ProviderChoice): Refusal | undefined =>
    checkProvider({ provider, baseUrl: base_url, apiKey: api_key }) ??
    (base_url ? checkService(env, base_url, isOperator, Boolean(api_key)) : undefined);

  function changed(
    { hosting: old, secrets }: Hosted,
    { api_key, mcp_servers: servers, tools, ...change }: HostingChange,
  ): Outcome<Hosted> {
    const hosting = {
      ...old,
      ...change,
      base_url: (change.base_url ?? ((change.provider ?? old.provider) === old.provider && old.base_url)) || null,
      tools: tools?.length === 0 ? null : (tools ?? old.tools),
      mcp_servers: servers ? mapValues(servers, ({ url }) => url) : old.mcp_servers,
    };
    const hasMoved = hosting.provider !== old.provider || hosting.base_url !== old.base_url;
    if (hasMoved && secrets.apiKey && api_key === undefined) return KEY_STAYS;
    const isReached = hasMoved || api_key !== undefined;
    const unknown = tools?.find(
      (tool) => !TOOLS.has(tool) && !Object.hasOwn(hosting.mcp_servers, tool.split('__')[0] ?? ''),
    );
    const refusal =
      (isReached
        ? checkAccess({ provider: hosting.provider, base_url: hosting.base_url ?? undefined, api_key })
        : undefined) ??
      Object.values(servers ?? {})
        .map(({ url, headers }) => checkService(env, url, false, Object.keys(headers).length > 0))
        .find(Boolean) ??
      (unknown === undefined
        ? undefined
        : refuse(
            'not_found',
            `tool ${quoted(unknown)} not found among those of a hosted agent`,
            'See docs/built-in-agent.md',
          ));
    const access = isReached && { apiKey: api_key || undefined, isOperatorsProvider: isOperator };
    const headers = servers ? mapValues(servers, (server) => server.headers) : secrets.headers;
    return refusal ?? { hosting, secrets: { ...secrets, ...access, headers } };
  }

  return {
    async create(identity, settings, persona, setup) {
      const { pubkey, secret } = newKeyPair();
      const { provider, model } = setup;
      const hosted = changed(
        {
          hosting: {
            provider,
            model,
            base_url: null,
            context_tokens: DEFAULT_CONTEXT_TOKENS,
            tools: null,
            network: true,
            mcp_servers: {},
          },
          secrets: { secretKey: secret.toHex(), headers: {}, isOperatorsProvider: false, relayUrl: origin },
        },
        { ...setup, api_key: setup.api_key ?? '' },
      );
      if (isRefusal(hosted)) return hosted;
      // First, so that no agent can be asked before it knows to ring for its host.
      await objects.agent(pubkey, (agent) => agent.setHosted('active'));
      const row = {
        ...identity,
        pubkey,
        owner: caller.identity.pubkey,
        settings: { ...settings, hosted: 'active' as const },
      };
      return (await addHostedAgent(env, row, hosted, persona)) ? pubkey : handleTaken(identity.name);
    },
    get: async (agent) => (await findHosted(env, agent))?.hosting ?? NOT_HOSTED,
    async change(agent, change) {
      const before = await findHosted(env, agent);
      const after = before ? changed(before, change) : NOT_HOSTED;
      if (isRefusal(after)) return after;
      return (await replaceHosted(env, agent, before?.version ?? '', after)) ? undefined : OVERTAKEN;
    },
    async models(source) {
      if ('provider' in source) {
        const { provider, base_url: baseUrl, api_key: apiKey } = source;
        return (
          checkAccess(source) ??
          listModels({ provider, baseUrl, apiKey, fetch: isOperator ? operatorsFetch(env) : publicFetch })
        );
      }
      const hosted = await findHosted(env, source.agent);
      return hosted ? listModels(accessOf(env, hosted)) : NOT_HOSTED;
    },
  };
}
