import type { Conditions } from '../shared/conditions.ts';
import { eventsTable } from '../shared/event-table.ts';
import { forAudience } from '../shared/filter-query.ts';

// An event's `pos` is its log's number times SPAN plus its sequence number. That keeps each log's events together
// and in order, so a log's head needs no row of its own.
export const SPAN = 2 ** 32;

/** SQL that is true for the events of the log whose number is `logNumber`. */
export function withinLog(logNumber: string): string {
  return `pos > ${logNumber} * ${SPAN} AND pos < (${logNumber} + 1) * ${SPAN}`;
}

export const READER_MAY_READ_LOG =
  '(open OR EXISTS (SELECT 1 FROM members m WHERE m.pubkey = ? AND m.log = logs.number))';

/** Keeps a query of `events` to the logs that the reader may read. */
export function readableBy(reader: string, conditions: Conditions = forAudience(reader)): Conditions {
  return conditions.add(`EXISTS (SELECT 1 FROM logs WHERE number = events.log AND ${READER_MAY_READ_LOG})`, reader);
}

// `members.since` is the entry by which the member came. `notices` holds the messages that are meant for someone.
// Without the index of prefixes in `search`, a short one would read every use of every word that it begins.
export const MIGRATIONS = [
  `CREATE TABLE logs (
    number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, title TEXT NOT NULL DEFAULT '',
    open INTEGER NOT NULL DEFAULT 0, access_seq INTEGER NOT NULL DEFAULT 0);
  CREATE INDEX open_logs ON logs (number) WHERE open;
  CREATE TABLE members (pubkey TEXT, log INTEGER, since INTEGER NOT NULL, PRIMARY KEY (pubkey, log)) WITHOUT ROWID;
  CREATE INDEX members_by_log ON members (log);
  ${eventsTable('log INTEGER NOT NULL, by_agent INTEGER NOT NULL, document INTEGER, words TEXT')}
  CREATE INDEX by_time ON events (created_at, document);
  CREATE INDEX by_id ON events (id);
  CREATE INDEX by_log ON events (log, created_at);
  CREATE INDEX by_author ON events (pubkey, created_at);
  CREATE INDEX by_agents ON events (created_at) WHERE by_agent;
  CREATE INDEX by_log_and_agents ON events (log, created_at) WHERE by_agent;
  CREATE TABLE notices (
    recipient TEXT, message INTEGER, dated INTEGER NOT NULL, needs_action INTEGER NOT NULL,
    PRIMARY KEY (recipient, message)) WITHOUT ROWID;
  CREATE INDEX notices_by_time ON notices (recipient, needs_action, dated, message);
  CREATE TABLE pushes (
    message INTEGER, device TEXT, recipient TEXT NOT NULL, attempts INTEGER NOT NULL, due_at INTEGER NOT NULL,
    PRIMARY KEY (message, device)) WITHOUT ROWID;
  CREATE TABLE attachments (sha256 TEXT, message INTEGER, file_name TEXT, PRIMARY KEY (sha256, message)) WITHOUT ROWID;
  CREATE VIRTUAL TABLE search USING fts5(words, content = '', columnsize = 0, tokenize = ascii, prefix = '1 2 3');`,
];
