import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { McpServers, resultFrom, withWait } from '../../../agent/mcp-servers.ts';
import { refusedResult, type Tool } from '../../../agent/tools.ts';
import type { Fields } from '../../../agent/turns/posts.ts';
import type { Web } from '../../../agent/web/settings.ts';
import { CATALOGUE } from '../../../operations/catalogue.ts';
import { inputSchemaOf } from '../../../operations/json-schema.ts';
import { checkCaller, isOfferedInRuns, isReadOnly, type Operation, takesKey } from '../../../operations/operation.ts';
import { contentOf } from '../../../operations/tool-content.ts';
import type { Env } from '../../../platform/env.ts';
import { checkService, operatorsFetch, publicFetch } from '../../../platform/hosting.ts';
import { settingsOf } from '../../../platform/settings.ts';
import type { Fetch } from '../../../protocol/outgoing.ts';
import { isRefusal, type Outcome } from '../../../protocol/refusal.ts';
import type { Setup } from './setup.ts';

export function relayTools(
  { identity }: Setup,
  call: (operation: Operation, input: Fields, key: string) => Promise<Outcome<Fields>>,
): Tool[] {
  return CATALOGUE.filter((operation) => isOfferedInRuns(operation) && !checkCaller(operation, identity)).map(
    (operation) => ({
      name: operation.name,
      description: operation.description,
      inputSchema: inputSchemaOf(operation),
      isRelays: true,
      isRepeatable: isReadOnly(operation) || takesKey(operation),
      async run(input, { key }) {
        const output = await call(operation, input, key);
        return isRefusal(output)
          ? refusedResult(output)
          : withWait(resultFrom({ content: contentOf(output) }), operation.name, input);
      },
    }),
  );
}

export const webOf = (env: Env): Web => ({
  fetch: publicFetch,
  privateHosts: settingsOf(env).privateHosts,
  operatorsFetch: operatorsFetch(env),
  backEnds: env,
});

export function connectServers(env: Env, { hosting, secrets }: Setup): Promise<McpServers> {
  // The operator may have taken its host off the list since, and a redirect would take its headers elsewhere.
  const fetch: Fetch = async (url, init) => {
    if (checkService(env, String(url), false, false)) throw new Error('a private address');
    return publicFetch(url, { ...init, redirect: 'manual' });
  };
  return McpServers.connect(
    Object.entries(hosting.mcp_servers).map(([name, url]) => [
      name,
      new StreamableHTTPClientTransport(new URL(url), { fetch, requestInit: { headers: secrets.headers[name] } }),
    ]),
  );
}
