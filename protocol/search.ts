import { type Draft, tagValue } from './event.ts';
import { isMessageKind, Kind } from './kinds.ts';
import { Needles } from './needles.ts';
import { placedWords, wordsOf } from './words.ts';

/** Words in a row. With `prefix`, the last may go on. */
export interface Term {
  words: string[];
  prefix: boolean;
}

/** A match has every term, and is by one of `from` and in one of `within`, where those are given. */
export interface Search {
  terms: Term[];
  from?: string[];
  within?: string[];
}

/** What the names after `from:` and `in:` stand for: keys, and channels' ids. */
export type Qualifiers = Record<'from' | 'in', Map<string, string[]>>;

const PART = /(?:(from|in):)?(?:["“”]([^"“”]+)["“”]|([^\s"“”]+))/gi;
// NIP-50 asks a relay to ignore the extensions that it does not support.
const EXTENSION = /^(?:include:spam|(?:language|sentiment|nsfw|domain):\S+)$/;
const SNIPPET_LENGTH = 200;
const SNIPPET_LEAD = 60;

function partsOf(query: string): { written: string; qualifier?: keyof Qualifiers; value: string }[] {
  // A byte order mark is a space to `\s`, but joins a word in a text.
  return Array.from(query.replaceAll('\ufeff', '').matchAll(PART), ([written, qualifier, quoted, bare]) => ({
    written,
    qualifier: qualifier?.toLowerCase() as keyof Qualifiers | undefined,
    value: quoted ?? bare ?? '',
  }));
}

export function namesAfter(qualifier: keyof Qualifiers, query: string): string[] {
  return partsOf(query).flatMap((part) => (part.qualifier === qualifier ? part.value : []));
}

/** Any text is a search. A `from:` or `in:` that names nothing known is words like any other. */
export function parseSearch(query: string, known?: Qualifiers): Search {
  const search: Search = { terms: [] };
  for (const { written, qualifier, value } of partsOf(query)) {
    const meant = qualifier && known?.[qualifier].get(value);
    const field = qualifier === 'from' ? 'from' : 'within';
    const words = EXTENSION.test(written) ? [] : wordsOf(written);
    if (meant) search[field] = [...(search[field] ?? []), ...meant];
    else if (words.length > 0) search.terms.push({ words, prefix: written.endsWith('*') });
  }
  return search;
}

export function asksNothing({ terms, from, within }: Search): boolean {
  return terms.length === 0 && !from && !within;
}

/** What a search looks through: a message's text, a channel's description of itself, or a profile's names. */
export function searchableText(event: Draft): string | undefined {
  if (isMessageKind(event.kind)) return event.content;
  if (event.kind === Kind.profile) {
    const { name, display_name, about, nip05 } = JSON.parse(event.content);
    return [name, display_name, about, nip05].join(' ');
  }
  if (event.kind !== Kind.groupMetadata || tagValue(event, 't') === 'dm') return undefined;
  return ['name', 'about', 'topic', 'purpose'].map((name) => tagValue(event, name)).join(' ');
}

/** Words as one string in which each has a space of its own on both sides, so that a term is found by `indexOf`. */
export const spaced = (words: string[]): string => ` ${words.join('  ')} `;

export const needleOf = ({ words, prefix }: Term): string => (prefix ? spaced(words).trimEnd() : spaced(words));

function occurrences(text: string, needle: string): number {
  let count = 0;
  for (let at = text.indexOf(needle); at >= 0; at = text.indexOf(needle, at + 1)) count++;
  return count;
}

// A pass for each term takes up to the text's length times the query's, but is the faster way while that is small.
const MOST_COMPARISONS = 1_000_000;

function countsOf(terms: Term[], text: string): number[] {
  const needles = terms.map(needleOf);
  const isSmall = needles.reduce((sum, { length }) => sum + length, 0) * text.length <= MOST_COMPARISONS;
  return isSmall ? needles.map((needle) => occurrences(text, needle)) : new Needles(needles).countIn(text);
}

export function hasTerms(terms: Term[], text: string): boolean {
  return !countsOf(terms, spaced(wordsOf(text))).includes(0);
}

const TYPICAL_LENGTH = 120;

/**
 * BM25's term frequency with its usual constants, on `spaced` text, and a bonus for the terms in a row.
 * Rarity is left out: every match has every term, and counting a word's uses takes longer as the workspace grows.
 */
export function relevance(terms: Term[], text: string): number {
  const damping = 1.2 * (0.25 + (0.75 * text.length) / TYPICAL_LENGTH);
  const inARow = terms.length > 1 ? [{ words: terms.flatMap(({ words }) => words), prefix: false }] : [];
  const counts = countsOf([...terms, ...inARow], text);
  return counts.reduce((score, count) => score + (2.2 * count) / (count + damping), 0);
}

function placeOfMatch(terms: Term[], text: string): number {
  const needles = new Needles(terms.map(needleOf));
  const places: number[] = [];
  let state = needles.start;
  for (const { word, index } of placedWords(text)) {
    places.push(index);
    for (const character of ` ${word} `) {
      state = needles.after(state, character);
      if (state.found !== undefined) return places.at(-(terms[state.found] as Term).words.length) ?? 0;
    }
  }
  return 0;
}

/** The part of a text around its first match, as plain text. */
export function snippetOf(terms: Term[], text: string): string {
  if (text.length <= SNIPPET_LENGTH) return text;
  const start = Math.max(0, Math.min(placeOfMatch(terms, text) - SNIPPET_LEAD, text.length - SNIPPET_LENGTH));
  const end = start + SNIPPET_LENGTH;
  // The cuts may have halved a surrogate pair.
  const part = text.slice(start, end).replace(/\p{Cs}/gu, '');
  return `${start > 0 ? '…' : ''}${part}${end < text.length ? '…' : ''}`;
}
