import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isPair,
  isScalar,
  LineCounter,
  parseDocument,
  visit,
  type YAMLMap,
} from 'yaml';
import type { z } from 'zod';
import { gistOf } from '../../protocol/gist.ts';
import { exceedsBytes, LIMITS } from '../../protocol/limits.ts';
import { DEEPEST_NESTING, isTooDeep, TOO_DEEP } from '../../protocol/nesting.ts';
import { type Outcome, quoted, type Refusal, refuse } from '../../protocol/refusal.ts';
import { mistakesIn, suggestion } from './checks.ts';
import { type Definition, definitionSchema, type Mistake, STEPS, TRIGGERS } from './definition.ts';

const NOT_TEXTS = new Set<unknown>(['enabled', 'in_thread', 'timeout_secs']);

// The library searches the whole document for each alias.
const MOST_ALIASES = 500;
// No YAML within the limit comes to this much JSON, unless aliases multiply it.
const MOST_JSON_BYTES = 8 * LIMITS.workflowBytes;

export interface Parsed {
  definition: Definition;
  /** For a mistake that only the workspace can show, such as an unknown channel. */
  refusalFor(mistake: Mistake): Refusal;
}

const valueAt = (data: unknown, path: PropertyKey[]): unknown =>
  path.reduce((value, key) => (value as Record<PropertyKey, unknown> | undefined)?.[key], data);

function keysAt(data: unknown, path: PropertyKey[]): string[] {
  const { on, action } = valueAt(data, path) as Record<string, unknown>;
  const variant =
    path[0] === 'trigger'
      ? TRIGGERS.find(({ shape }) => shape.on.value === on)
      : STEPS.find(({ shape }) => shape.action.value === action);
  return Object.keys((path.length > 0 && variant ? variant : definitionSchema).shape);
}

function mistakeOf(issue: z.core.$ZodIssue, data: unknown): Mistake {
  const { path } = issue;
  const [field, given] = [String(path.at(-1) ?? 'the workflow').slice(0, 80), valueAt(data, path)];
  if (issue.code === 'unrecognized_keys') {
    const [key = ''] = issue.keys;
    const hint = key === 'params' ? "Put the action's fields in the step itself" : suggestion(key, keysAt(data, path));
    return { path: [...path, key], message: `unknown key ${quoted(key)}`, hint };
  }
  const choices =
    field === 'on'
      ? TRIGGERS.map(({ shape }) => shape.on.value)
      : field === 'action'
        ? STEPS.map(({ shape }) => shape.action.value)
        : undefined;
  const written = given instanceof Object ? JSON.stringify(given) : String(given ?? '');
  const hint = choices ? suggestion(written, choices) : 'See docs/workflows.md';
  if (given === null)
    return {
      path,
      message: `${field} has no value`,
      hint: 'Leave it out, or put a value that begins with # in quotes',
    };
  if (given === undefined) return { path, message: `${field} is missing`, hint };
  return { path, message: choices ? `unknown ${field} ${quoted(written)}` : `${field}: ${issue.message}`, hint };
}

/** Of the key at `path`, or of the nearest thing around it that is written down. */
function offsetOf(document: Document, path: PropertyKey[]): number {
  if (path.length === 0) return document.contents?.range?.[0] ?? 0;
  const parent = document.getIn(path.slice(0, -1), true);
  const node = isMap(parent)
    ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === path.at(-1))?.key
    : document.getIn(path, true);
  return (isNode(node) ? node.range?.[0] : undefined) ?? offsetOf(document, path.slice(0, -1));
}

/** The library's own check compares each key with every other. */
function repeatedKeyIn({ items }: YAMLMap): unknown {
  const seen = new Set<unknown>();
  return items.find(({ key }) => isScalar(key) && seen.size === seen.add(key.value).size)?.key;
}

interface Flaw {
  offset: number;
  message: string;
  hint: string;
}

