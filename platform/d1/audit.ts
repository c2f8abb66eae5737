import { desc, eq, lt, type SQL, sql } from 'drizzle-orm';
import { alias } from 'drizzle-orm/sqlite-core';
import type { PageRequest } from '../../operations/ports.ts';
import type { AuditAction, AuditEntry } from '../../protocol/audit.ts';
import { nowSeconds } from '../../protocol/event.ts';
import { type Page, pageOf } from '../../protocol/views.ts';
import type { Env } from '../env.ts';
import { type Database, insertWhere, withDatabase } from './database.ts';
import { audit, identities } from './schema.ts';

export interface Deed {
  actor: string | SQL;
  action: AuditAction;
  subject?: string;
  detail?: string | SQL;
  /** For a deed that its caller may report again. */
  id?: string;
}

/** By default it records the deed only if the statement before it has changed a row. */
type Recording = (condition?: SQL) => ReturnType<typeof insertWhere>;

/** `withDatabase` for a batch that makes a change and records it, so that neither is stored without the other. */
export function withAudit<Result>(
  env: Env,
  deed: Deed,
  work: (db: Database, record: Recording) => PromiseLike<Result>,
): Promise<Result> {
  const row = { id: crypto.randomUUID(), ...deed, created_at: nowSeconds() };
  return withDatabase(env, (db) =>
    work(db, (condition = sql`changes() > 0`) => insertWhere(db, audit, row, condition)),
  );
}

/** For a change that an object stores. */
export async function recordDeed(env: Env, deed: Deed): Promise<void> {
  await withAudit(env, deed, (_db, record) => record(sql`true`));
}

export async function listAudit(env: Env, { limit, cursor }: PageRequest): Promise<Page<AuditEntry>> {
  const [actor, subject] = [alias(identities, 'actor'), alias(identities, 'subject')];
  const rows = await withDatabase(env, (db) =>
    db
      .select({
        seq: audit.position,
        created_at: audit.created_at,
        actor: { pubkey: audit.actor, name: actor.name },
        action: audit.action,
        subject: { pubkey: subject.pubkey, name: subject.name },
        detail: audit.detail,
      })
      .from(audit)
      .leftJoin(actor, eq(actor.pubkey, audit.actor))
      .leftJoin(subject, eq(subject.pubkey, audit.subject))
      .where(cursor === undefined ? undefined : lt(audit.position, Number(cursor)))
      .orderBy(desc(audit.position))
      .limit(limit + 1),
  );
  return pageOf(rows, limit, (last) => String(last.seq));
}
