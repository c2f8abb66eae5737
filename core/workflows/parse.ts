import { type Document, isMap, isNode, isPair, isScalar, LineCounter, parseDocument, visit } from 'yaml';
import type { z } from 'zod';
import { exceedsBytes, LIMITS } from '../../protocol/limits.ts';
import { type Outcome, quoted, type Refusal, refuse } from '../../protocol/refusal.ts';
import { mistakesIn, suggestion } from './checks.ts';
import { type Definition, definitionSchema, type Mistake, STEPS, TRIGGERS } from './definition.ts';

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
  if (given === undefined || given === null) return { path, message: `${field} is missing`, hint };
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

/** YAML reads `text: {{trigger.text}}` as a mapping with a mapping for a key. */
function unquotedTemplateIn(document: Document): number | undefined {
  let offset: number | undefined;
  visit(document, (key, node, ancestors) => {
    if (key === 'key' && isMap(node) && isPair(ancestors.at(-1))) offset ??= node.range?.[0];
  });
  return offset;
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
  const unquoted = unquotedTemplateIn(document);
  if (unquoted !== undefined)
    return refusalAt(unquoted, 'YAML reads a value that begins with {{ as a mapping', 'Put it in quotes');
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
  const { data: definition, error: misshapen } = definitionSchema.safeParse(data);
  // A misspelt key also leaves the right one missing, and is the better thing to report.
  const issues = misshapen?.issues.toSorted(
    (one, other) => Number(other.code === 'unrecognized_keys') - Number(one.code === 'unrecognized_keys'),
  );
  const [mistake] = definition ? mistakesIn(definition) : (issues ?? []).map((issue) => mistakeOf(issue, data));
  return mistake ? refusalFor(mistake) : { definition: definition as Definition, refusalFor };
}
