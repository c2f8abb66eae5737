import type { ToolCallUpdate } from '@agentclientprotocol/sdk';
import { LIMITS } from '../protocol/limits.ts';
import type { ToolUse } from '../protocol/steps.ts';
import { isSproutTool } from './permissions.ts';

const OMISSION = '\n…\n';
const TOOL_NAME = /^(?:mcp\.[\w-]+\.)?[A-Za-z][\w-]*$/;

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
