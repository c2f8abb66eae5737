import type { Context } from 'hono';
import type { z } from 'zod';
import { refusalResponse } from '../../platform/refusal-response.ts';
import { isRefusal, parseWith } from '../../protocol/refusal.ts';
import type { AppEnv } from '../request-context.ts';
import { readBody } from './rest.ts';

export function answerWith(outcome: object | undefined): Response {
  if (outcome instanceof Response) return outcome;
  if (isRefusal(outcome)) return refusalResponse(outcome);
  return Response.json(outcome ?? {}, { headers: { 'Cache-Control': 'no-store' } });
}

/** A route of an export or an import that takes JSON. They are not in the catalogue, since no agent may have them as tools. */
export function answering<Schema extends z.ZodType>(
  schema: Schema,
  work: (c: Context<AppEnv>, input: z.output<Schema>) => Promise<object | undefined>,
): (c: Context<AppEnv>) => Promise<Response> {
  return async (c) => {
    const body = await readBody(c);
    const input = isRefusal(body) ? body : parseWith(schema, body.fields, 'request body');
    return answerWith(isRefusal(input) ? input : await work(c, input));
  };
}
