import * as fc from 'fast-check';

// Vite passes variables with this prefix to the tests, in workerd too.
const { VITE_FUZZ_SEED, VITE_FUZZ_RUNS } = import.meta.env;

export const fuzzSettings = (usualRuns) => ({
  seed: Number(VITE_FUZZ_SEED || 1),
  numRuns: Number(VITE_FUZZ_RUNS || usualRuns),
  includeErrorInReport: true,
});

export const FUZZ_TIMEOUT = VITE_FUZZ_RUNS ? { timeout: 0 } : {};

const AWKWARD_WORDS = [
  ...['', ' ', '\n', '\r\n', '\t', '\0', '\ud800', '\udfff', '\ufeff', '\u2028', '\u202e', '\u0301', '\u200d'],
  ...['__proto__', 'constructor', 'toString', 'refused', 'null', 'true', 'workspace', 'me', 'İ', 'ﷺ', '語', '👩‍👩‍👧'],
  ...['0', '-1', '1.5', '1e999', '9007199254740993', 'NaN', '%', '%zz', '..', '\\', "'", '"', '`', '$&'],
  ...'*:,.#@&|!?/=-_[]{}()<>',
];
const AWKWARD_NUMBERS = [0, -1, 0.5, 255, 65_536, 2 ** 31, 2 ** 32, Number.MAX_SAFE_INTEGER, 2 ** 53, 1e308];

const wordFrom = (words) =>
  fc.oneof(
    fc.constantFrom(...AWKWARD_WORDS),
    ...(words.length > 0 ? [{ arbitrary: fc.constantFrom(...words), weight: 2 }] : []),
    fc.string({ unit: 'binary', maxLength: 4 }),
  );

/** Random text that is rich in `words`. */
export const textFrom = (words = []) => fc.array(wordFrom(words), { maxLength: 12 }).map((parts) => parts.join(''));

const place = fc.noBias(fc.nat());
const someOf = (edit) => fc.oneof(fc.tuple(edit), fc.array(edit, { maxLength: 4 }));
const applied = ([sample, edits]) => edits.reduce((value, edit) => edit(value), sample);

const TEXT_EDITS = {
  insert: (part, word) => word + part,
  replace: (_part, word) => word,
  remove: () => '',
  double: (part) => part + part,
  pile: (part, word) => word.repeat(300) + part,
};

/** Changes a few characters, or a whole word, number or sign. */
const textEdit = (words) =>
  fc
    .tuple(fc.constantFrom(...Object.values(TEXT_EDITS)), place, fc.nat(8), wordFrom(words))
    .map(([change, at, length, word]) => (text) => {
      const pieces = length === 0 ? text.split(/(\w+)/) : text.split('');
      const start = at % (pieces.length + 1);
      const part = pieces.slice(start, start + (length || 1)).join('');
      return pieces.toSpliced(start, length || 1, change(part, word)).join('');
    });

/** Valid samples with a few changes, and now and then random text. */
export const mutatedText = (samples, words = []) =>
  fc.oneof(
    { arbitrary: fc.tuple(fc.constantFrom(...samples), someOf(textEdit(words))).map(applied), weight: 5 },
    textFrom(words),
  );

const pathsIn = (value, path = []) => [
  path,
  ...(value instanceof Object ? Object.keys(value).flatMap((key) => pathsIn(value[key], [...path, key])) : []),
];

/** `change` gives what takes the place of the part at `path`: none, one or several. */
function changedAt(value, [key, ...rest], change) {
  if (key === undefined) return change(value);
  const entries = Object.entries(value).flatMap(([name, item]) =>
    name === key ? changedAt(item, rest, change).map((each) => [name, each]) : [[name, item]],
  );
  return [Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries)];
}

export const jsonFrom = (words = []) =>
  fc.oneof(
    wordFrom(words),
    fc.constantFrom(...AWKWARD_NUMBERS, null, true, false, [], {}, [[]], { toString: 0 }, { refused: 'forbidden' }),
    fc.jsonValue({ maxDepth: 2 }).map((value) => JSON.parse(JSON.stringify(value))),
  );

const nested = (value, levels) => (levels === 0 ? value : nested([value], levels - 1));

function jsonEdit(words) {
  const change = fc.oneof(
    jsonFrom(words).map((other) => () => [other]),
    fc.constantFrom(0, 2, 60).map((count) => (part) => Array(count).fill(part)),
    fc.constantFrom(1, 100).map((levels) => (part) => [nested(part, levels)]),
    fc.tuple(wordFrom(words), jsonFrom(words)).map(([key, item]) => (part) => [
      Array.isArray(part) ? [...part, item] : part instanceof Object ? { ...part, [key]: item } : key,
    ]),
    {
      arbitrary: fc.tuple(textEdit(words), fc.constantFrom(...AWKWARD_NUMBERS)).map(([edit, number]) => (part) => [
        typeof part === 'string' ? edit(part) : typeof part === 'number' ? number : part,
      ]),
      weight: 3,
    },
  );
  return fc.tuple(place, change).map(([at, changed]) => (value) => {
    const paths = pathsIn(value);
    return changedAt(value, paths[at % paths.length], changed)[0] ?? null;
  });
}

/** Valid JSON samples with a few changes, and now and then a random value. */
export const mutatedJson = (samples, words = []) =>
  fc.oneof(
    { arbitrary: fc.tuple(fc.constantFrom(...samples), someOf(jsonEdit(words))).map(applied), weight: 9 },
    jsonFrom(words),
  );

/** JSON as text, in which the syntax may be broken too. */
export const mutatedJsonText = (samples, words = []) =>
  fc.oneof(
    { arbitrary: mutatedJson(samples, words).map((value) => JSON.stringify(value)), weight: 3 },
    mutatedText(
      samples.map((sample) => JSON.stringify(sample)),
      words,
    ),
  );

/** Tags and content that keep the form of an event, so that they reach its kind's rule. */
export function mutatedDraft({ tags, content = '' }, tagPool, words) {
  const tagEdit = fc.oneof(
    fc.tuple(place, fc.constantFrom(...tagPool)).map(
      ([at, tag]) =>
        (all) =>
          all.toSpliced(at % (all.length + 1), 0, tag),
    ),
    place.map((at) => (all) => all.toSpliced(at % all.length, 1)),
    fc.tuple(place, fc.nat(3)).map(
      ([at, kept]) =>
        (all) =>
          all.map((tag, n) => (n === at % all.length ? tag.slice(0, kept + 1) : tag)),
    ),
    fc.tuple(place, fc.nat(3), textEdit(words)).map(
      ([at, column, edit]) =>
        (all) =>
          all.map((tag, n) => (n === at % all.length ? tag.toSpliced(column, 1, edit(tag[column] ?? '')) : tag)),
    ),
  );
  const contents = content.startsWith('{')
    ? mutatedJsonText([JSON.parse(content)], words)
    : mutatedText([content], words);
  return fc.record({
    tags: fc.tuple(fc.constant(tags), fc.array(tagEdit, { maxLength: 3 })).map(applied),
    content: fc.oneof(fc.constant(content), contents),
  });
}
