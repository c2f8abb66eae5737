import { z } from 'zod';
import { defineTool, refusedResult, type Tool, type ToolResult } from '../../../agent/tools.ts';
import type { Web } from '../../../agent/web/settings.ts';
import { outputField } from '../../../core/scripts/requests.ts';
import { MEMORY_FULL, memoryContentField } from '../../../operations/memory.ts';
import {
  deleteMemory,
  listMemory,
  type MemoryPlace,
  readMemory,
  readMemoryFolder,
  writeMemory,
} from '../../../platform/d1/memories.ts';
import type { Env } from '../../../platform/env.ts';
import type { Offer } from '../../../protocol/harness.ts';
import { memoryPathSchema as path } from '../../../protocol/hosting.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { checkAddress, fetchWithin } from '../../../protocol/outgoing.ts';
import { checkSchema, fitResult } from '../../../protocol/output-schema.ts';
import { isRefusal, type Outcome, parseJson, parseWith, quoted, refuse } from '../../../protocol/refusal.ts';
import { execute } from './execution.ts';

const FOLDER = 'tools';
const PREFIX = 'my_';
const DEFAULT_SECONDS = 60;
const NO_NETWORK = refuse('forbidden', 'your owner has switched fetch off', 'Do without it');

export interface Sandbox {
  env: Env;
  agent: string;
  offer: Offer;
  /** Undefined if its code may not fetch. */
  web: Web | undefined;
}

const fetchSchema = z.object({
  type: z.literal('fetch'),
  url: z.url(),
  method: z.string().toUpperCase().default('GET'),
  headers: z.record(z.string(), z.string()).optional(),
  body: z.string().max(LIMITS.effectBytes).optional(),
});
const requestSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('list') }),
  z.object({ type: z.enum(['read', 'delete']), path }),
  z.object({ type: z.literal('write'), path, content: memoryContentField }),
  fetchSchema,
]);

const placeOf = ({ agent, offer }: Sandbox): MemoryPlace => ({ agent, channelId: offer.channel.id });

async function fetchFor(
  { web }: Sandbox,
  { url, method, headers, body }: z.output<typeof fetchSchema>,
  signal: AbortSignal,
): Promise<Outcome<{ value: object }>> {
  if (!web) return NO_NETWORK;
  const bounds = { seconds: LIMITS.webSeconds, bytes: LIMITS.webPageBytes, signal };
  const fetched =
    checkAddress(new URL(url), web.privateHosts) ??
    (await fetchWithin(web.fetch, new Request(url, { method, headers, body }), bounds));
  return isRefusal(fetched)
    ? fetched
    : {
        value: {
          status: fetched.status,
          headers: Object.fromEntries(fetched.headers),
          body: await fetched.body.text(),
        },
      };
}

async function serve(at: Sandbox, given: unknown, signal: AbortSignal): Promise<Outcome<{ value: unknown }>> {
  const [{ env }, place, request] = [at, placeOf(at), parseWith(requestSchema, given, 'call')];
  if (isRefusal(request)) return request;
  if (request.type === 'fetch') return fetchFor(at, request, signal);
  if (request.type === 'list') return { value: (await listMemory(env, place)).map((file) => file.path) };
  if (request.type === 'write')
    return (await writeMemory(env, place, request.path, request.content)) ? { value: null } : MEMORY_FULL;
  const value =
    request.type === 'read'
      ? await readMemory(env, place, request.path)
      : (await deleteMemory(env, place, request.path)) || undefined;
  return value === undefined
    ? refuse('not_found', `there is no file ${quoted(request.path)}`, 'See files.list()')
    : { value };
}

/** On its first line, so that errors name the lines as they were written. */
async function moduleOf(code: string): Promise<Outcome<string>> {
  const { transform } = await import('sucrase');
  try {
    return transform(`export default async function (input) { ${code}\n}`, {
      transforms: ['typescript'],
      disableESTransforms: true,
      keepUnusedImports: true,
    }).code;
  } catch (error) {
    return refuse(
      'invalid_input',
      `the code does not parse: ${(error as Error).message}`,
      "Write a function's body, with no import or export",
    );
  }
}

