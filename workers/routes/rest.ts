import { type Context, Hono } from 'hono';
import { CATALOGUE } from '../../operations/catalogue.ts';
import { fromText, inputSchemaOf } from '../../operations/json-schema.ts';
import { openApiDocument } from '../../operations/openapi.ts';
import { bareListOf, type Operation } from '../../operations/operation.ts';
import { refusalResponse } from '../../platform/refusal-response.ts';
import { DEEPEST_NESTING, isTooDeep, TOO_DEEP } from '../../protocol/nesting.ts';
import { isRefusal, type Outcome, parseJson, refuse } from '../../protocol/refusal.ts';
import { perform } from '../ports/ports.ts';
import { type AppEnv, authenticated } from '../request-context.ts';

export async function readBody({ req }: Context<AppEnv>): Promise<Outcome<{ fields: object }>> {
  const text = await req.text();
  const json = text.trim() === '' ? { value: {} } : parseJson(text, 'request body');
  if (isRefusal(json)) return json;
  const { value } = json;
  // Twice, since a value within its own limit lies some levels down.
  if (isTooDeep(value, 2 * DEEPEST_NESTING))
    return refuse('too_large', `malformed request body: ${TOO_DEEP}`, 'Flatten it');
  if (typeof value === 'object' && value !== null && !Array.isArray(value)) return { fields: value };
  return refuse('invalid_input', 'malformed request body: it must be a JSON object', 'Correct it and try again');
}

function respond({ req }: Context<AppEnv>, operation: Operation, output: Record<string, unknown>): Response {
  const list = bareListOf(operation);
  const headers = new Headers({ 'Cache-Control': 'no-store' });
  if (typeof output.next_cursor === 'string') {
    const next = new URL(req.url);
    next.searchParams.set('cursor', output.next_cursor);
    headers.set('Link', `<${next}>; rel="next"`);
  }
  if (operation.route.status === 204) return new Response(null, { status: 204, headers });
  return Response.json(list ? output[list] : output, { status: operation.route.status ?? 200, headers });
}

async function serve(c: Context<AppEnv>, operation: Operation): Promise<Response> {
  const body = await readBody(c);
  if (isRefusal(body)) return refusalResponse(body);
  const { properties } = inputSchemaOf(operation);
  const query = Object.entries(c.req.query()).map(([name, text]) => [name, fromText(properties[name], text ?? '')]);
  const input = { ...Object.fromEntries(query), ...body.fields, ...c.req.param() };
  const output = await perform(c.var.call, operation, input);
  return isRefusal(output) ? refusalResponse(output) : respond(c, operation, output);
}

let openApi: string | undefined;

export const restRoutes = new Hono<AppEnv>().get('/openapi.json', (c) => {
  openApi ??= JSON.stringify(openApiDocument());
  return c.body(openApi, 200, { 'Content-Type': 'application/json' });
});

for (const operation of CATALOGUE) {
  const { route, strangersToo } = operation;
  restRoutes.on(route.method, route.path, authenticated({ strangersToo }), (c) => serve(c, operation));
}