/** The first place where YAML reads something else than its writer means, or that is too dear to read. */
function flawIn(document: Document): Flaw | undefined {
  let found: Flaw | undefined;
  let aliases = 0;
  const flaw = (node: unknown, message: string, hint = 'Put it in quotes'): symbol => {
    found = { offset: (isNode(node) && node.range?.[0]) || 0, message, hint };
    return visit.BREAK;
  };
  visit(document, (key, node, ancestors) => {
    if (key === 'key' && isMap(node) && isPair(ancestors.at(-1)))
      return flaw(node, 'YAML reads a value that begins with {{ as a mapping');
    if (isNode(node) && node.tag?.startsWith('!')) return flaw(node, 'YAML drops a ! at the start of a value');
    // A mapping's level is two ancestors: itself and a pair.
    if (ancestors.length > 2 * DEEPEST_NESTING + 1) return flaw(ancestors.findLast(isNode), TOO_DEEP, 'Flatten it');
    if (isAlias(node) && ++aliases > MOST_ALIASES)
      return flaw(node, `it has over ${MOST_ALIASES} aliases`, 'Use fewer');
    const repeated = isMap(node) && repeatedKeyIn(node);
    return repeated ? flaw(repeated, 'Map keys must be unique', 'Leave one out, or check its indentation') : undefined;
  });
  return found;
}

/** Where text is meant, +1 and 1.10 are not numbers. */
function keepTextsAsWritten(document: Document): void {
  visit(document, {
    Pair(_key, { key, value }) {
      const name = isScalar(key) ? key.value : undefined;
      if (name === 'body' && !isScalar(value)) return visit.SKIP;
      if (isScalar(value) && value.value !== null && value.source && !NOT_TEXTS.has(name)) value.value = value.source;
      return undefined;
    },
  });
}

export function checkDefinition(data: unknown, refusalFor: Parsed['refusalFor']): Outcome<Parsed> {
  const { data: definition, error: misshapen } = definitionSchema.safeParse(data);
  // A misspelt key also leaves the right one missing, and is the better thing to report.
  const issues = misshapen?.issues.toSorted(
    (one, other) => Number(other.code === 'unrecognized_keys') - Number(one.code === 'unrecognized_keys'),
  );
  const [mistake] = definition ? mistakesIn(definition) : (issues ?? []).map((issue) => mistakeOf(issue, data));
  return mistake ? refusalFor(mistake) : { definition: definition as Definition, refusalFor };
}

export function parseWorkflow(source: string): Outcome<Parsed> {
  if (exceedsBytes(source, LIMITS.workflowBytes))
    return refuse('too_large', `the workflow is too large: the limit is ${LIMITS.workflowBytes} bytes`, 'Split it');
  const lineCounter = new LineCounter();
  const document = parseDocument(source, {
    lineCounter,
    schema: 'core',
    merge: true,
    uniqueKeys: false,
    prettyErrors: false,
    logLevel: 'error',
  });
  const refusalAt = (offset: number, message: string, hint: string): Refusal =>
    refuse('invalid_input', `line ${Math.max(1, lineCounter.linePos(offset).line)} of the workflow: ${message}`, hint);
  const refusalFor = ({ path, message, hint }: Mistake): Refusal => refusalAt(offsetOf(document, path), message, hint);
  const flaw = flawIn(document);
  if (flaw) return refusalAt(flaw.offset, flaw.message, flaw.hint);
  keepTextsAsWritten(document);
  const [error] = document.errors;
  if (error)
    return refusalAt(error.pos[0], gistOf(error), 'Indent with spaces, and put text with special signs in quotes');
  let data: unknown;
  try {
    data = document.toJS();
    if (exceedsBytes(JSON.stringify(data), MOST_JSON_BYTES))
      throw new Error(`it expands to over ${MOST_JSON_BYTES} bytes`);
    if (isTooDeep(data)) throw new Error(TOO_DEEP);
  } catch (fault) {
    return refusalAt(0, gistOf(fault), 'Check its anchors and aliases');
  }
  return checkDefinition(data, refusalFor);
}
