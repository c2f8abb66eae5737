import type { ToolKind } from '@agentclientprotocol/sdk';
import type { z } from 'zod';
import { jsonSchemaOf } from '../operations/json-schema.ts';
import { isRefusal, type Outcome, parseWith, type Refusal, refusalText } from '../protocol/refusal.ts';
import type { TurnState } from './session.ts';

export interface Image {
  /** Base64. */
  data: string;
  mimeType: string;
}

export interface ToolResult {
  text: string;
  images?: Image[];
  isError?: boolean;
  /** What it changes about the turn. That is stored with the result. */
  turn?: Pick<Partial<TurnState>, 'waits' | 'result' | 'misfits'>;
}

export interface CallContext {
  /** Names the call in its session, and in ACP. */
  key: string;
  signal: AbortSignal;
}

export interface Tool {
  name: string;
  description: string;
  inputSchema: object;
  kind?: ToolKind;
  /** A name that stands for it and others in a list of tools, such as that of its MCP server. */
  group?: string;
  /** It is one of the relay's, which need no permission. */
  isRelays?: boolean;
  /** A call that was cut off can be made again, since it changes nothing or is known by its key. */
  isRepeatable?: boolean;
  /** For a person to read. */
  titleOf?(input: Record<string, unknown>): string;
  run(input: Record<string, unknown>, context: CallContext): Promise<ToolResult>;
}

export const refusedResult = (refusal: Refusal): ToolResult => ({ text: refusalText(refusal), isError: true });

interface Definition<Input extends z.ZodObject> extends Omit<Tool, 'inputSchema' | 'run'> {
  input: Input;
  run(
    input: z.output<Input>,
    context: CallContext,
  ): Outcome<ToolResult | string> | Promise<Outcome<ToolResult | string>>;
}

export function defineTool<Input extends z.ZodObject>({ input: schema, run, ...tool }: Definition<Input>): Tool {
  return {
    ...tool,
    inputSchema: jsonSchemaOf(schema),
    async run(given, context) {
      // Models send null for a field that they mean to leave out.
      const fields = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
      const input = parseWith(schema, fields, `input for ${tool.name}`);
      const result = isRefusal(input) ? input : await run(input, context);
      return isRefusal(result) ? refusedResult(result) : typeof result === 'string' ? { text: result } : result;
    },
  };
}
