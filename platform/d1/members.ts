import { and, eq, gt, isNull, or, sql } from 'drizzle-orm';
import type { PageRequest } from '../../operations/ports.ts';
import { nowSeconds } from '../../protocol/event.ts';
import { type Identity, SCOPES } from '../../protocol/identity.ts';
import { type Page, pageOf, type WorkspaceMember } from '../../protocol/views.ts';
import type { Env } from '../env.ts';
import { settingsOf } from '../settings.ts';
import { type Deed, withAudit } from './audit.ts';
import { withDatabase } from './database.ts';
import { disabledAtOf, toIdentity } from './identities.ts';
import { identities, invites } from './schema.ts';

export type Admitted = WorkspaceMember | 'removed' | undefined;

function toMember(env: Env, row: typeof identities.$inferSelect): WorkspaceMember {
  const { disabled: _disabled, settings: _settings, ...identity } = toIdentity(row);
  if (row.pubkey === settingsOf(env).owner)
    return { ...identity, scopes: [...SCOPES], role: 'owner', created_at: row.created_at };
  return { ...identity, role: row.scopes.includes('admin:users') ? 'admin' : 'member', created_at: row.created_at };
}

export async function findMember(env: Env, pubkey: string): Promise<Admitted> {
  const [row] = await withDatabase(env, (db) => db.select().from(identities).where(eq(identities.pubkey, pubkey)));
  return row && (row.disabled_at === null ? toMember(env, row) : 'removed');
}

export async function listMembers(env: Env, { limit, cursor = '' }: PageRequest): Promise<Page<WorkspaceMember>> {
  const rows = await withDatabase(env, (db) =>
    db
      .select()
      .from(identities)
      .where(and(isNull(identities.disabled_at), gt(identities.name, cursor)))
      .orderBy(identities.name)
      .limit(limit + 1),
  );
  return pageOf(
    rows.map((row) => toMember(env, row)),
    limit,
    (last) => last.name,
  );
}

/** Does nothing if the key or the handle is taken. */
export async function addIdentity(env: Env, identity: Identity, sponsor: string): Promise<void> {
  const row = { ...identity, created_at: nowSeconds(), disabled_at: disabledAtOf(sponsor) };
  const deed: Deed = { actor: sponsor, action: 'admitted', subject: identity.pubkey, detail: identity.type };
  await withAudit(env, deed, (db, record) =>
    db.batch([db.insert(identities).values(row).onConflictDoNothing(), record()]),
  );
}

const PLAIN_SCOPES = sql`select value from json_each(${identities.scopes}) where value not like 'admin:%'`;

export async function makeAdmin(env: Env, pubkey: string, actor: string): Promise<void> {
  const scopes = sql`(select json_group_array(value) from (${PLAIN_SCOPES} union all values ('admin:channels'), ('admin:users')))`;
  await withAudit(env, { actor, action: 'set_role', subject: pubkey, detail: 'admin' }, (db, record) =>
    db.batch([db.update(identities).set({ scopes }).where(eq(identities.pubkey, pubkey)), record()]),
  );
}

/** What the person could do only as an admin goes too: their agents' admin scopes, and their open invites. */
export async function makePlainMember(env: Env, pubkey: string, actor: string): Promise<void> {
  const scopes = sql`(select json_group_array(value) from (${PLAIN_SCOPES}))`;
  await withAudit(env, { actor, action: 'set_role', subject: pubkey, detail: 'member' }, (db, record) =>
    db.batch([
      db
        .update(identities)
        .set({ scopes })
        .where(or(eq(identities.pubkey, pubkey), eq(identities.owner, pubkey))),
      record(),
      db.delete(invites).where(eq(invites.created_by, pubkey)),
    ]),
  );
}
