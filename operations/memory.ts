import { z } from 'zod';
import { memoryFileSchema, memoryPathSchema } from '../protocol/hosting.ts';
import { exceedsBytes, LIMITS } from '../protocol/limits.ts';
import { isRefusal, type Outcome, quoted, type Refusal, refuse } from '../protocol/refusal.ts';
import { agentField, findOwnAgent } from './agents.ts';
import { okOutput } from './fields.ts';
import { resolveTargets } from './names.ts';
import { operation } from './operation.ts';
import type { Memory, Ports } from './ports.ts';

const pathInput = z.strictObject({ path: memoryPathSchema.describe('Such as people/ada.md') });
export const memoryContentField = z
  .string()
  .refine(
    (text) => !exceedsBytes(text, LIMITS.memoryFileBytes),
    `is too large: the limit is ${LIMITS.memoryFileBytes} bytes`,
  );
const contentOutput = z.object({ content: z.string() });
const filesOutput = z.object({ files: z.array(memoryFileSchema) });

export const MEMORY_FULL = refuse(
  'limit_reached',
  `the memory is full: it holds ${LIMITS.memoryFiles} files and ${LIMITS.memoryBytes} bytes`,
  'Shorten or delete some',
);

const unknownFile = (path: string): Refusal =>
  refuse('not_found', `the memory has no file ${quoted(path)} of this place`, 'List the memory to see its files');

async function using<Result>(
  found: Promise<Outcome<Memory>>,
  work: (memory: Memory) => Promise<Outcome<Result>>,
): Promise<Outcome<Result>> {
  const memory = await found;
  return isRefusal(memory) ? memory : work(memory);
}

const list = async (memory: Memory) => ({ files: await memory.list() });

const read = (path: string) => async (memory: Memory) => {
  const content = await memory.read(path);
  return content === undefined ? unknownFile(path) : { content };
};

const write = (path: string, content: string) => async (memory: Memory) =>
  (await memory.write(path, content)) ? { ok: true } : MEMORY_FULL;

const remove = (path: string) => async (memory: Memory) =>
  (await memory.remove(path)) ? { ok: true } : unknownFile(path);

const forAgents = { scope: 'messages:read', agentsOnly: true, offeredAs: ['built-in tool'] } as const;

export const listMemory = operation({
  ...forAgents,
  name: 'list_memory',
  description: 'List the files of your memory.',
  input: z.strictObject({}),
  output: filesOutput,
  route: { method: 'GET', path: '/agent/memory' },
  list: 'files',
  handler: (_input, { memory }) => using(memory.own(), list),
});

export const readMemory = operation({
  ...forAgents,
  name: 'read_memory',
  description: 'Read a file of your memory.',
  input: pathInput,
  output: contentOutput,
  route: { method: 'GET', path: '/agent/memory/file' },
  handler: ({ path }, { memory }) => using(memory.own(), read(path)),
});

export const writeMemory = operation({
  ...forAgents,
  name: 'write_memory',
  description:
    'Keep something for later conversations. It replaces the whole file, whose first line shows in your index. What you write in a private channel or a DM is offered only there.',
  input: pathInput.extend({ content: memoryContentField }),
  output: okOutput,
  route: { method: 'PUT', path: '/agent/memory/file' },
  handler: ({ path, content }, { memory }) => using(memory.own(), write(path, content)),
});

export const deleteMemory = operation({
  ...forAgents,
  name: 'delete_memory',
  description: 'Delete a file of your memory.',
  input: pathInput,
  output: okOutput,
  route: { method: 'DELETE', path: '/agent/memory/file' },
  handler: ({ path }, { memory }) => using(memory.own(), remove(path)),
});

const ofAgent = {
  agent: agentField,
  channel_id: z.string().trim().min(1).optional().describe('For a file of one private channel or DM'),
};
const forOwners = { scope: 'users:write', peopleOnly: true, offeredAs: ['command'] } as const;

async function memoryOf(ports: Ports, input: { agent: string; channel_id?: string }): Promise<Outcome<Memory>> {
  const [agent, targets] = await Promise.all([
    findOwnAgent(ports, input.agent),
    resolveTargets(ports, { channel: input.channel_id }),
  ]);
  if (isRefusal(agent)) return agent;
  return isRefusal(targets) ? targets : ports.memory.of(agent.pubkey, targets.channel_id || undefined);
}

export const listAgentMemory = operation({
  ...forOwners,
  name: 'list_agent_memory',
  description: "List your agent's memory: all of it, or what it is offered in one channel.",
  input: z.strictObject(ofAgent),
  output: filesOutput,
  route: { method: 'GET', path: '/agents/:agent/memory' },
  list: 'files',
  command: ['memory', 'list'],
  positional: ['agent'],
  columns: ['path', 'size', 'updated_at', 'channel_id', 'first_line'],
  handler: (input, ports) => using(memoryOf(ports, input), list),
});

export const readAgentMemory = operation({
  ...forOwners,
  name: 'read_agent_memory',
  description: "Read a file of your agent's memory.",
  input: pathInput.extend(ofAgent),
  output: contentOutput,
  route: { method: 'GET', path: '/agents/:agent/memory/file' },
  command: ['memory', 'get'],
  positional: ['agent', 'path'],
  handler: (input, ports) => using(memoryOf(ports, input), read(input.path)),
});

export const writeAgentMemory = operation({
  ...forOwners,
  name: 'write_agent_memory',
  description: "Add or replace a file of your agent's memory.",
  input: pathInput.extend({ ...ofAgent, content: memoryContentField }),
  output: okOutput,
  route: { method: 'PUT', path: '/agents/:agent/memory/file' },
  command: ['memory', 'set'],
  positional: ['agent', 'path', 'content'],
  handler: (input, ports) => using(memoryOf(ports, input), write(input.path, input.content)),
});

export const deleteAgentMemory = operation({
  ...forOwners,
  name: 'delete_agent_memory',
  description: "Delete a file of your agent's memory.",
  input: pathInput.extend(ofAgent),
  output: okOutput,
  route: { method: 'DELETE', path: '/agents/:agent/memory/file' },
  command: ['memory', 'delete'],
  positional: ['agent', 'path'],
  handler: (input, ports) => using(memoryOf(ports, input), remove(input.path)),
});
