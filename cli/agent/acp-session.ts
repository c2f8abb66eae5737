import { fileURLToPath } from 'node:url';
import * as acp from '@agentclientprotocol/sdk';
import { SSEClientTransport } from '@modelcontextprotocol/sdk/client/sse.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import { McpServers } from '../../agent/mcp-servers.ts';
import type { ModelSettings } from '../../agent/model.ts';
import { type ModelFault, reportOf } from '../../agent/model-faults.ts';
import { type Content, Session, type Shelf } from '../../agent/session.ts';
import { refusedResult, type Tool } from '../../agent/tools.ts';
import { says, Turn } from '../../agent/turn.ts';
import { replay } from '../../agent/updates.ts';
import type { Web } from '../../agent/web/settings.ts';
import { webTools } from '../../agent/web/tools.ts';
import { turnTermsSchema } from '../../protocol/harness.ts';
import { unlessAborted } from '../../protocol/patience.ts';
import { fileTools } from './files.ts';
import { guidanceFor } from './hints.ts';
import { imageTool } from './images.ts';
import { realPathOf } from './paths.ts';
import { Permissions } from './permissions.ts';
import { shellTool } from './shell.ts';
import type { Workplace } from './workplace.ts';

const MODEL_KEY = 'model';
// JSON-RPC's code for an internal error, and the one by which agents say that a quota is spent.
const ERROR_CODES = { retry: -32_603, compact: -32_603, none: -32_603, wait: -32_003 };

export type Opening = Pick<acp.NewSessionRequest, 'cwd' | 'systemPrompt'> & { mcpServers?: acp.McpServer[] };

export interface Machine {
  model: ModelSettings;
  web: Web;
  client: acp.AgentConnection['client'];
}

const recordOf = (pairs: { name: string; value: string }[]): Record<string, string> =>
  Object.fromEntries(pairs.map(({ name, value }) => [name, value]));

function transportOf(server: acp.McpServer, cwd: string): Transport {
  if ('command' in server)
    return new StdioClientTransport({ command: server.command, args: server.args, env: recordOf(server.env), cwd });
  const Remote = server.type === 'sse' ? SSEClientTransport : StreamableHTTPClientTransport;
  return new Remote(new URL(server.url), { requestInit: { headers: recordOf(server.headers) } });
}

function partOf(block: acp.ContentBlock): Content {
  if (block.type === 'image') return [{ type: 'file', data: block.data, mediaType: block.mimeType }];
  if (block.type === 'text') return block.text ? says(block.text) : [];
  if (block.type === 'resource_link') return says(`(The file ${block.uri})`);
  if (block.type !== 'resource') return says(`(Some ${block.type}, which you cannot take in)`);
  const { resource } = block;
  return says(
    'text' in resource
      ? `The file ${resource.uri}:\n${resource.text.replace(/^/gm, '> ')}`
      : `(The file ${resource.uri})`,
  );
}

function errorOf(fault: ModelFault): acp.RequestError {
  const report = reportOf(fault);
  return new acp.RequestError(ERROR_CODES[fault.remedy], fault.message, { sprout: report, retryAfter: report.seconds });
}

/** One session of the built-in agent on a machine. */
export class AcpSession {
  readonly #id: string;
  readonly #machine: Machine;
  readonly #session: Session;
  readonly #workplace: Workplace;
  readonly #persona: string;
  readonly #servers: Promise<McpServers>;
  #running: { turn: Turn; stop: AbortController; ended: Promise<unknown> } | undefined;

  constructor(id: string, shelf: Shelf, { cwd: folder, mcpServers = [], systemPrompt }: Opening, machine: Machine) {
    const cwd = realPathOf(folder);
    const permissions = new Permissions((request) =>
      machine.client.request('session/request_permission', { ...request, sessionId: id }),
    );
    this.#id = id;
    this.#machine = machine;
    this.#session = new Session(shelf);
    this.#workplace = { cwd, permissions, given: new Set() };
    this.#persona = systemPrompt?.content.map((block) => (block.type === 'text' ? block.text : '')).join('\n\n') ?? '';
    this.#servers = McpServers.connect(
      mcpServers.map((server) => [server.name, transportOf(server, cwd)]),
      (tool, context) =>
        permissions.check(`tool ${tool}`, context).then((refusal) => refusal && refusedResult(refusal)),
    );
  }

  get model(): string {
    return this.#session.shelf.get(MODEL_KEY) ?? this.#machine.model.model;
  }

  set model(model: string) {
    this.#session.shelf.put(MODEL_KEY, model);
  }

  async replay(): Promise<void> {
    for (const update of replay(this.#session)) await this.#notify(update);
  }

  async prompt({ prompt, _meta }: acp.PromptRequest): Promise<acp.PromptResponse> {
    if (this.#running) throw acp.RequestError.invalidRequest(undefined, 'this session is in a turn already');
    const [stop, over, at] = [new AbortController(), Promise.withResolvers<void>(), this.#workplace];
    const { signal } = stop;
    const guidance = guidanceFor(at.cwd);
    const usage = { inputTokens: 0, outputTokens: 0, totalTokens: 0 };
    const instructions = [this.#persona, ...guidance.instructions];
    const tools: Tool[] = [
      shellTool(at),
      ...fileTools(at),
      imageTool(at, this.#machine.web),
      ...guidance.tools,
      ...webTools(this.#machine.web),
    ];
    const turn = new Turn({
      session: this.#session,
      model: { ...this.#machine.model, model: this.model },
      instructions,
      terms: turnTermsSchema.safeParse(_meta?.sprout).data ?? {},
      signal,
      tools: () => tools,
      hook: async (name) => (await this.#servers).hook(name, signal),
      emit: (update) => void this.#notify(update).catch(() => {}),
      spend({ input_tokens, output_tokens }) {
        usage.inputTokens += input_tokens;
        usage.outputTokens += output_tokens;
        usage.totalTokens += input_tokens + output_tokens;
      },
    });
    this.#running = { turn, stop, ended: over.promise };
    try {
      turn.begin(crypto.randomUUID(), this.#contentOf(prompt));
      const servers = await unlessAborted(this.#servers, signal).catch(() => undefined);
      tools.push(...(servers?.tools ?? []));
      // A harness gives its instructions both ways.
      instructions.splice(1, 0, ...(servers?.instructions.filter((text) => !this.#persona.includes(text)) ?? []));
      const end = await turn.run();
      if ('fault' in end) throw errorOf(end.fault);
      return {
        stopReason: end.stopReason,
        usage,
        _meta: { sprout: { answer: end.answer, followsWork: end.followsWork } },
      } as acp.PromptResponse;
    } finally {
      this.#running = undefined;
      over.resolve();
    }
  }

  /** False if no turn is running. */
  steer(prompt: acp.ContentBlock[], endsWait?: boolean): boolean {
    return this.#running?.turn.steer(this.#contentOf(prompt), endsWait) ?? false;
  }

  async cancel(): Promise<void> {
    this.#running?.stop.abort();
    await this.#running?.ended;
  }

  async close(): Promise<void> {
    await this.cancel();
    await (await this.#servers).close();
  }

  #contentOf(prompt: acp.ContentBlock[]): Content {
    for (const block of prompt)
      if (block.type === 'resource_link' && block.uri.startsWith('file:///'))
        this.#workplace.given.add(realPathOf(fileURLToPath(block.uri)));
    return prompt.flatMap(partOf);
  }

  #notify(update: acp.SessionUpdate): Promise<void> {
    return this.#machine.client.notify('session/update', { sessionId: this.#id, update });
  }
}
