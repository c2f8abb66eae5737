import { z } from 'zod';
import { LIMITS } from './limits.ts';
import type { Fetch } from './outgoing.ts';
import { type Refusal, refuse } from './refusal.ts';

export const providerSchema = z.enum(['anthropic', 'openai', 'openai-compatible', 'google']);
export type Provider = z.infer<typeof providerSchema>;

/** How to reach a provider. */
export interface ProviderAccess {
  provider: Provider;
  baseUrl?: string;
  apiKey?: string;
  fetch: Fetch;
}

export function checkProvider({ provider, baseUrl, apiKey }: Omit<ProviderAccess, 'fetch'>): Refusal | undefined {
  if (baseUrl) return undefined;
  if (provider === 'openai-compatible')
    return refuse(
      'invalid_input',
      'the provider openai-compatible needs a base URL',
      'Give one, or set SPROUT_AGENT_BASE_URL',
    );
  return apiKey
    ? undefined
    : refuse('invalid_input', `the provider ${provider} needs a key`, 'Give one, or set SPROUT_AGENT_API_KEY');
}

export const DEFAULT_CONTEXT_TOKENS = 200_000;
export const contextTokensSchema = z.int().min(8000).max(100_000_000);

export const TOOL_SERVER_NAME = 'sprout';

/** The built-in agent's own tools when it is hosted, besides those of the catalogue and those that it always has. */
export const HOSTED_TOOLS = ['plan', 'read_web', 'search_web', 'execute', 'save_tool'];

/** How a hosted agent is set up. It has no secrets. */
export const hostingSchema = z.object({
  provider: providerSchema,
  model: z.string(),
  base_url: z.string().nullable(),
  context_tokens: z.int(),
  /** Null for all. */
  tools: z.array(z.string()).nullable(),
  /** Whether code in `execute` has `fetch`. */
  network: z.boolean(),
  /** The URL of each further MCP server, by its name. */
  mcp_servers: z.record(z.string(), z.string()),
});
export type Hosting = z.infer<typeof hostingSchema>;

/** Tools of further MCP servers are named SERVER__TOOL. */
export const serverNameSchema = z
  .string()
  .regex(/^[a-z][a-z0-9-]{0,19}$/i, 'use up to 20 letters, digits and hyphens')
  .refine((name) => name !== TOOL_SERVER_NAME, "that name is taken by the workspace's own tools");

export const memoryPathSchema = z
  .string()
  .trim()
  .normalize()
  .overwrite((path) => path.replace(/^(~\/memory\/|\.?\/)/, ''))
  .max(512)
  .refine(
    (path) => /^([^/\p{Cc}]+\/){0,15}[^/\p{Cc}]+$/u.test(path) && !path.split('/').some((part) => /^\.\.?$/.test(part)),
    'expected a path such as people/ada.md, of up to 16 levels',
  );

export const memoryFileSchema = z.object({
  path: z.string(),
  /** The private channel or DM where it was learnt, and is offered. Null for everywhere. */
  channel_id: z.string().nullable(),
  size: z.int(),
  first_line: z.string(),
  updated_at: z.int(),
});
export type MemoryFile = z.infer<typeof memoryFileSchema>;

/** The latest first, as far as there is room. */
export function memoryIndexOf(files: MemoryFile[]): string {
  let length = 0;
  const lines = files
    .toSorted((one, other) => other.updated_at - one.updated_at)
    .map(({ path, first_line }) => `- ${path}: ${first_line}`)
    .filter((line) => {
      length += line.length + 1;
      return length <= LIMITS.memoryIndexLength;
    });
  const rest = files.length - lines.length;
  return [...lines, ...(rest > 0 ? [`(and ${rest} more, which list_memory has)`] : [])].join('\n');
}
