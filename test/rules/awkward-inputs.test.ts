import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { afterAll, describe, expect, onTestFailed, test } from 'vitest';
import { checkSource } from '../../core/scripts/source.ts';
import { parseWorkflow } from '../../core/workflows/parse.ts';
import { render } from '../../core/workflows/templates.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { checkSchema, fitResult } from '../../protocol/output-schema.ts';
import { hasTerms, parseSearch, snippetOf } from '../../protocol/search.ts';
import { wordsOf } from '../../protocol/words.ts';
import { AWKWARD_INPUTS } from '../support/awkward-inputs.ts';

// An isolate has 128 MB for all that it does, and workerd does not hold it to that outside Cloudflare.
const resourceLimits = { maxOldGenerationSizeMb: 96 };
// Far more than any of them needs. `npm run bench -- growth` judges their speed.
const HANG = { timeout: 10_000 };

describe("an awkward input at its limit is dealt with in an isolate's memory", () => {
  let worker;
  const dismiss = async () => {
    const dismissed = worker;
    worker = undefined;
    await dismissed?.terminate();
  };
  afterAll(dismiss);

  test.each([...AWKWARD_INPUTS.keys()])('%s', HANG, async (name) => {
    worker ??= new Worker(new URL('../support/awkward-worker.ts', import.meta.url), { resourceLimits });
    onTestFailed(dismiss);
    worker.postMessage(name);
    expect(await once(worker, 'message')).toEqual(['done']);
  });
});

const list = (length, item) => Array.from({ length }, (_, n) => item(n));
const nested = (open, core, close, levels) => open.repeat(levels) + core + close.repeat(levels);
const withStep = (fields, on = 'manual') => `name: w\ntrigger: {on: ${on}}\nsteps:\n- {id: a, ${fields}}`;
const withBody = (body) => withStep(`action: call_webhook, url: "https://example.com", body: ${body}`);
const saying = (text) => withStep(`action: send_message, text: "${text}"`);

test.each([
  ['a mapping for a name', withStep('action: {toString: 1}'), /line 4 .*unknown action/],
  ['deep nesting', withBody(nested('[', '', ']', 500)), /line 4 .*nested over 64 levels/],
  [
    'deep nesting by aliases',
    withBody(`[&a ${nested('[', '', ']', 40)}, ${nested('[', '*a', ']', 40)}]`),
    /nested over 64/,
  ],
  ['many aliases', withBody(`[${list(501, (n) => `&a${n} a, *a${n}`)}]`), /over 500 aliases/],
  ['aliases of a long text', withBody(`[&a ${'a'.repeat(60_000)}, ${list(90, () => '*a')}]`), /expands to over/],
  ['a computed name', saying('{{trigger[trigger.text]}}'), /must be written out/],
  ['an unknown name in a range or an argument', saying('{{1 | plus: (1..nobody)}}'), /"nobody" names nothing/],
  ['a long unknown filter', saying(`{{1 | ${'a'.repeat(5000)}}}`), /^.{1,300}…$/],
])('a workflow with %s is refused', (_name, source, message) => {
  expect(parseWorkflow(source).message).toMatch(message);
});

test("a template's values share one limit", () => {
  const scope = { trigger: { text: 'x'.repeat(LIMITS.contentBytes) }, steps: {} };
  expect(() => render('{{trigger.text}}'.repeat(9), scope)).toThrow(/comes to over|memory/);
  expect(() => render('{{(1..999999) | size}}'.repeat(3), scope)).toThrow(/memory/);
});

test('a script may declare many names, but not all in one function', () => {
  const names = (count) => `let ${list(count, (n) => `a${n}`)};`;
  expect(checkSource(`export default () => {${`(() => {${names(2000)}});`.repeat(3)}}`)).toBeUndefined();
  expect(checkSource(`export default () => {${names(2001)}}`).message).toMatch(/line 1 .*at most 2000 names/);
});

test.each([
  [{ refused: 'anything' }, undefined],
  [{ pattern: '^(?:[0-9a-f]{1,4}:){7}[0-9a-f]{1,4}$|^.{1,1000}$' }, undefined],
  [{ pattern: `(${'a'.repeat(1000)}){1000}` }, /patterns repeat too much/],
  [{ not: { $ref: ['#'] } }, /malformed output_schema: not/],
  [JSON.parse(nested('{"anyOf":[', '{}', ']}', 1000)), /nested over 64/],
])('output schema %#', (schema, message) => {
  expect(checkSchema(schema)?.message).toEqual(message && expect.stringMatching(message));
});

test('a result of the largest size is checked in full, unless its schema multiplies the work', () => {
  const rows = list(3000, (n) => ({ id: n, on: true }));
  const properties = { id: { type: 'integer', minimum: 0 }, on: { type: 'boolean' } };
  const schema = {
    uniqueItems: true,
    items: { $ref: '#/$defs/row' },
    $defs: { row: { properties, required: ['id', 'on'], additionalProperties: false } },
  };
  expect(fitResult(schema, JSON.stringify(rows))).toBe(JSON.stringify(rows));
  expect(fitResult(schema, '[{"id":1,"on":true},{"on":true,"id":1}]').message).toMatch(/Duplicate items/);
  const digits = JSON.stringify(Array(LIMITS.mailBytes / 2 - 1).fill(0));
  expect(fitResult({ items: { type: 'integer' } }, digits)).toBe(digits);
  expect(fitResult({ items: { allOf: Array(2000).fill({}) } }, digits).message).toMatch(/too much work/);
});

test('an unknown format is ignored, whatever its name', () => {
  expect(fitResult({ type: 'string', format: '__proto__' }, 'text')).toBe('text');
});

test('a pile of accents is left out like one, and a byte order mark parts no word of a search', () => {
  expect(wordsOf(`cafe${'\u0301\u0316'.repeat(100)}s open`)).toEqual(['cafes', 'open']);
  expect(hasTerms(parseSearch('ca\ufefffe').terms, 'ca\ufefffe')).toBe(true);
});

test('a long text and a long search match as short ones do', () => {
  const text = `${'one two '.repeat(20_000)}one three fourth ${'five '.repeat(100)}`;
  const { terms } = parseSearch('"two one three" four*');
  expect([hasTerms(terms, text), hasTerms(parseSearch('"two one three" four').terms, text)]).toEqual([true, false]);
  expect(snippetOf(terms, text).indexOf('two one three')).toBe(61);
});
