import { checkSource } from '../../core/scripts/source.ts';
import { parseCondition, passes } from '../../core/workflows/conditions.ts';
import { parseWorkflow } from '../../core/workflows/parse.ts';
import { requestOf } from '../../core/workflows/requests.ts';
import { fieldsOf } from '../../core/workflows/scope.ts';
import { render } from '../../core/workflows/templates.ts';
import { decodeAuthHeader } from '../../protocol/auth-events.ts';
import { parseClientFrame } from '../../protocol/client-frames.ts';
import { parseEvent } from '../../protocol/event.ts';
import { parseFilters } from '../../protocol/filter.ts';
import { harnessFrameSchema } from '../../protocol/harness.ts';
import { mentionedHandles } from '../../protocol/identity.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { checkSchema, fitResult } from '../../protocol/output-schema.ts';
import { parseProfile } from '../../protocol/profiles.ts';
import { parseWith } from '../../protocol/refusal.ts';
import { hasTerms, parseSearch, relevance, snippetOf, spaced } from '../../protocol/search.ts';
import { wordsOf } from '../../protocol/words.ts';

/** Makes an input that takes this share of its limit, and gives the work on it. */
export type Awkward = (share: number) => () => unknown;

// What an input leaves of its limit for the text around its awkward part.
const FRAME_BYTES = 250;
// Cloudflare's limit on a request's headers.
const HEADER_BYTES = 128 * 1024;

type Shape = (bytes: number) => string;

const times = (unit: string, bytes: number): number => Math.floor(bytes / Buffer.byteLength(unit));

const repeats =
  (unit: string, before = '', after = ''): Shape =>
  (bytes) =>
    before + unit.repeat(times(unit, bytes)) + after;

const nests =
  (open: string, core: string, close: string): Shape =>
  (bytes) =>
    open.repeat(times(open + close, bytes)) + core + close.repeat(times(open + close, bytes));

/** Each `#` becomes a name that no other unit has. */
const distinct =
  (unit: string, before = '', after = ''): Shape =>
  (bytes) => {
    const length = times(unit.replaceAll('#', 'x0000'), bytes);
    const units = Array.from({ length }, (_, n) => unit.replaceAll('#', `x${n.toString(36).padStart(4, '0')}`));
    return before + units.join('') + after;
  };

function family(
  subject: string,
  limit: number,
  prepare: (text: string, share: number) => () => unknown,
  shapes: Record<string, Shape>,
): [string, Awkward][] {
  return Object.entries(shapes).map(([name, shape]) => [
    `${subject}: ${name}`,
    (share) => prepare(shape(share * (limit - FRAME_BYTES)), share),
  ]);
}

const by = (work: (text: string) => unknown) => (text: string) => () => work(text);

const eventWith = (tags: string): unknown => ({
  ...{ id: 'a'.repeat(64), pubkey: 'a'.repeat(64), sig: 'a'.repeat(128), created_at: 1, kind: 9, content: '' },
  tags: JSON.parse(tags),
});

/** The query grows with the text. */
const searching = (query: Shape) => (text: string, share: number) => {
  const { terms } = parseSearch(query(share * (LIMITS.searchLength - 10)));
  return () => [hasTerms(terms, text), relevance(terms, spaced(wordsOf(text))), snippetOf(terms, text)];
};

const WORKFLOW = 'name: w\ntrigger: {on: manual}\nsteps:\n';
const HOOK = `${WORKFLOW}- id: a\n  action: call_webhook\n  url: https://example.com\n  body: `;
const SAYING = `${WORKFLOW}- id: a\n  action: send_message\n  text: |\n    `;
const SCHEDULE = 'name: w\nsteps: [{id: a, action: delay, duration: 1}]\ntrigger:\n  on: schedule\n  cron: ';
const STEP = { id: 'a', action: 'call_webhook', method: 'POST', url: 'https://example.com' } as const;

const LONG_TRIGGER = { trigger: { text: '語'.repeat(LIMITS.contentBytes / 4) }, steps: {} };

const fitting = (schema: Record<string, unknown>) => by((text) => fitResult(schema, text));

const FORMATS = [
  'url',
  'uri',
  'uri-reference',
  'uri-template',
  'email',
  'hostname',
  'duration',
  'json-pointer',
  'regex',
];

