import type { z } from 'zod';
import {
  agentChildSchema,
  callSchema,
  scriptChildSchema,
  sleepSchema,
  waitSchema,
} from '../../../core/scripts/requests.ts';
import { STEPS, type Step } from '../../../core/workflows/definition.ts';
import { mapTexts } from '../../../core/workflows/requests.ts';
import { asLiteral } from '../../../core/workflows/templates.ts';
import { exceedsBytes, LIMITS } from '../../../protocol/limits.ts';
import { isRefusal, parseWith, refuse } from '../../../protocol/refusal.ts';
import { ACTIONS } from '../effects/actions.ts';
import { delegateToAgent, delegateToScript } from '../effects/children.ts';
import type { Action, Result } from '../effects/effect.ts';
import { callTool } from '../effects/tools.ts';
import { sleep, waitForEvent } from '../effects/waits.ts';
import type { Parts } from '../parts.ts';
import type { OpenEffect } from './machine.ts';

const TOO_LARGE = refuse(
  'too_large',
  `the result is larger than ${LIMITS.effectBytes} bytes`,
  'Ask for less at a time',
);

/** A workflow's actions that are no tools. */
const ACTION_SCHEMAS = new Map<string, z.ZodType<Step>>(
  STEPS.flatMap((schema) => {
    const action = schema.shape.action.value;
    return action === 'call_webhook' || action === 'request_approval' ? [[action, schema] as const] : [];
  }),
);

async function checked<Schema extends z.ZodType>(
  schema: Schema,
  args: unknown,
  subject: string,
  work: (parsed: z.output<Schema>) => Promise<Result>,
): Promise<Result> {
  const parsed = parseWith(schema, args, `input for ${subject}`);
  return isRefusal(parsed) ? parsed : work(parsed);
}

/** A script's texts are no templates. Only a header can name a secret. */
function asStep({ headers, ...input }: Record<string, unknown>): object {
  const withSecrets = (text: string): string =>
    text
      .split(/(\{\{ ?secrets\.\w+ ?\}\})/)
      .map((piece, position) => (position % 2 ? piece : asLiteral(piece)))
      .join('');
  return {
    ...(mapTexts(input, asLiteral) as object),
    ...(headers !== undefined && { headers: mapTexts(headers, withSecrets) }),
  };
}

function call(parts: Parts, key: string, { tool, input }: z.output<typeof callSchema>): Promise<Result> {
  // Models write a tool's name as their provider shows it to them.
  const name = tool.replace(/^(functions\.|mcp__\w+?__)/, '');
  const schema = ACTION_SCHEMAS.get(name);
  if (!schema) return callTool(parts, key, name, input);
  return checked(schema, { ...asStep(input), id: key, action: name }, name, (step) =>
    (ACTIONS[step.action] as Action<Step['action']>)(parts, step, { trigger: {}, steps: {} }),
  );
}

async function attempt(parts: Parts, { key, request: { type, args }, siblings }: OpenEffect): Promise<Result> {
  switch (type) {
    case 'now':
      return { output: Date.now() };
    case 'sleep':
      return checked(sleepSchema, args, type, async ({ ms }) => (await sleep(parts, key, ms)) ?? { output: null });
    case 'waitForEvent':
      return checked(waitSchema, args, type, (wait) => waitForEvent(parts, key, wait));
    case 'call':
      return checked(callSchema, args, type, (parsed) => call(parts, key, parsed));
    case 'delegate':
      return 'script' in args
        ? checked(scriptChildSchema, args, type, (child) => delegateToScript(parts, key, child, siblings))
        : checked(agentChildSchema, args, type, (child) => delegateToAgent(parts, key, child, siblings));
  }
}

/** One go at what a script has asked for. */
export async function carryOut(parts: Parts, effect: OpenEffect): Promise<Result> {
  const result = await attempt(parts, effect);
  return 'output' in result && exceedsBytes(JSON.stringify(result.output), LIMITS.effectBytes) ? TOO_LARGE : result;
}
