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

const FILE_KINDS = new Set(['edit', 'delete', 'move']);

/** A model chooses the title of a shell command or an edit, so a matching title alone does not make a call ours. */
export function isSproutTool({ name, title, kind, rawInput }: ToolCallUpdate): boolean {
  const input = (typeof rawInput === 'object' ? rawInput : undefined) ?? {};
  if ('command' in input || FILE_KINDS.has(kind ?? '')) return false;
  if (name && TOOL_NAMES.has(name)) return true;
  // Codex gives its MCP calls the kind of a shell command, and names the server in their input.
  if (kind === 'execute' && !('server' in input && input.server === TOOL_SERVER_NAME)) return false;
  return TOOL_NAMES.has(title ?? '');
}

/** Agents name their options freely, so an option is chosen by its kind. Nothing is granted for good. */
export function answerPermission({ options }: RequestPermissionRequest, allow: boolean): RequestPermissionResponse {
  const kinds = allow ? ['allow_once'] : ['reject_once', 'reject_always'];
  const [option] = kinds.flatMap((kind) => options.filter((each) => each.kind === kind));
  return { outcome: option ? { outcome: 'selected', optionId: option.optionId } : { outcome: 'cancelled' } };
}
