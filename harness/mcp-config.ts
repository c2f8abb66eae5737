import type { McpServer } from '@agentclientprotocol/sdk';
import { z } from 'zod';
import { TOOL_SERVER_NAME } from '../protocol/hosting.ts';
import { isRefusal, type Outcome, parseJson, parseWith } from '../protocol/refusal.ts';

const pairs = z
  .record(z.string(), z.string())
  .default({})
  .transform((record) => Object.entries(record).map(([name, value]) => ({ name, value })));

const serverSchema = z.union(
  [
    z.object({ command: z.string().min(1), args: z.array(z.string()).default([]), env: pairs }),
    z.object({ type: z.enum(['http', 'sse']).default('http'), url: z.url(), headers: pairs }),
  ],
  'give a command, with args and env, or a url, with headers',
);

const configSchema = z.object({
  mcpServers: z
    .record(z.string(), serverSchema)
    .refine(
      (servers) => !(TOOL_SERVER_NAME in servers),
      `the name "${TOOL_SERVER_NAME}" is taken by the workspace's own tools`,
    ),
});

/** The format that Claude, Cursor and Gemini share. */
export function parseMcpConfig(text: string): Outcome<McpServer[]> {
  const json = parseJson(text, 'file');
  const config = isRefusal(json) ? json : parseWith(configSchema, json.value, 'file');
  return isRefusal(config) ? config : Object.entries(config.mcpServers).map(([name, server]) => ({ name, ...server }));
}
