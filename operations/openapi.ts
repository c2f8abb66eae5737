import { z } from 'zod';
import { REFUSAL_TABLE } from '../protocol/refusal.ts';
import { SOFTWARE } from '../protocol/software.ts';
import { OPERATION_GROUPS } from './catalogue.ts';
import { bareListOf, type Operation } from './operation.ts';

type Schema = z.core.JSONSchema.JSONSchema;

function schemaOf(schema: z.ZodType, io: 'input' | 'output'): Schema {
  const { $schema: _dialect, ...generated } = z.toJSONSchema(schema, { io });
  return generated;
}

const json = (schema: unknown) => ({ 'application/json': { schema } });

function requestOf({ route, input }: Operation): object {
  const { properties = {}, required = [] } = schemaOf(input, 'input');
  const isInPath = (name: string): boolean => route.path.split('/').includes(`:${name}`);
  const hasBody = route.method === 'POST' || route.method === 'PUT';
  const fields = Object.entries(properties);
  const parameters = fields
    .filter(([name]) => isInPath(name) || !hasBody)
    .map(([name, schema]) =>
      isInPath(name)
        ? { name, in: 'path', required: true, schema }
        : { name, in: 'query', required: required.includes(name), explode: false, schema },
    );
  const inBody = hasBody ? fields.filter(([name]) => !isInPath(name)) : [];
  if (inBody.length === 0) return { parameters };
  const needed = required.filter((name) => !isInPath(name));
  const body = {
    type: 'object',
    properties: Object.fromEntries(inBody),
    required: needed,
    additionalProperties: false,
  };
  return { parameters, requestBody: { required: needed.length > 0, content: json(body) } };
}

function responsesOf(operation: Operation): object {
  const output = schemaOf(operation.output, 'output');
  const list = bareListOf(operation);
  const link = { Link: { description: 'The next page, as `rel="next"`, if there is one', schema: { type: 'string' } } };
  return {
    [operation.route.status ?? 200]: {
      description: 'Done',
      ...(operation.route.status !== 204 && { content: json(list ? output.properties?.[list] : output) }),
      ...(output.properties?.next_cursor && { headers: link }),
    },
    default: { description: 'Refused', content: json({ $ref: '#/components/schemas/Refusal' }) },
  };
}

const refusalSchema = z.object({
  error: z.string(),
  code: z.enum(Object.keys(REFUSAL_TABLE)),
  hint: z.string().describe('What to do instead'),
  retry_after: z.int().optional().describe('Seconds'),
});

/** The REST routes as an OpenAPI 3.1 document. */
export function openApiDocument(): object {
  const paths: Record<string, object> = {};
  for (const [heading, operations] of OPERATION_GROUPS) {
    for (const operation of operations) {
      const { name, description, route, scope, strangersToo } = operation;
      const path = `/api${route.path.replace(/:(\w+)/g, '{$1}')}`;
      const scopes = scope ? [scope] : [];
      const security = strangersToo ? [{ nip98: scopes }] : [{ token: scopes }, { nip98: scopes }];
      const described = {
        operationId: name,
        description,
        tags: [heading],
        security,
        ...requestOf(operation),
        responses: responsesOf(operation),
      };
      paths[path] = { ...paths[path], [route.method.toLowerCase()]: described };
    }
  }
  const securitySchemes = {
    token: { type: 'http', scheme: 'bearer' },
    nip98: {
      type: 'apiKey',
      in: 'header',
      name: 'Authorization',
      description: '`Nostr`, and a NIP-98 event in base64',
    },
  };
  return {
    openapi: '3.1.0',
    info: { title: 'Sprout Edge', version: SOFTWARE.version },
    servers: [{ url: '/' }],
    paths,
    components: { securitySchemes, schemas: { Refusal: schemaOf(refusalSchema, 'output') } },
  };
}
