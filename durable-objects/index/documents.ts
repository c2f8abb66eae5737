import type { Part } from '../../platform/index/parts.ts';
import type { Match } from '../../platform/index/ranking.ts';
import { isMessageKind } from '../../protocol/kinds.ts';
import { needleOf, relevance, spaced, type Term } from '../../protocol/search.ts';
import { wordsOf } from '../../protocol/words.ts';
import type { Conditions } from '../shared/conditions.ts';
import { SPAN } from './layout.ts';

// A document also holds its log and its author as words, so that the full-text index itself narrows a search to them.
// No text yields a word with these signs in it.
const logWord = (log: number): string => `§${log}`;
const authorWord = (actor: string): string => `¶${actor.slice(0, 16)}`;
const NOT_A_MESSAGE = '¤';

// A document's number begins with its event's date. So the full-text index gives the newest matches first,
// and `by_time` finds a match's event, which saves a row for every message.
const PER_SECOND = 2 ** 20;
const eventOf = (number: string): string =>
  `events INDEXED BY by_time ON created_at = ${number} / ${PER_SECOND} AND document = ${number}`;

// Folding can spell one character as eighteen, and a row has to fit in 2 MB. Plain text never comes near this.
const LONGEST_WORDS = 400_000;

/** What the full-text index is given for an event's text. */
export function documentWords(
  { pos, actor, kind }: { pos: number; actor: string; kind: number },
  text: string,
): string {
  const marks = [logWord(Math.floor(pos / SPAN)), authorWord(actor), ...(isMessageKind(kind) ? [] : [NOT_A_MESSAGE])];
  return spaced(marks.concat(wordsOf(text))).slice(0, LONGEST_WORDS);
}

/** The full-text index, for the length of one transaction. It writes a segment for each statement, so additions wait for `flush`. */
export class Documents {
  readonly #sql: SqlStorage;
  readonly #part: Part;
  readonly #latestByDate = new Map<number, number>();
  #added: number[] = [];

  constructor(sql: SqlStorage, part: Part) {
    this.#sql = sql;
    this.#part = part;
  }

  /** No other part of the index gives the same number. */
  newNumber(createdAt: number): number {
    const { number, count } = this.#part;
    const statement = 'SELECT max(document) AS latest FROM events WHERE created_at = ?';
    const latest =
      this.#latestByDate.get(createdAt) ?? this.#sql.exec<{ latest: number | null }>(statement, createdAt).one().latest;
    const next = latest === null ? createdAt * PER_SECOND + number : latest + count;
    this.#latestByDate.set(createdAt, next);
    return next;
  }

  /** Its row of `events` must have its words by now. */
  add(number: number): void {
    this.#added.push(number);
  }

  remove(number: number, words: string): void {
    // One that is still waiting has lost its row, or its words, already.
    if (this.#added.includes(number)) this.#added = this.#added.filter((added) => added !== number);
    else this.#sql.exec("INSERT INTO search (search, rowid, words) VALUES ('delete', ?, ?)", number, words);
  }

  flush(): void {
    if (this.#added.length === 0) return;
    this.#sql.exec(
      `INSERT INTO search (rowid, words) SELECT document, words FROM json_each(?) added CROSS JOIN ${eventOf('added.value')}`,
      JSON.stringify(this.#added.splice(0).sort((one, other) => one - other)),
    );
  }
}

export interface Lookup {
  terms: Term[];
  authors?: string[];
  logs?: number[];
  withoutMessages?: boolean;
  /** On the documents' rows of `events`. */
  conditions: Conditions;
  /** Only documents with this number or a lower one. */
  upTo?: number;
  count: number;
}

// FTS5 takes a phrase's length times the text's, so it finds the start of a long term, and the rest is checked after.
const LONGEST_PHRASE = 8;

/** Words hold only letters, digits and pictographs, so quoting them leaves nothing that FTS5 could take for syntax. */
function expressionOf({ terms, authors, logs, withoutMessages }: Lookup): string {
  const anyOf = (words: string[]): string => `(${words.map((word) => `"${word}"`).join(' OR ')})`;
  const phraseOf = ({ words, prefix }: Term): string =>
    `"${words.slice(0, LONGEST_PHRASE).join(' ')}"${prefix && words.length <= LONGEST_PHRASE ? '*' : ''}`;
  const parts = [...new Set(terms.map(phraseOf))];
  if (authors) parts.push(anyOf(authors.map(authorWord)));
  if (logs) parts.push(anyOf(logs.map(logWord)));
  if (withoutMessages) parts.push(anyOf([NOT_A_MESSAGE]));
  return parts.join(' AND ');
}

/** The latest matches, latest first. */
export function latestMatches(sql: SqlStorage, lookup: Lookup): Match[] {
  const { terms, logs, conditions, upTo = Number.MAX_SAFE_INTEGER, count } = lookup;
  if (logs?.length === 0) return [];
  const long = terms.filter(({ words }) => words.length > LONGEST_PHRASE).map(needleOf);
  if (long.length > 0)
    conditions.add(
      'NOT EXISTS (SELECT 1 FROM json_each(?) WHERE instr(events.words, value) = 0)',
      JSON.stringify(long),
    );
  const rows = sql.exec(
    `SELECT document, pos, events.words FROM search CROSS JOIN ${eventOf('search.rowid')}
      WHERE search MATCH ? AND search.rowid <= CAST(? AS INTEGER) AND ${conditions} ORDER BY search.rowid DESC LIMIT ?`,
    expressionOf(lookup),
    upTo,
    ...conditions.values,
    count,
  );
  return Array.from(rows.raw<[number, number, string]>(), ([document, pos, words]) => ({
    document,
    pos,
    score: relevance(terms, words),
  }));
}
