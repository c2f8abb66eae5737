import { isMessageKind } from '../../protocol/kinds.ts';
import { relevance, spaced, type Term } from '../../protocol/search.ts';
import { wordsOf } from '../../protocol/words.ts';
import type { Conditions } from '../shared/conditions.ts';
import { SPAN } from './layout.ts';

// A document also holds its log and its author as words, so that the full-text index itself narrows a search to them.
// No text yields a word with these signs in it.
const logWord = (log: number): string => `§${log}`;
const authorWord = (actor: string): string => `¶${actor.slice(0, 16)}`;
const NOT_A_MESSAGE = '¤';

const INDEXING = 'INSERT INTO search (rowid, words) SELECT arrival, words FROM documents WHERE arrival';

interface Source {
  pos: number;
  actor: string;
  kind: number;
  text: string;
}

/** FTS5 writes a segment for each statement, so new documents go into it together, at `flush`. */
export class Documents {
  readonly #sql: SqlStorage;
  #firstNew: number | undefined;

  constructor(sql: SqlStorage) {
    this.#sql = sql;
  }

  /** Gives the document's number. */
  add(source: Source): number {
    const arrival = this.#store(source, null);
    this.#firstNew ??= arrival;
    return arrival;
  }

  /** An edited message keeps the number that it had. */
  restore(source: Source, number: number | null): void {
    this.flush();
    this.#sql.exec(`${INDEXING} = ?`, this.#store(source, number));
  }

  remove(number: number): void {
    this.flush();
    const { words } = this.#sql
      .exec<{ words: string }>('DELETE FROM documents WHERE arrival = ? RETURNING words', number)
      .one();
    this.#sql.exec("INSERT INTO search (search, rowid, words) VALUES ('delete', ?, ?)", number, words);
  }

  flush(): void {
    if (this.#firstNew !== undefined) this.#sql.exec(`${INDEXING} >= ?`, this.#firstNew);
    this.#firstNew = undefined;
  }

  #store({ pos, actor, kind, text }: Source, number: number | null): number {
    const marks = [logWord(Math.floor(pos / SPAN)), authorWord(actor), ...(isMessageKind(kind) ? [] : [NOT_A_MESSAGE])];
    const words = spaced([...wordsOf(text), ...marks]);
    return this.#sql
      .exec<{ arrival: number }>('INSERT INTO documents VALUES (?, ?, ?) RETURNING arrival', number, pos, words)
      .one().arrival;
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

export interface Match {
  arrival: number;
  pos: number;
  score: number;
}

/** Words hold only letters, digits and pictographs, so quoting them leaves nothing that FTS5 could take for syntax. */
function expressionOf({ terms, authors, logs, withoutMessages }: Lookup): string {
  const anyOf = (words: string[]): string => `(${words.map((word) => `"${word}"`).join(' OR ')})`;
  const parts = terms.map(({ words, prefix }) => `"${words.join(' ')}"${prefix ? '*' : ''}`);
  if (authors) parts.push(anyOf(authors.map(authorWord)));
  if (logs) parts.push(anyOf(logs.map(logWord)));
  if (withoutMessages) parts.push(anyOf([NOT_A_MESSAGE]));
  return parts.join(' AND ');
}

/** The latest matches, latest first. */
export function latestMatches(sql: SqlStorage, lookup: Lookup): Match[] {
  const { terms, logs, conditions, upTo = Number.MAX_SAFE_INTEGER, count } = lookup;
  if (logs?.length === 0) return [];
  const rows = sql.exec(
    `SELECT arrival, source, documents.words FROM search
      CROSS JOIN documents ON arrival = search.rowid CROSS JOIN events ON pos = source
      WHERE search MATCH ? AND search.rowid <= CAST(? AS INTEGER) AND ${conditions} ORDER BY search.rowid DESC LIMIT ?`,
    expressionOf(lookup),
    upTo,
    ...conditions.values,
    count,
  );
  return Array.from(rows.raw<[number, number, string]>(), ([arrival, pos, words]) => ({
    arrival,
    pos,
    score: relevance(terms, words),
  }));
}

/** The sort is stable, so of equal matches the later stays first. */
export const bestFirst = (matches: Match[]): Match[] => matches.toSorted((one, other) => other.score - one.score);
