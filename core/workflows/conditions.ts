import { Environment } from '@marcbachmann/cel-js';
import { blamingValues, type Scope, ValueError } from './scope.ts';

const environment = new Environment({ unlistedVariablesAreDyn: true, limits: { maxAstNodes: 500, maxDepth: 50 } })
  .registerFunction('str_contains(string, string): bool', (text: string, part: string) => text.includes(part))
  .registerFunction('str_starts_with(string, string): bool', (text: string, part: string) => text.startsWith(part))
  .registerFunction('str_ends_with(string, string): bool', (text: string, part: string) => text.endsWith(part))
  .registerFunction('str_len(string): int', (text: string) => BigInt([...text].length));

// A filter runs while its channel stores a message, so only functions that take linear time are offered.
const FUNCTIONS =
  /^(str_\w+|int|double|string|size|has|contains|startsWith|endsWith|lowerAscii|upperAscii|trim|split|substring|indexOf)$/;

export class NotACondition extends ValueError {}

interface Node {
  op: string;
  args: unknown;
}

/** Gives the variables that are used, each with the fields that follow it. */
function pathsIn(node: unknown): string[][] {
  if (Array.isArray(node)) return node.flatMap(pathsIn);
  const { op, args } = (node instanceof Object ? node : {}) as Partial<Node>;
  if (op === 'id') return [[args as string]];
  const [first, second] = Array.isArray(args) ? args : [];
  if ((op === 'call' || op === 'rcall') && !FUNCTIONS.test(first)) throw new Error(`${first}() is not available`);
  const inner = op === undefined || op === 'value' ? [] : pathsIn(args);
  return op === '.' && inner.length === 1 && ['.', 'id'].includes(first.op)
    ? [[...(inner[0] as string[]), second]]
    : inner;
}

/** Most filters look for a word, and looking for it directly is many times faster than evaluating them. */
function needleOf({ op, args }: Node): string {
  if (op === '&&') return (args as Node[]).map(needleOf).find(Boolean) ?? '';
  if (op !== 'call') return '';
  const [name, [text, part]] = args as [string, Node[]];
  const isSearch =
    /^str_(contains|starts_with|ends_with)$/.test(name) && text?.op === 'id' && text.args === 'trigger_text';
  return isSearch && part?.op === 'value' ? String(part.args) : '';
}

export type Variables = Record<string, unknown>;

export interface Condition {
  paths: string[][];
  /** It cannot hold unless the trigger's text has this in it. */
  needle: string;
  /** Throws if a variable is missing, or the result is not true or false. */
  holds(variables: Variables): boolean;
}

/** Throws if the text is no CEL expression. */
export function parseCondition(text: string): Condition {
  const evaluate = environment.parse(text);
  const paths = pathsIn(evaluate.ast);
  const { error } = evaluate.check();
  if (error) throw error;
  return {
    paths,
    needle: needleOf(evaluate.ast),
    holds(variables) {
      const result = blamingValues(() => evaluate(variables));
      if (typeof result !== 'boolean') throw new NotACondition('its condition gives neither true nor false');
      return result;
    },
  };
}

/** A filter that cannot be evaluated, such as int() of a text that is no number, does not match. */
export function passes(condition: Condition, variables: Variables): boolean {
  try {
    return condition.holds(variables);
  } catch {
    return false;
  }
}

/** Each value is there both as `trigger.text` and as `trigger_text`. */
export function variablesOf({ trigger, steps }: Scope): Variables {
  const variables: Variables = { trigger, steps };
  for (const [name, value] of Object.entries(trigger)) variables[`trigger_${name}`] = value;
  for (const [id, { output }] of Object.entries(steps))
    for (const [name, value] of Object.entries(output)) variables[`steps_${id}_output_${name}`] = value;
  return variables;
}
