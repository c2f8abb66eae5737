// An event's `pos` is its log's number times SPAN plus its sequence number. That keeps each log's events together
// and in order, so a log's head needs no row of its own.
export const SPAN = 2 ** 32;

/** SQL that is true for the events of the log whose number is `logNumber`. */
export function withinLog(logNumber: string): string {
  return `pos > ${logNumber} * ${SPAN} AND pos < (${logNumber} + 1) * ${SPAN}`;
}

export const MIGRATIONS = [
  `CREATE TABLE logs (
    number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE,
    open INTEGER NOT NULL DEFAULT 0, access_seq INTEGER NOT NULL DEFAULT 0);
  CREATE TABLE members (pubkey TEXT, log INTEGER, PRIMARY KEY (pubkey, log)) WITHOUT ROWID;
  CREATE TABLE events (
    pos INTEGER PRIMARY KEY, log INTEGER NOT NULL, id TEXT NOT NULL, pubkey TEXT NOT NULL, kind INTEGER NOT NULL,
    created_at INTEGER NOT NULL, address TEXT, audience TEXT, json TEXT NOT NULL);
  CREATE INDEX by_id ON events (id);
  CREATE INDEX by_time ON events (created_at DESC, id);
  CREATE INDEX by_log ON events (log, created_at DESC, id);
  CREATE INDEX by_author ON events (pubkey, created_at DESC, id);
  CREATE INDEX by_kind ON events (kind, created_at DESC, id) WHERE kind != 9;
  CREATE INDEX by_address ON events (address) WHERE address IS NOT NULL;
  CREATE TABLE tags (
    name TEXT, value TEXT, created_at INTEGER, pos INTEGER, PRIMARY KEY (name, value, created_at, pos)) WITHOUT ROWID;`,
];
