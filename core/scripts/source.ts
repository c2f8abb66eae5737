import { type AnyNode, Parser, type Program } from 'acorn';
import { full } from 'acorn-walk';
import { gistOf } from '../../protocol/gist.ts';
import { exceedsBytes, LIMITS } from '../../protocol/limits.ts';
import { isTooDeep, TOO_DEEP } from '../../protocol/nesting.ts';
import { isRefusal, type Outcome, parseJson, type Refusal, refuse } from '../../protocol/refusal.ts';

// A script is replayed, so it must do the same each time. The sandbox has none of these things: this only says so early.

const FORM = 'Write it as: export default async function (input, ctx) { … }';
const USE_NOW = 'Use await ctx.now()';
const USE_SLEEP = 'Use await ctx.sleep(ms)';
const USE_WEBHOOK = "Use ctx.call('call_webhook', { url })";
const USE_INPUT = 'Pass such values in its input';
const WRITE_IT_OUT = 'Put all the code in the script';

const WITHHELD = new Map([
  ['setTimeout', USE_SLEEP],
  ['setInterval', USE_SLEEP],
  ['setImmediate', USE_SLEEP],
  ['performance', USE_NOW],
  ['fetch', USE_WEBHOOK],
  ['XMLHttpRequest', USE_WEBHOOK],
  ['WebSocket', USE_WEBHOOK],
  ['crypto', USE_INPUT],
  ['process', USE_INPUT],
  ['eval', WRITE_IT_OUT],
  ['Function', WRITE_IT_OUT],
  ['require', WRITE_IT_OUT],
  ['Date.now', USE_NOW],
  ['Date()', USE_NOW],
  ['Math.random', USE_INPUT],
  ['import', WRITE_IT_OUT],
]);

const nameOf = (node: AnyNode): string => (node.type === 'Identifier' ? node.name : '');

/** In the words of `WITHHELD`. */
function useOf(node: AnyNode): string {
  switch (node.type) {
    case 'MemberExpression':
      return node.computed ? '' : `${nameOf(node.object)}.${nameOf(node.property)}`;
    case 'CallExpression':
      return `${nameOf(node.callee)}()`;
    case 'NewExpression':
      return node.arguments.length === 0 ? `${nameOf(node.callee)}()` : '';
    case 'ImportDeclaration':
    case 'ImportExpression':
    case 'ExportAllDeclaration':
      return 'import';
    case 'ExportNamedDeclaration':
      return node.source ? 'import' : '';
    default:
      return nameOf(node);
  }
}

const refusalAt = (line: number | undefined, message: string, hint: string): Refusal =>
  refuse('invalid_input', `line ${line ?? 1} of the script: ${message}`, hint);

function withheldIn(program: Program): Refusal | undefined {
  const [declared, uses] = [new Set<string>(), [] as AnyNode[]];
  full(program, (node, _state, type) => {
    if (type === 'VariablePattern') declared.add(nameOf(node));
    else if (WITHHELD.has(useOf(node))) uses.push(node);
  });
  const use = uses.find((node) => !declared.has(nameOf(node)));
  return use && refusalAt(use.loc?.start.line, `${useOf(use)} is not available`, WITHHELD.get(useOf(use)) as string);
}

const MOST_NAMES = 2000;

/** Acorn's own methods, which its plugins override. */
interface ScopingParser extends Parser {
  currentVarScope(): object;
  declareName(name: string, binding: number, position: number): void;
  raise(position: number, message: string): never;
}

const ScopingParser = Parser as unknown as Pick<typeof Parser, 'parse'> & (new () => ScopingParser);

/** Acorn compares each name with all that were declared before it. */
class BoundedParser extends ScopingParser {
  readonly #declared = new Map<object, number>();

  override declareName(name: string, binding: number, position: number): void {
    const scope = this.currentVarScope();
    const count = (this.#declared.get(scope) ?? 0) + 1;
    if (count > MOST_NAMES) this.raise(position, `one function declares at most ${MOST_NAMES} names`);
    this.#declared.set(scope, count);
    super.declareName(name, binding, position);
  }
}

function programIn(source: string): Outcome<Program> {
  try {
    const program = BoundedParser.parse(source, { ecmaVersion: 2025, sourceType: 'module', locations: true });
    return withheldIn(program) ?? program;
  } catch (error) {
    const { loc } = error as SyntaxError & { loc?: { line: number } };
    return refusalAt(loc?.line, gistOf(error).replace(/ \(\d+:\d+\)$/, ''), FORM);
  }
}

const exportsDefault = (node: AnyNode): boolean =>
  node.type === 'ExportDefaultDeclaration' ||
  (node.type === 'ExportNamedDeclaration' && node.specifiers.some(({ exported }) => nameOf(exported) === 'default'));

export function checkSource(source: string): Refusal | undefined {
  if (exceedsBytes(source, LIMITS.scriptBytes))
    return refuse('too_large', `the script is too large: the limit is ${LIMITS.scriptBytes} bytes`, 'Split it');
  const program = programIn(source);
  if (isRefusal(program)) return program;
  return program.body.some(exportsDefault)
    ? undefined
    : refuse('invalid_input', 'the script has no default export', FORM);
}

export function checkValueSize(json: string, what: string): Refusal | undefined {
  if (exceedsBytes(json, LIMITS.scriptValueBytes))
    return refuse(
      'too_large',
      `${what} is too large: the limit is ${LIMITS.scriptValueBytes} bytes`,
      'Put it in a file',
    );
  const parsed = parseJson(json, what);
  return !isRefusal(parsed) && isTooDeep(parsed.value)
    ? refuse('too_large', `${what} cannot be passed on: ${TOO_DEEP}`, 'Flatten it')
    : undefined;
}
