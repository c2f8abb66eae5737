import type { CallToolResult, Tool } from '@modelcontextprotocol/sdk/types.js';
import { CATALOGUE } from '../operations/catalogue.ts';
import { inputSchemaOf } from '../operations/json-schema.ts';
import { checkCaller, isOfferedAs, isReadOnly, type Operation } from '../operations/operation.ts';
import { isViewableImage } from '../protocol/attachments.ts';
import type { Identity } from '../protocol/identity.ts';
import {
  isRefusal,
  type Outcome,
  quoted,
  type Refusal,
  refusalBody,
  refusalText,
  refuse,
} from '../protocol/refusal.ts';

export type CallOperation = (
  operation: Operation,
  input: Record<string, unknown>,
) => Promise<Outcome<Record<string, unknown>>>;

export const TOOL_OPERATIONS: ReadonlyMap<string, Operation> = new Map(
  CATALOGUE.filter((operation) => isOfferedAs(operation, 'tool')).map((operation) => [operation.name, operation]),
);

export function toolsFor(caller: Identity): Tool[] {
  return [...TOOL_OPERATIONS.values()]
    .filter((operation) => !checkCaller(operation, caller))
    .map((operation) => ({
      name: operation.name,
      description: operation.description,
      inputSchema: inputSchemaOf(operation),
      annotations: { readOnlyHint: isReadOnly(operation) },
      // Claude hides tools behind a search unless they ask to be loaded.
      _meta: { 'anthropic/alwaysLoad': true },
    }));
}

function refusedResult(refusal: Refusal): CallToolResult {
  return {
    isError: true,
    content: [{ type: 'text', text: refusalText(refusal) }],
    structuredContent: { ...refusalBody(refusal) },
  };
}

/** A model can look at a whole image, but makes nothing of its base64. */
function contentOf(output: Record<string, unknown>): CallToolResult['content'] {
  const { base64: data, ...rest } = output;
  const mimeType = String(output.type);
  const isWhole = typeof data === 'string' && Math.ceil(Number(output.size) / 3) * 4 === data.length;
  if (!isWhole || !isViewableImage(mimeType)) return [{ type: 'text', text: JSON.stringify(output) }];
  return [
    { type: 'text', text: JSON.stringify(rest) },
    { type: 'image', data, mimeType },
  ];
}

export async function callTool(
  name: string,
  input: Record<string, unknown> | undefined,
  call: CallOperation,
): Promise<CallToolResult> {
  const operation = TOOL_OPERATIONS.get(name);
  if (!operation) return refusedResult(refuse('not_found', `tool ${quoted(name)} not found`, 'Use a listed tool'));
  const outcome = await call(operation, input ?? {});
  if (isRefusal(outcome)) return refusedResult(outcome);
  return { content: contentOf(outcome), structuredContent: outcome };
}