async function runCode(
  at: Sandbox,
  code: string,
  input: object,
  seconds: number,
  cancel: AbortSignal,
): Promise<ToolResult> {
  const source = await moduleOf(code);
  if (isRefusal(source)) return refusedResult(source);
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), seconds * 1000);
  const signal = AbortSignal.any([cancel, timeout.signal]);
  const job = { author: at.agent, source, input, signal, serve: (request: unknown) => serve(at, request, signal) };
  const { output, result = '', fault } = await execute(job).finally(() => clearTimeout(timer));
  return {
    text: (output + (fault === undefined ? result : `It failed: ${fault}`)).trimEnd(),
    isError: fault !== undefined,
  };
}

const codeField = z
  .string()
  .min(1)
  .max(LIMITS.scriptBytes / 4);
const executeInput = z.strictObject({
  code: codeField,
  timeout_secs: z.number().positive().max(LIMITS.executeSeconds).default(DEFAULT_SECONDS),
});
const savedSchema = z.strictObject({
  name: z
    .string()
    .regex(/^[a-z]\w{0,39}$/, 'use up to 40 letters, digits and underscores')
    .overwrite((name) => name.replace(/^my_/, '')),
  description: z.string().trim().min(1).max(LIMITS.descriptionLength),
  input_schema: outputField.describe('A JSON Schema of type object'),
  code: codeField.describe('As for execute. Its arguments are in input'),
});
type Saved = z.output<typeof savedSchema>;

const toolOf = (at: Sandbox, { name, description, input_schema, code }: Saved): Tool => ({
  name: PREFIX + name,
  group: 'execute',
  description,
  inputSchema: input_schema,
  async run(input, { signal }) {
    const fit = fitResult(input_schema, JSON.stringify(input));
    if (!isRefusal(fit)) return runCode(at, code, input, DEFAULT_SECONDS, signal);
    return { text: fit.message.replace(/^.*?output_schema/, 'The input does not fit the schema'), isError: true };
  },
});

/** Its owner can edit these files, and one that is no tool any more is left out. */
async function readSaved(at: Sandbox): Promise<Saved[]> {
  const files = at.offer.terms?.memory ? await readMemoryFolder(at.env, placeOf(at), FOLDER) : [];
  return files.flatMap(({ content }) => {
    const json = parseJson(content, 'tool');
    const { data } = savedSchema.safeParse(isRefusal(json) ? undefined : json.value);
    return data && !checkSchema(data.input_schema) ? data : [];
  });
}

/** Gives `execute`, `save_tool`, and the tools that have been saved by then. They are files of the memory, and are offered as those are. */
export async function codeTools(at: Sandbox): Promise<() => Tool[]> {
  const saved = new Map((await readSaved(at)).map((tool) => [tool.name, toolOf(at, tool)]));
  const network = at.web
    ? ' fetch(url, {method, headers, body}) reaches public addresses, and follows no redirect.'
    : ' There is no network.';
  const executing = defineTool({
    name: 'execute',
    description: `Run JavaScript or TypeScript in a sandbox, for sums, parsing and other exact work. code is the body of an async function: you get what it logs and returns. There are no imports, timers or Node APIs. await files.read(path), files.write(path, text), files.list() and files.delete(path) work on your memory.${network}`,
    input: executeInput,
    kind: 'execute',
    run: ({ code, timeout_secs }, { signal }) => runCode(at, code, {}, timeout_secs, signal),
  });
  const saving = defineTool({
    name: 'save_tool',
    description: `Save code as a tool of your own, which you have as ${PREFIX}NAME from your next reply on. To remove it, delete ${FOLDER}/NAME.json from your memory.`,
    input: savedSchema,
    isRepeatable: true,
    async run(tool) {
      const source = checkSchema(tool.input_schema) ?? (await moduleOf(tool.code));
      if (isRefusal(source)) return source;
      if (!(await writeMemory(at.env, placeOf(at), `${FOLDER}/${tool.name}.json`, JSON.stringify(tool))))
        return MEMORY_FULL;
      saved.set(tool.name, toolOf(at, tool));
      return `You now have the tool ${PREFIX}${tool.name}.`;
    },
  });
  return () => [executing, saving, ...saved.values()];
}
