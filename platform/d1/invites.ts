import { randomBytes } from '@noble/hashes/utils.js';
import { and, eq, getTableColumns, gt, type SQL, sql } from 'drizzle-orm';
import { scopesOfRole } from '../../core/grants.ts';
import type { PageRequest } from '../../operations/ports.ts';
import { nowSeconds } from '../../protocol/event.ts';
import { type InviteView, type Page, pageOf } from '../../protocol/views.ts';
import type { Env } from '../env.ts';
import { tokenHash } from '../token-seal.ts';
import { withAudit } from './audit.ts';
import { insertWhere, withDatabase } from './database.ts';
import { identities, invites } from './schema.ts';

const uses = sql<number>`(select count(*) from identities used where used.invite_id = invites.invite_id)`;
const { hash: _hash, ...columns } = getTableColumns(invites);

const detailOf = ({ role, invite_id }: Pick<InviteView, 'role' | 'invite_id'>): string =>
  `${role}, invite ${invite_id}`;

function isUsable(): SQL | undefined {
  const makerIsHere = sql`exists (select 1 from identities maker where maker.pubkey = invites.created_by and maker.disabled_at is null)`;
  return and(gt(invites.expires_at, nowSeconds()), gt(invites.max_uses, uses), makerIsHere);
}

export async function createInvite(
  env: Env,
  terms: Omit<InviteView, 'invite_id' | 'uses'>,
): Promise<InviteView & { code: string }> {
  const code = randomBytes(24).toHex();
  const invite = { invite_id: crypto.randomUUID(), ...terms };
  const row = { ...invite, hash: tokenHash(code) };
  await withAudit(env, { actor: invite.created_by, action: 'invited', detail: detailOf(invite) }, (db, record) =>
    db.batch([db.insert(invites).values(row).onConflictDoNothing(), record()]),
  );
  return { ...invite, uses: 0, code };
}

function selectUsable(env: Env, condition: SQL, limit: number): Promise<InviteView[]> {
  return withDatabase(env, (db) =>
    db
      .select({ ...columns, uses })
      .from(invites)
      .where(and(condition, isUsable()))
      .orderBy(invites.invite_id)
      .limit(limit),
  );
}

export async function listInvites(env: Env, { limit, cursor = '' }: PageRequest): Promise<Page<InviteView>> {
  return pageOf(await selectUsable(env, gt(invites.invite_id, cursor), limit + 1), limit, (last) => last.invite_id);
}

export async function findUsableInvite(env: Env, code: string): Promise<InviteView | undefined> {
  return (await selectUsable(env, eq(invites.hash, tokenHash(code)), 1))[0];
}

export async function deleteInvite(env: Env, inviteId: string, actor: string): Promise<boolean> {
  const [{ meta }] = await withAudit(
    env,
    { actor, action: 'revoked_invite', detail: `invite ${inviteId}` },
    (db, record) => db.batch([db.delete(invites).where(eq(invites.invite_id, inviteId)), record()]),
  );
  return meta.changes > 0;
}

/** Checks the invite and admits the key in one statement, so that two people cannot share its last use. */
export async function redeemInvite(
  env: Env,
  { invite_id, role }: InviteView,
  pubkey: string,
  name: string,
): Promise<void> {
  const row = {
    pubkey,
    name,
    type: 'person',
    scopes: JSON.stringify(scopesOfRole(role)),
    invite_id,
    created_at: nowSeconds(),
  };
  const stillUsable = sql`exists (select 1 from ${invites} where ${and(eq(invites.invite_id, invite_id), isUsable())})`;
  await withAudit(env, { actor: pubkey, action: 'joined', detail: detailOf({ role, invite_id }) }, (db, record) =>
    db.batch([insertWhere(db, identities, row, stillUsable), record()]),
  );
}
