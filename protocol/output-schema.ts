import { dereference, format, type Schema, validate } from '@cfworker/json-schema';
import { RE2JS } from 're2js';
import { z } from 'zod';
import { gistOf } from './gist.ts';
import { exceedsBytes, LIMITS } from './limits.ts';
import { Meter } from './meter.ts';
import { isTooDeep, TOO_DEEP } from './nesting.ts';
import { isRefusal, type Outcome, parseJson, parseWith, type Refusal, refuse } from './refusal.ts';

// A schema is one agent's and a result another's, and neither may keep the relay busy.
const MOST_REFERENCES_FOLLOWED = 20_000;
const MOST_READS = 4_000_000;
const MOST_PATTERN_STEPS = 50_000;
const FAULTS_SHOWN = 5;

const typeSchema = z.enum(['object', 'array', 'string', 'number', 'integer', 'boolean', 'null']);

/** The validator takes a malformed keyword as one that nothing fits. */
const subschema: z.ZodType = z.lazy(() => z.union([z.boolean(), keywordsSchema]));
const each = (keywords: string, form: z.ZodType): Record<string, z.ZodType> =>
  Object.fromEntries(keywords.split(' ').map((keyword) => [keyword, form]));
const names = z.array(z.string());
const keywordsSchema = z
  .looseObject({
    type: z.union([typeSchema, z.array(typeSchema)], `expected one of ${typeSchema.options.join(', ')}`),
    required: names,
    dependentRequired: z.record(z.string(), names),
    enum: z.array(z.unknown()),
    items: z.union([subschema, z.array(subschema)]),
    ...each('pattern format $ref $id $anchor $dynamicRef $dynamicAnchor $recursiveRef $schema', z.string()),
    ...each('properties $defs definitions dependentSchemas', z.record(z.string(), subschema)),
    ...each('allOf anyOf oneOf prefixItems', z.array(subschema)),
    ...each('not if then else contains propertyNames', subschema),
    ...each('additionalProperties additionalItems unevaluatedProperties unevaluatedItems', subschema),
  })
  .partial();

/** The validator makes a fault of each `false`, and quotes the schema's texts in its faults. */
function costInSchema(read: unknown): number {
  if (read === false) return 50;
  return typeof read === 'string' ? 1 + read.length / 16 : 1;
}

const withSortedKeys = (_key: string, value: unknown): unknown =>
  value instanceof Object && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).sort(([one], [other]) => (one < other ? -1 : 1)))
    : value;

function hasRepeatedItem(value: unknown): boolean {
  if (!(value instanceof Object)) return false;
  const items = Object.values(value);
  const isRepeating =
    Array.isArray(value) && new Set(items.map((item) => JSON.stringify(item, withSortedKeys))).size < items.length;
  return isRepeating || items.some(hasRepeatedItem);
}

/** About how many steps a pattern compiles to. Compiling writes out each counted repeat. */
function stepsIn(pattern: string): number {
  const around: number[] = [];
  let [steps, last] = [0, 0];
  for (const [piece, count] of pattern.matchAll(/\\[ux]\{\w+\}|\\.|\[(?:\\.|[^\]\\[])*\]|\{(?:\d+,)?(\d+),?\}|./gs)) {
    if (piece === '(') {
      around.push(steps);
      [steps, last] = [0, 0];
    } else if (piece === ')') [steps, last] = [steps + (around.pop() ?? 0), steps];
    else if (count) steps += last * Number(count);
    else [steps, last] = [steps + 1, 1];
  }
  return around.reduce((sum, each) => sum + each, steps);
}

/** The validator runs a `pattern` by backtracking, so each becomes a format that is matched in linear time. */
function patternsAsFormats(parts: Schema[], meter: Meter): typeof format {
  const formats: typeof format = {};
  const compiling = new Meter(MOST_PATTERN_STEPS, 'its patterns repeat too much');
  for (const part of parts) {
    if (typeof part.pattern !== 'string') continue;
    compiling.spend(stepsIn(part.pattern));
    const [name, expression] = [`/${part.pattern}/`, RE2JS.compile(RE2JS.translateRegExp(part.pattern))];
    formats[name] = (text) => {
      meter.spend(text.length * (1 + expression.programSize() / 50));
      return expression.matcher(text).find();
    };
    Object.assign(part, { pattern: undefined, allOf: [...(part.allOf ?? []), { format: name }] });
  }
  return formats;
}

/** Throws if the schema cannot be used. */
function misfits({ $schema: _dialect, ...given }: Record<string, unknown>, value: unknown): string[] {
  const meter = new Meter(MOST_READS, 'it takes too much work to check');
  // Under a declared dialect, formats would not be checked.
  const schema: Schema = meter.watch(given, costInSchema);
  const lookup = dereference(schema);
  const parts = [...new Set(Object.values(lookup))].filter((part) => typeof part !== 'boolean');
  // The validator compares each item with every other.
  const isAllUnique = parts.some((part) => part.uniqueItems) && !hasRepeatedItem(value);
  for (const part of parts) {
    if (part.patternProperties) throw new Error('patternProperties is not supported');
    if (part.$ref && !lookup[part.__absolute_ref__ ?? '']) throw new Error(`${part.$ref} is not in the schema`);
    // The validator would take a name such as __proto__ for a format of its own.
    if (part.format && !Object.hasOwn(format, part.format)) delete part.format;
    if (isAllUnique) delete part.uniqueItems;
  }
  const following = new Meter(MOST_REFERENCES_FOLLOWED, 'its references do not end');
  const counting = new Proxy(lookup, {
    get(target, key) {
      if (typeof key === 'string') following.spend(1);
      return Reflect.get(target, key);
    },
  });
  const patterns = patternsAsFormats(parts, meter);
  Object.assign(format, patterns);
  try {
    const watched = meter.watch(value, () => 1);
    const { errors } = validate(watched, schema, '2020-12', counting, false);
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
}

function faultsOf(schema: Record<string, unknown>, value: unknown, hint: string): Outcome<string[]> {
  try {
    return misfits(schema, value);
  } catch (error) {
    return refuse('invalid_input', `output_schema cannot be used: ${gistOf(error)}`, hint);
  }
}

export function checkSchema(schema: Record<string, unknown>): Refusal | undefined {
  if (isTooDeep(schema)) return refuse('too_large', `output_schema cannot be used: ${TOO_DEEP}`, 'Flatten it');
  if (exceedsBytes(JSON.stringify(schema), LIMITS.schemaBytes)) {
    return refuse('too_large', `output_schema is too large: the limit is ${LIMITS.schemaBytes} bytes`, 'Shorten it');
  }
  // Without the schema's own keys, so that none can pass for a refusal.
  const form = parseWith(
    keywordsSchema.transform(() => undefined),
    schema,
    'output_schema',
  );
  const tried = form ?? faultsOf(schema, {}, 'Correct it and try again');
  return isRefusal(tried) ? tried : undefined;
}

/** Models put a fence around JSON. */
const unfenced = (text: string): string => /^```\w*\n(.*)\n```$/s.exec(text.trim())?.[1] ?? text;

/** Gives the text to hand over: the JSON that fits, or the text itself if the schema asks for a string. */
export function fitResult(schema: Record<string, unknown>, text: string): Outcome<string> {
  const json = parseJson(unfenced(text), 'result');
  const isJson = !isRefusal(json) && schema.type !== 'string';
  if (isJson && isTooDeep(json.value))
    return refuse('invalid_input', `the result cannot be checked: ${TOO_DEEP}`, 'Flatten it');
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
