import type { ToolCallUpdate } from '@agentclientprotocol/sdk';
import { CATALOGUE } from '../../operations/catalogue.ts';
import { isOfferedAs } from '../../operations/operation.ts';
import { TOOL_SERVER_NAME } from '../../protocol/hosting.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { ToolUse } from '../../protocol/steps.ts';

const OMISSION = '\n…\n';
const TOOL_NAME = /^(?:mcp\.[\w-]+\.)?[A-Za-z][\w-]*$/;

// The ways in which agents name a tool of an MCP server.
const TOOL_NAMES = new Set(
  CATALOGUE.filter((operation) => isOfferedAs(operation, 'tool')).flatMap(({ name: tool }) => [
    `mcp__${TOOL_SERVER_NAME}__${tool}`,
    `mcp.${TOOL_SERVER_NAME}.${tool}`,
    `mcp_${TOOL_SERVER_NAME}_${tool}`,
    `${tool} (${TOOL_SERVER_NAME} MCP Server)`,
    `${TOOL_SERVER_NAME}_${tool}`,
    `${TOOL_SERVER_NAME}: ${tool}`,
  ]),
);

/** A model chooses the title of many a call, such as a command or a search, so a title alone does not make it ours. */
export function isSproutTool({ name, title, kind, rawInput, _meta }: ToolCallUpdate): boolean {
  // The built-in agent says so itself.
  if (_meta?.sprout) return true;
  const input = (typeof rawInput === 'object' ? rawInput : undefined) ?? {};
  if ('command' in input) return false;
  // Codex gives its MCP calls the kind of a shell command, and names the server in their input.
  if (kind === 'execute') return 'server' in input && input.server === TOOL_SERVER_NAME && TOOL_NAMES.has(title ?? '');
  return name ? TOOL_NAMES.has(name) : (kind ?? 'other') === 'other' && TOOL_NAMES.has(title ?? '');
}

/** Keeps both ends, where a command and its result say the most. */
export function detailOf(value: unknown): string | undefined {
  if (value === undefined || value === null) return undefined;
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  const half = Math.floor((LIMITS.toolDetailLength - OMISSION.length) / 2);
  return text.length <= LIMITS.toolDetailLength ? text : text.slice(0, half) + OMISSION + text.slice(-half);
}

/** All who read the channel see the name. A title is often the command or the path, so it serves only if it is a bare name. */
function publicName(call: ToolCallUpdate): string {
  const { name, title, kind } = call;
  const isName =
    isSproutTool(call) || (TOOL_NAME.test(title ?? '') && ((kind ?? 'other') === 'other' || title?.startsWith('mcp')));
  return (name || (isName && title) || (kind && kind !== 'other' ? kind : 'tool')).slice(0, LIMITS.toolNameLength);
}

export function toolUseOf(call: ToolCallUpdate): ToolUse {
  return { name: publicName(call), title: detailOf(call.title), input: detailOf(call.rawInput ?? call.locations) };
}

export function outputOf({ content, rawOutput }: ToolCallUpdate): string | undefined {
  const parts = content?.map((part) =>
    part.type === 'content' && part.content.type === 'text' ? part.content.text : JSON.stringify(part),
  );
  return detailOf(parts?.join('\n') || rawOutput);
}
