import type { RequestPermissionRequest, RequestPermissionResponse, ToolCallUpdate } from '@agentclientprotocol/sdk';
import { TOOL_OPERATIONS } from '../mcp/tools.ts';

export const TOOL_SERVER_NAME = 'sprout';

// The ways in which agents name a tool of an MCP server.
const TOOL_NAMES = new Set(
  [...TOOL_OPERATIONS.keys()].flatMap((tool) => [
    `mcp__${TOOL_SERVER_NAME}__${tool}`,
    `mcp.${TOOL_SERVER_NAME}.${tool}`,
    `mcp_${TOOL_SERVER_NAME}_${tool}`,
    `${tool} (${TOOL_SERVER_NAME} MCP Server)`,
    `${TOOL_SERVER_NAME}_${tool}`,
    `${TOOL_SERVER_NAME}: ${tool}`,
  ]),
);

/** A model chooses the title of many a call, such as a command or a search, so a title alone does not make it ours. */
export function isSproutTool({ name, title, kind, rawInput }: ToolCallUpdate): boolean {
  const input = (typeof rawInput === 'object' ? rawInput : undefined) ?? {};
  if ('command' in input) return false;
  // Codex gives its MCP calls the kind of a shell command, and names the server in their input.
  if (kind === 'execute') return 'server' in input && input.server === TOOL_SERVER_NAME && TOOL_NAMES.has(title ?? '');
  return name ? TOOL_NAMES.has(name) : (kind ?? 'other') === 'other' && TOOL_NAMES.has(title ?? '');
}

/** Agents name their options freely, so an option is chosen by its kind. Nothing is granted for good. */
export function answerPermission({ options }: RequestPermissionRequest, allow: boolean): RequestPermissionResponse {
  const kinds = allow ? ['allow_once'] : ['reject_once', 'reject_always'];
  const [option] = kinds.flatMap((kind) => options.filter((each) => each.kind === kind));
  return { outcome: option ? { outcome: 'selected', optionId: option.optionId } : { outcome: 'cancelled' } };
}