export const AWKWARD_INPUTS = new Map<string, Awkward>([
  ...family('frame', LIMITS.requestBytes, by(parseClientFrame), {
    nesting: nests('[', '', ']'),
    'many filters': repeats(',{}', '["REQ","a"', ']'),
  }),
  ...family(
    'event',
    LIMITS.requestBytes,
    by((tags) => parseEvent(eventWith(tags))),
    {
      'many tags': repeats(',["t"]', '[["t"]', ']'),
      'many values': repeats(',""', '[["t"', ']]'),
      'many wrong tags': repeats(',0', '[0', ']'),
      'many wrong values': repeats(',0', '[["t"', ']]'),
    },
  ),
  ...family(
    'filter',
    LIMITS.requestBytes,
    by((json) => parseFilters([JSON.parse(json)])),
    {
      'many wrong ids': repeats(',0', '{"ids":[0', ']}'),
      'many fields': distinct(',"#":0', '{"a":0', '}'),
    },
  ),
  ...family(
    'harness frame',
    LIMITS.requestBytes,
    by((json) => parseWith(harnessFrameSchema, JSON.parse(json), 'frame')),
    {
      'many wrong leases': repeats(',{}', '{"type":"renew","holding":[{}', ']}'),
      'many wrong steps': repeats(',{}', '{"type":"activity","steps":[{}', ']}'),
      'many wrong entries': repeats(',{}', '{"type":"activity","steps":[{"type":"plan","entries":[{}', ']}]}'),
    },
  ),
  ...family('auth header', HEADER_BYTES, by(decodeAuthHeader), {
    padding: repeats('=', '', 'x'),
    letters: repeats('W1tb'),
  }),
  ...family(
    'profile',
    LIMITS.contentBytes,
    by((content) => parseProfile({ content })),
    {
      nesting: nests('{"a":', '0', '}'),
      'many fields': distinct(',"#":0', '{"a":0', '}'),
    },
  ),
  ...family('mentions', LIMITS.contentBytes, by(mentionedHandles), {
    'many names': distinct('@# '),
    'a long address': repeats('a', '@', '@'),
    'a long path': repeats('a.', '@', '/x'),
    'open code': repeats('`\n`` '),
  }),
  ...family('words', LIMITS.contentBytes, by(wordsOf), {
    'a long word': repeats('é'),
    'no spaces': repeats('語'),
    'piled accents': repeats('\u0301\u0316', 'a'),
    'piled marks': repeats('\u0f73\u0f71', 'ཀ'),
    'piled marks with joiners': repeats('\u0301\u200d\u0316\u200d', 'क'),
    'piled half-width marks': repeats('\uff9e\u0301', 'ｶ'),
    ligatures: repeats('ﷺ'),
  }),
  ...family('search, one term repeated', LIMITS.contentBytes, searching(repeats('a ')), { repeats: repeats('a ') }),
  ...family('search, a long phrase', LIMITS.contentBytes, searching(repeats('a ', '"', 'b"')), {
    'found last': repeats('a ', '', 'b'),
  }),
  ...family('search, a repeating phrase', LIMITS.contentBytes, searching(repeats('a ', '"', '"')), {
    repeats: repeats('a '),
  }),
  ...family('search, many terms', LIMITS.contentBytes, searching(distinct('# ')), {
    'found last': (bytes) => repeats('x ')(bytes * 0.99) + distinct('# ')(bytes * 0.01),
  }),
  ...family('workflow', LIMITS.workflowBytes, by(parseWorkflow), {
    'nested lists': (bytes) => HOOK + nests('[', '', ']')(bytes),
    'nested blocks': repeats('- '),
    'many keys': distinct('#: 0,', `${HOOK}{`, '}'),
    'one key repeated': repeats('a: 0\n'),
    'many aliases': distinct('&# a,*#,', `${HOOK}[`, ']'),
    'merges that double': (bytes) => {
      const levels = Array.from({ length: bytes / 600 }, (_, n) => `&m${n + 1} {<<: [*m${n}, *m${n}]}`);
      return `${HOOK}[&m0 {a: 0}, ${levels}]`;
    },
    'many texts': repeats('a,', `${HOOK}[`, ']'),
    'many wrong steps': repeats('- {}\n', WORKFLOW),
    'many values': repeats('{{trigger.text}}', SAYING),
    'many names': distinct('{{trigger.#}}', SAYING),
    'many filters': repeats('|upcase', `${SAYING}{{trigger.text`, '}}'),
    'a long path': repeats('.a', `${SAYING}{{trigger`, '}}'),
    'nested paths': (bytes) => `${SAYING}{{${nests('a[', 'a', ']')(bytes)}}}`,
    'open values': repeats('{{', SAYING),
    'a long cron': repeats('0-59,', SCHEDULE, '0 * * * *'),
  }),
  ...family(
    'webhook body',
    LIMITS.workflowBytes,
    by((body) => requestOf({ ...STEP, body }, { trigger: {}, steps: {} }, 'key')),
    {
      'many values': repeats('"{{trigger.a}}",', '[', '0]'),
    },
  ),
  ...family(
    'template',
    LIMITS.workflowBytes,
    by((text) => Promise.try(render, text, LONG_TRIGGER).catch(() => {})),
    {
      'long values': repeats('{{trigger.text}}'),
      'long ranges': repeats('{{(1..999999)|size}}'),
      'wide dates': repeats('{{0|date:"%999999Y"}}'),
    },
  ),
  ...family(
    'webhook payload',
    LIMITS.requestBytes,
    by((json) => fieldsOf(JSON.parse(json))),
    {
      'many fields': distinct(',"#":0', '{"a":0', '}'),
    },
  ),
  ...family(
    'condition',
    LIMITS.conditionLength,
    by((text) => passes(parseCondition(text), { a: 'a' })),
    {
      'a long text': repeats('a', 'str_contains(a, "', '")'),
      'many parts': repeats(`a == "${'b'.repeat(40)}" || `, '', 'false'),
    },
  ),
  ...family(
    'script',
    LIMITS.scriptBytes,
    by((source) => checkSource(`${source}\nexport default 0`)),
    {
      nesting: nests('(', '0', ')'),
      'many statements': repeats('a();'),
      'many declarations': distinct('let #;'),
      'many parameters': distinct('# ,', 'function f(', '){}'),
      'many labels': distinct('# :', '', ';'),
      'a long sum': repeats('+a'),
      'a long pattern': distinct('(?<#>a)', '/', '/'),
    },
  ),
  ...family(
    'output schema',
    LIMITS.schemaBytes,
    by((json) => checkSchema(JSON.parse(json))),
    {
      nesting: nests('{"not":', '{}', '}'),
      'nested choices': nests('{"anyOf":[', '{"type":0}', ']}'),
      'many patterns': distinct('{"pattern":"#"},', '{"allOf":[', '{}]}'),
      'counted repeats': repeats('a{999}', '{"pattern":"', '"}'),
      'a repeated group': repeats('a', '{"pattern":"(', '){200}"}'),
      'open classes': repeats('[', '{"pattern":"', '"}'),
    },
  ),
  ...family('result, unique items', LIMITS.mailBytes, fitting({ uniqueItems: true }), {
    'many items': distinct('["#"],', '[', '0]'),
    'the last repeated': distinct('["#"],', '[', '0,0]'),
  }),
  ...family('result, wrong items', LIMITS.mailBytes, fitting({ items: { type: 'string' } }), {
    'many items': repeats('0,', '[', '0]'),
  }),
  ...family('result, a schema that refers to itself', LIMITS.mailBytes, fitting({ items: { $ref: '#' } }), {
    nesting: nests('[', '', ']'),
  }),
  ...family(
    'result, a schema that nothing fits',
    LIMITS.mailBytes,
    fitting({ items: { allOf: Array(2500).fill(false) } }),
    {
      'many items': repeats('0,', '[', '0]'),
    },
  ),
  ...family(
    'result, a long list of choices',
    LIMITS.mailBytes,
    fitting({ items: { enum: Array(150).fill('語'.repeat(30)) } }),
    {
      'many items': repeats('0,', '[', '0]'),
    },
  ),
  ...family(
    'result, a long pattern',
    LIMITS.mailBytes,
    fitting({ type: 'string', pattern: `${'.{999}'.repeat(40)}b` }),
    {
      repeats: repeats('a'),
    },
  ),
  ...FORMATS.flatMap((format) =>
    family(`result, format ${format}`, LIMITS.mailBytes, fitting({ type: 'string', format }), {
      'a near miss': repeats('a', 'http://', ' \\'),
      'a near miss in parts': repeats('a.a-a:@', 'http://', '\\'),
    }),
  ),
]);
