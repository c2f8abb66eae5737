import { dereference, format, type Schema, validate } from '@cfworker/json-schema';
import { RE2JS } from 're2js';
import { z } from 'zod';
import { exceedsBytes, LIMITS } from './limits.ts';
import { isRefusal, type Outcome, parseJson, parseWith, type Refusal, refuse } from './refusal.ts';

// A schema is one agent's and a result another's, and neither may keep the relay busy.
const MOST_REFERENCES_FOLLOWED = 20_000;
const FAULTS_SHOWN = 5;

const typeSchema = z.enum(['object', 'array', 'string', 'number', 'integer', 'boolean', 'null']);

/** The validator takes a malformed keyword as one that nothing fits. */
const subschema: z.ZodType = z.lazy(() => z.union([z.boolean(), keywordsSchema]));
const keywordsSchema = z
  .looseObject({
    type: z.union([typeSchema, z.array(typeSchema)], `expected one of ${typeSchema.options.join(', ')}`),
    required: z.array(z.string()),
    enum: z.array(z.unknown()),
    pattern: z.string(),
    properties: z.record(z.string(), subschema),
    items: z.union([subschema, z.array(subschema)]),
    allOf: z.array(subschema),
    anyOf: z.array(subschema),
    oneOf: z.array(subschema),
  })
  .partial();

type Fit = (value: unknown) => string[];

/** The validator runs a `pattern` by backtracking, so each becomes a format that is matched in linear time. */
function compile(given: Record<string, unknown>): Fit {
  // Under a declared dialect, formats would not be checked.
  const { $schema: _dialect, ...schema }: Schema = structuredClone(given);
  const lookup = dereference(schema);
  const patterns: typeof format = {};
  for (const part of new Set(Object.values(lookup))) {
    if (typeof part === 'boolean') continue;
    if (part.patternProperties) throw new Error('patternProperties is not supported');
    if (part.$ref && !lookup[part.__absolute_ref__ ?? '']) throw new Error(`${part.$ref} is not in the schema`);
    if (typeof part.pattern !== 'string') continue;
    const [name, expression] = [`/${part.pattern}/`, RE2JS.compile(RE2JS.translateRegExp(part.pattern))];
    patterns[name] = (text) => expression.matcher(text).find();
    Object.assign(part, { pattern: undefined, allOf: [...(part.allOf ?? []), { format: name }] });
  }
  return (value) => {
    let followed = 0;
    const counting = new Proxy(lookup, {
      get(target, key) {
        if (typeof key === 'string' && ++followed > MOST_REFERENCES_FOLLOWED)
          throw new Error('its references do not end');
        return Reflect.get(target, key);
      },
    });
    Object.assign(format, patterns);
    try {
      const { errors } = validate(value, schema, '2020-12', counting, false);
      // Each fault is also reported by all that enclose it.
      const innermost = errors.filter(
        ({ keyword }) => !/^(properties|items|prefixItems|allOf|\$ref|false)$/.test(keyword),
      );
      return (innermost.length > 0 ? innermost : errors).map(
        ({ instanceLocation, error }) => `${instanceLocation}: ${error}`,
      );
    } finally {
      for (const name of Object.keys(patterns)) delete format[name];
    }
  };
}

function faultsOf(schema: Record<string, unknown>, value: unknown, hint: string): Outcome<string[]> {
  try {
    return compile(schema)(value);
  } catch (error) {
    return refuse('invalid_input', `output_schema cannot be used: ${(error as Error).message.slice(0, 200)}`, hint);
  }
}

export function checkSchema(schema: Record<string, unknown>): Refusal | undefined {
  if (exceedsBytes(JSON.stringify(schema), LIMITS.schemaBytes)) {
    return refuse('too_large', `output_schema is too large: the limit is ${LIMITS.schemaBytes} bytes`, 'Shorten it');
  }
  return [parseWith(keywordsSchema, schema, 'output_schema'), faultsOf(schema, {}, 'Correct it and try again')]
    .map((outcome) => (isRefusal(outcome) ? outcome : undefined))
    .find(Boolean);
}

/** Models put a fence around JSON. */
const unfenced = (text: string): string => /^```\w*\n(.*)\n```$/s.exec(text.trim())?.[1] ?? text;

/** Gives the text to hand over: the JSON that fits, or the text itself if the schema asks for a string. */
export function fitResult(schema: Record<string, unknown>, text: string): Outcome<string> {
  const json = parseJson(unfenced(text), 'result');
  const isJson = !isRefusal(json) && schema.type !== 'string';
  const faults = faultsOf(schema, isJson ? json.value : text, 'Tell the requester so with a reply');
  if (isRefusal(faults)) return faults;
  if (faults.length === 0) return isJson ? unfenced(text) : text;
  const listed = faults.slice(0, FAULTS_SHOWN).map((fault) => fault.slice(0, 240).replace(/\.$/, ''));
  return refuse(
    'invalid_input',
    `the result does not fit the output_schema: ${listed.join('; ')}`,
    'The task is still open. Correct the result, as JSON, and call complete_task again',
  );
}
