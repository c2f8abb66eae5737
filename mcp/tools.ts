import type { CallToolResult, Tool } from '@modelcontextprotocol/sdk/types.js';
import { CATALOGUE, findOperation } from '../operations/catalogue.ts';
import { inputSchemaOf } from '../operations/json-schema.ts';
import { checkCaller, isReadOnly, isToolOf, type Operation } from '../operations/operation.ts';
import { contentOf } from '../operations/tool-content.ts';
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

export function toolsFor(caller: Identity, isBuiltIn = false): Tool[] {
  return CATALOGUE.filter((operation) => isToolOf(operation, isBuiltIn))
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

export async function callTool(
  name: string,
  input: Record<string, unknown> | undefined,
  call: CallOperation,
  isBuiltIn = false,
): Promise<CallToolResult> {
  const operation = findOperation(name);
  if (!operation || !isToolOf(operation, isBuiltIn))
    return refusedResult(refuse('not_found', `tool ${quoted(name)} not found`, 'Use a listed tool'));
  const outcome = await call(operation, input ?? {});
  if (isRefusal(outcome)) return refusedResult(outcome);
  return { content: contentOf(outcome), structuredContent: outcome };
}
