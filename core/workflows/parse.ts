import { type Document, isMap, isNode, isPair, isScalar, LineCounter, parseDocument, visit } from 'yaml';
import type { z } from 'zod';
import { exceedsBytes, LIMITS } from '../../protocol/limits.ts';
import { type Outcome, quoted, type Refusal, refuse } from '../../protocol/refusal.ts';
import { mistakesIn, suggestion } from './checks.ts';
import { type Definition, definitionSchema, type Mistake, STEPS, TRIGGERS } from './definition.ts';

const NOT_TEXTS = new Set<unknown>(['enabled', 'in_thread', 'timeout_secs']);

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
  const [field, given] = [String(path.at(-1) ?? 'the workflow'), valueAt(data, path)];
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
  const hint = choices ? suggestion(String(given ?? ''), choices) : 'See docs/workflows.md';
  if (given === null)
    return {
      path,
      message: `${field} has no value`,
      hint: 'Leave it out, or put a value that begins with # in quotes',
    };
  if (given === undefined) return { path, message: `${field} is missing`, hint };
  return { path, message: choices ? `unknown ${field} ${quoted(String(given))}` : `${field}: ${issue.message}`, hint };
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

/** The first place where YAML reads something else than its writer means, and what it reads. */
function misreadingIn(document: Document): { offset: number; message: string } | undefined {
  let found: { offset: number; message: string } | undefined;
  visit(document, (key, node, ancestors) => {
    const offset = (isNode(node) && node.range?.[0]) || 0;
    if (key === 'key' && isMap(node) && isPair(ancestors.at(-1)))
      found ??= { offset, message: 'YAML reads a value that begins with {{ as a mapping' };
    if (isNode(node) && node.tag?.startsWith('!'))
      found ??= { offset, message: 'YAML drops a ! at the start of a value' };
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
    prettyErrors: false,
    logLevel: 'error',
  });
  const refusalAt = (offset: number, message: string, hint: string): Refusal =>
    refuse('invalid_input', `line ${Math.max(1, lineCounter.linePos(offset).line)} of the workflow: ${message}`, hint);
  const refusalFor = ({ path, message, hint }: Mistake): Refusal => refusalAt(offsetOf(document, path), message, hint);
  const misreading = misreadingIn(document);
  if (misreading) return refusalAt(misreading.offset, misreading.message, 'Put it in quotes');
  keepTextsAsWritten(document);
  const [error] = document.errors;
  if (error)
    return refusalAt(error.pos[0], error.message, 'Indent with spaces, and put text with special signs in quotes');
  let data: unknown;
  try {
    data = document.toJS();
    JSON.stringify(data);
  } catch (fault) {
    return refusalAt(0, (fault as Error).message.split('\n')[0] ?? '', 'Check its anchors and aliases');
  }
  return checkDefinition(data, refusalFor);
}
