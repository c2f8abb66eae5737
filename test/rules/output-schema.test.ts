import { expect, test } from 'vitest';
import { checkSchema, fitResult } from '../../protocol/output-schema.ts';

const person = {
  $schema: 'https://json-schema.org/draft/2020-12/schema',
  type: 'object',
  properties: { id: { $ref: '#/$defs/id' }, pattern: { type: 'string' } },
  required: ['id'],
  additionalProperties: false,
  $defs: { id: { type: 'string', pattern: '^[A-Z]\\d+$' } },
};

test.each([
  [person, '{"id":"A1"}', '{"id":"A1"}'],
  [person, '```json\n{"id":"A1","pattern":"("}\n```\n', '{"id":"A1","pattern":"("}'],
  [person, '{"id":"A12345678901234567890"}', '{"id":"A12345678901234567890"}'],
  [{ type: 'string' }, '42', '42'],
  [{ enum: ['yes', 'no'] }, 'yes', 'yes'],
  [{ type: 'integer' }, '42', '42'],
])('result %# fits', (schema, result, handedOver) => {
  expect([checkSchema(schema), fitResult(schema, result)]).toEqual([undefined, handedOver]);
});

test.each([
  ['{"id":"a1"}', /#\/id: .*\^\[A-Z\]/],
  ['{}', /required property "id"/],
  ['{"id":"A1","more":1}', /"more"/],
  ['All done', /"string" is invalid. Expected "object"/],
])('%s goes back with its fault', (result, fault) => {
  expect(fitResult(person, result).message).toMatch(fault);
});

test.each([
  [{ type: 'object', properties: { a: { type: 'text' } } }, /properties\.a/],
  [{ required: 'a' }, /required/],
  [{ $ref: 'https://example.com/schema' }, /is not in the schema/],
  [{ $ref: '#' }, /cannot be used/],
  [{ pattern: '(' }, /cannot be used/],
  [{ patternProperties: { a: true } }, /not supported/],
  [{ description: 'x'.repeat(20_000) }, /too large/],
])('schema %# is refused when the task is given', (schema, cause) => {
  expect(checkSchema(schema).message).toMatch(cause);
});

test('neither a pattern nor references can keep the relay busy', () => {
  expect(fitResult({ type: 'string', pattern: '^(a+)+$' }, `${'a'.repeat(5000)}!`).message).toContain('does not fit');
  const twice = (n) => ({ allOf: [1, 2].map(() => ({ $ref: `#/$defs/${n + 1}` })) });
  const $defs = { ...Array.from({ length: 60 }, (_, n) => twice(n)), 60: true };
  expect(checkSchema({ $ref: '#/$defs/0', $defs }).message).toContain('references do not end');
});
