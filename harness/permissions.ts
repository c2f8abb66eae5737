import type {
  PermissionOptionKind,
  RequestPermissionRequest,
  RequestPermissionResponse,
  ToolCallUpdate,
} from '@agentclientprotocol/sdk';
import { TOOL_OPERATIONS } from '../mcp/tools.ts';
import type { Decision } from '../protocol/harness.ts';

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

const OPTION_KINDS: Record<Decision, PermissionOptionKind[]> = {
  allow_once: ['allow_once'],
  allow_always: ['allow_always', 'allow_once'],
  deny: ['reject_once', 'reject_always'],
};

/** Agents name their options freely, so an option is chosen by its kind. None is chosen that grants more than was decided. */
export function answerPermission(
  { options }: RequestPermissionRequest,
  decision: Decision | undefined,
): RequestPermissionResponse {
  const [option] = (decision ? OPTION_KINDS[decision] : []).flatMap((kind) =>
    options.filter((each) => each.kind === kind),
  );
  return { outcome: option ? { outcome: 'selected', optionId: option.optionId } : { outcome: 'cancelled' } };
}
