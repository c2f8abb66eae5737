import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import type { CallToolResult, Tool as McpTool } from '@modelcontextprotocol/sdk/types.js';
import { CfWorkerJsonSchemaValidator } from '@modelcontextprotocol/sdk/validation/cfworker';
import { waitAfter } from '../operations/scripts.ts';
import { TOOL_SERVER_NAME } from '../protocol/hosting.ts';
import { SOFTWARE } from '../protocol/software.ts';
import type { CallContext, Tool, ToolResult } from './tools.ts';
import type { HookName } from './turn.ts';

const CONNECT_MS = 30_000;
const CALL_MS = 660_000;
const HOOK_MS = 2500;
const HOOK_FAILURES_IN_A_ROW = 2;
const HOOK_TEXT_LENGTH = 8192;
const MOST_PAGES = 10;
// The least that every provider takes.
const NAME_LENGTH = 64;

interface Server {
  name: string;
  client: Client;
  listed: McpTool[];
  hookFailures: number;
}

/** Gives what the model is told in place of the result, if the call may not be made. */
export type Guard = (tool: string, context: CallContext) => Promise<ToolResult | undefined>;

export function resultFrom({ content, structuredContent, isError }: CallToolResult): ToolResult {
  const texts = content.flatMap((part) => {
    if (part.type === 'image') return [];
    if (part.type === 'text') return part.text;
    return part.type === 'resource' && 'text' in part.resource
      ? part.resource.text
      : `(${part.type}${'uri' in part ? ` ${part.uri}` : ''})`;
  });
  const images = content.flatMap((part) => (part.type === 'image' ? { data: part.data, mimeType: part.mimeType } : []));
  return { text: texts.join('\n') || (structuredContent ? JSON.stringify(structuredContent) : ''), images, isError };
}

/** The result of one of the relay's tools. */
export const withWait = (result: ToolResult, tool: string, input: Record<string, unknown>): ToolResult =>
  result.isError ? result : { ...result, turn: { waits: waitAfter(tool, input) } };

async function connect(name: string, transport: Transport): Promise<Server> {
  // The default validator compiles code, which workerd forbids.
  const client = new Client(SOFTWARE, { jsonSchemaValidator: new CfWorkerJsonSchemaValidator() });
  try {
    await client.connect(transport, { timeout: CONNECT_MS });
    const listed: McpTool[] = [];
    let cursor: string | undefined;
    for (let page = 0; page === 0 || (cursor && page < MOST_PAGES); page++) {
      const { tools, nextCursor } = client.getServerCapabilities()?.tools
        ? await client.listTools({ cursor }, { timeout: CONNECT_MS })
        : { tools: [] };
      listed.push(...tools);
      cursor = nextCursor;
    }
    return { name, client, listed, hookFailures: 0 };
  } catch (error) {
    await client.close();
    throw error;
  }
}

function toolOf({ name: server, client }: Server, listed: McpTool, guard: Guard | undefined): Tool {
  const isRelays = server === TOOL_SERVER_NAME;
  const name = (isRelays ? listed.name : `${server}__${listed.name}`).replace(/[^\w-]/g, '_').slice(0, NAME_LENGTH);
  const isRepeatable = listed.annotations?.readOnlyHint;
  return {
    name,
    description: listed.description ?? '',
    inputSchema: listed.inputSchema,
    group: isRelays ? undefined : server,
    isRelays,
    isRepeatable,
    async run(input, context) {
      const refused = isRelays || isRepeatable ? undefined : await guard?.(name, context);
      if (refused) return refused;
      const called = await client.callTool({ name: listed.name, arguments: input }, undefined, {
        signal: context.signal,
        timeout: CALL_MS,
      });
      const result = resultFrom(called as CallToolResult);
      return isRelays ? withWait(result, name, input) : result;
    },
  };
}

/** A session's MCP servers. Their tools whose names begin with `_` are hooks, which the model neither sees nor can call. */
export class McpServers {
  readonly tools: Tool[];
  /** What the model is told of them. */
  readonly instructions: string[];
  readonly #servers: Server[];

  private constructor(servers: Server[], missing: string[], guard: Guard | undefined) {
    this.#servers = servers;
    this.tools = servers.flatMap((server) =>
      server.listed.filter(({ name }) => !name.startsWith('_')).map((listed) => toolOf(server, listed, guard)),
    );
    this.instructions = [
      ...servers.flatMap(({ client }) => client.getInstructions() ?? []),
      ...missing.map(
        (name) => `The MCP server "${name}" could not be reached, so its tools are missing. Say so if they are needed.`,
      ),
    ];
  }

  /** One that cannot be reached is left out. */
  static async connect(transports: [name: string, transport: Transport][], guard?: Guard): Promise<McpServers> {
    const outcomes = await Promise.all(
      transports.map(([name, transport]) => connect(name, transport).catch(() => name)),
    );
    const missing = outcomes.filter((outcome) => typeof outcome === 'string');
    return new McpServers(
      outcomes.filter((outcome) => typeof outcome !== 'string'),
      missing,
      guard,
    );
  }

  /** A hook that fails or is slow has no objection, and one that keeps at it is no longer asked. */
  async hook(name: HookName, signal: AbortSignal): Promise<string> {
    const asked = this.#servers.filter(
      ({ listed, hookFailures }) => hookFailures < HOOK_FAILURES_IN_A_ROW && listed.some((tool) => tool.name === name),
    );
    const texts = asked.map(async (server) => {
      const called = await server.client
        .callTool({ name, arguments: {} }, undefined, { signal, timeout: HOOK_MS })
        .catch(() => undefined);
      server.hookFailures = called || signal.aborted ? 0 : server.hookFailures + 1;
      return called && !called.isError && called.content
        ? resultFrom({ content: called.content } as CallToolResult).text.trim()
        : '';
    });
    return (await Promise.all(texts)).filter(Boolean).join('\n').slice(0, HOOK_TEXT_LENGTH).toWellFormed();
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#servers.map(({ client }) => client.close()));
  }
}
