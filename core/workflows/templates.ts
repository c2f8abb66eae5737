import { Context, Liquid, Output, Tag, type Template, TypeGuards } from 'liquidjs';
import { LIMITS } from '../../protocol/limits.ts';
import { blamingValues, type Scope, ValueError } from './scope.ts';

const LONGEST_TEXT = 2 * LIMITS.requestBytes;

const liquid = new Liquid({
  strictFilters: true,
  ownPropertyOnly: true,
  memoryLimit: LONGEST_TEXT,
  timezoneOffset: 0,
});
liquid.registerFilter('truncate_pubkey', (key: unknown) =>
  String(key ?? '').replace(/^(.{6}).{5,}(.{6})$/s, '$1...$2'),
);

// The first kind can take any time, and the second would escape a value twice.
const WITHHELD_FILTER = /_exp$|^(url_encode|uri_escape|cgi_escape|json|jsonify|inspect)$/;

/** Sprout's guide writes a filter's argument in brackets. */
const inLiquidForm = (text: string): string =>
  text.replace(/(\|\s*truncate)\(\s*(\d+)\s*\)(?=\s*(\||\}\}))/g, '$1: $2');

/** Throws if the text is no template. Tags are refused, since the text around a value must be known to escape it. */
function parse(text: string): Template[] {
  const pieces = liquid.parse(inLiquidForm(text));
  if (pieces.some((piece) => piece instanceof Tag)) throw new Error('{% tags %} are not available');
  const filters = pieces.flatMap((piece) => (piece instanceof Output ? piece.value.filters : []));
  const withheld = filters.find(({ name }) => WITHHELD_FILTER.test(name));
  if (withheld)
    throw new Error(`the filter ${withheld.name} is not available, and a value is escaped for its place anyway`);
  return pieces;
}

/** Liquid's own analysis counts the lines before each name, and takes cubic time over names within names. */
function pathsOf(token: unknown): string[][] {
  if (Array.isArray(token)) return token.flatMap(pathsOf);
  if (TypeGuards.isRangeToken(token)) return pathsOf([token.lhs, token.rhs]);
  if (!TypeGuards.isPropertyAccessToken(token)) return [];
  if (!token.literalPath) throw new Error('a name must be written out, not computed');
  return [token.literalPath.map(String)];
}

export const pathsIn = (text: string): string[][] =>
  parse(text)
    .filter((piece) => piece instanceof Output)
    .flatMap(({ value }) => pathsOf([value.initial.postfix, value.filters.map(({ args }) => args)]));

/** Makes a value safe in its place. `before` is the author's own text up to there. */
export type Escape = (value: string, before: string) => string;

export function render(text: string, scope: Scope, escaped: Escape = (value) => value): string {
  let [before, length] = ['', 0];
  // One for all the pieces, so that they share the limit on memory.
  const context = new Context(scope, liquid.options, { sync: true }, { liquid });
  const pieces = parse(text).map((piece) => {
    const rendered: string = blamingValues(() => liquid.renderSync([piece], context));
    length += rendered.length;
    if (length > LONGEST_TEXT) throw new ValueError(`its text comes to over ${LONGEST_TEXT} characters`);
    if (piece instanceof Output) return escaped(rendered.toWellFormed(), before);
    before += rendered;
    return rendered;
  });
  return pieces.join('');
}

/** The author's own text, with a mark in the place of each value. */
export const literalOf = (text: string, mark: string): string => render(text, { trigger: {}, steps: {} }, () => mark);

/** The template that gives exactly this text. */
export const asLiteral = (text: string): string => text.replace(/\{(?=[{%])/g, '{{"{"}}');
