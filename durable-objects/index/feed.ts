import type { AccessUpdate, IndexFeed } from '../../platform/object-apis.ts';
import { EventTable } from '../shared/event-table.ts';
import { SPAN, withinLog } from './layout.ts';

type LogRow = { number: number; access_seq: number; head: number };

function findOrAddLog(sql: SqlStorage, name: string): LogRow {
  const [known] = sql.exec<LogRow>(
    `SELECT number, access_seq, coalesce((SELECT max(pos) FROM events WHERE ${withinLog('number')}), 0) % ${SPAN} AS head
      FROM logs WHERE name = ?`,
    name,
  );
  return (
    known ?? sql.exec<LogRow>('INSERT INTO logs (name) VALUES (?) RETURNING number, access_seq, 0 AS head', name).one()
  );
}

function applyAccess(sql: SqlStorage, log: number, { seq, open, members }: AccessUpdate): void {
  sql.exec('UPDATE logs SET open = ?, access_seq = ? WHERE number = ?', Number(open), seq, log);
  for (const [pubkey, isMember] of members) {
    const statement = isMember
      ? 'INSERT OR IGNORE INTO members VALUES (?, ?)'
      : 'DELETE FROM members WHERE pubkey = ? AND log = ?';
    sql.exec(statement, pubkey, log);
  }
}

/** Gives the log's head in the index. */
export function applyFeed(sql: SqlStorage, { log: name, after, entries, access }: IndexFeed): number {
  const { number: log, access_seq, head } = findOrAddLog(sql, name);
  if (head < after) return head;
  if (access && access.seq > access_seq) applyAccess(sql, log, access);
  const table = new EventTable(sql, ['log', 'audience']);
  for (const { seq, json, audience } of entries) {
    if (seq > head) table.insert(log * SPAN + seq, JSON.parse(json), json, { log, audience });
  }
  return Math.max(head, entries.at(-1)?.seq ?? 0);
}
