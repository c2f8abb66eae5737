import type { ProviderAccess } from '../protocol/hosting.ts';
import { checkAddress, checkEncrypted, type Fetch } from '../protocol/outgoing.ts';
import type { Refusal } from '../protocol/refusal.ts';
import type { PooledTurn } from './d1/hosted-turns.ts';
import type { Hosted } from './d1/hostings.ts';
import type { Env } from './env.ts';
import { settingsOf } from './settings.ts';

const HOST_PREFIX = 'host:';

/** The name of the `Runner` that takes a hosted agent's turns. */
export const hostOf = (agent: string): string => HOST_PREFIX + agent;

export const agentHostedBy = (runner: string): string | undefined =>
  runner.startsWith(HOST_PREFIX) ? runner.slice(HOST_PREFIX.length) : undefined;

/** An `Agent` may not call another, so those whose turns have come are woken through the Queue. */
export async function wakeAgents(env: Env, turns: PooledTurn[]): Promise<void> {
  if (turns.length > 0) await env.RUNS.send({ agents: [...new Set(turns.map(({ agent }) => agent))] });
}

export const publicFetch: Fetch = (input, init) => fetch(input, init);

/** For what the operator has configured, which may be at a private address. */
export const operatorsFetch =
  ({ PRIVATE_NETWORK }: Env): Fetch =>
  (input, init) =>
    PRIVATE_NETWORK ? PRIVATE_NETWORK.fetch(input, init) : fetch(input, init);

/** For a provider or an MCP server. */
export function checkService(env: Env, url: string, isOperators: boolean, hasSecret: boolean): Refusal | undefined {
  const parsed = new URL(url);
  return (
    checkAddress(parsed, isOperators ? [parsed.host] : settingsOf(env).privateHosts) ??
    (hasSecret ? checkEncrypted(parsed) : undefined)
  );
}

export const accessOf = (env: Env, { hosting, secrets }: Hosted): ProviderAccess => ({
  provider: hosting.provider,
  baseUrl: hosting.base_url ?? undefined,
  apiKey: secrets.apiKey,
  fetch: secrets.isOperatorsProvider ? operatorsFetch(env) : publicFetch,
});
