import type { Shelf } from '../../../agent/session.ts';
import { LIMITS } from '../../../protocol/limits.ts';

// A value may have 2 MB, and a character can take two bytes.
const PIECE_LENGTH = 900_000;
const DAY_MS = 86_400_000;
const USED = 'used:';
const SWEPT_KEY = 'swept';

export function shelfAt(kv: SyncKvStorage, prefix: string): Shelf {
  const piecesOf = (key: string): [string, string][] => [...kv.list<string>({ prefix: `${prefix}${key}#` })];
  return {
    get(key) {
      const json = piecesOf(key)
        .map(([, piece]) => piece)
        .join('');
      return json ? JSON.parse(json) : undefined;
    },
    put(key, value) {
      const json = JSON.stringify(value);
      const count = Math.ceil(json.length / PIECE_LENGTH);
      for (const [name] of piecesOf(key).slice(count)) kv.delete(name);
      for (let n = 0; n < count; n++)
        kv.put(`${prefix}${key}#${String(n).padStart(3, '0')}`, json.slice(n * PIECE_LENGTH, (n + 1) * PIECE_LENGTH));
    },
    delete(key) {
      for (const [name] of piecesOf(key)) kv.delete(name);
    },
  };
}

const sessionPrefix = (name: string): string => `session:${name}/`;

export function sessionShelf(kv: SyncKvStorage, name: string): Shelf {
  const today = Math.floor(Date.now() / DAY_MS);
  if (kv.get(USED + name) !== today) kv.put(USED + name, today);
  return shelfAt(kv, sessionPrefix(name));
}

/** At most once a day. A conversation that goes on after this begins a new session from its thread. */
export function eraseUnusedSessions(kv: SyncKvStorage): void {
  const today = Math.floor(Date.now() / DAY_MS);
  if (kv.get(SWEPT_KEY) === today) return;
  for (const [key, day] of [...kv.list<number>({ prefix: USED })]) {
    if (today - day <= LIMITS.hostedSessionDays) continue;
    for (const name of Array.from(kv.list({ prefix: sessionPrefix(key.slice(USED.length)) }), ([each]) => each))
      kv.delete(name);
    kv.delete(key);
  }
  kv.put(SWEPT_KEY, today);
}
