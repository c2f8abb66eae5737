import { and, eq, inArray, isNotNull, isNull, notExists, or, type SQL, sql } from 'drizzle-orm';
import { nowSeconds } from '../../protocol/event.ts';
import type { Env } from '../env.ts';
import { type Deed, withAudit } from './audit.ts';
import type { PendingEffect } from './effects.ts';
import { effects, identities, tokens } from './schema.ts';

export interface RevocationRequest {
  actor: string;
  pubkey: string;
  /** Without it, the whole identity is revoked. */
  tokenId?: string;
}

/** One batch revokes, disables what follows from it, and owes one effect for each identity that it touched. */
export async function commitRevocation(
  env: Env,
  { actor, pubkey, tokenId }: RevocationRequest,
): Promise<PendingEffect[]> {
  const now = nowSeconds();
  const batchId = crypto.randomUUID();
  const [deed, isNews]: [Omit<Deed, 'actor'>, SQL] =
    tokenId === undefined
      ? [{ action: 'removed' }, sql`(select disabled_at is null from ${identities} where pubkey = ${pubkey})`]
      : [
          { action: 'revoked_token', detail: `token ${tokenId}` },
          sql`(select revoked_at is null from ${tokens} where id = ${tokenId})`,
        ];
  const [, , , , , pending] = await withAudit(env, { ...deed, actor, subject: pubkey }, (db, record) => {
    const isSubject = eq(identities.pubkey, pubkey);
    const isDisabled = isNotNull(identities.disabled_at);
    const liveTokens = db
      .select({ id: tokens.id })
      .from(tokens)
      .where(and(eq(tokens.pubkey, pubkey), isNull(tokens.revoked_at), sql`${tokens.id} is not ${tokenId ?? null}`));
    const losesKey = tokenId === undefined ? undefined : and(isNotNull(identities.minted_by), notExists(liveTokens));
    const disabledSubject = db.select({ pubkey: identities.pubkey }).from(identities).where(and(isSubject, isDisabled));
    const agentOfDisabledSubject = inArray(identities.owner, disabledSubject);
    const touched = or(isSubject, agentOfDisabledSubject);
    const disabledNow = db.select({ pubkey: identities.pubkey }).from(identities).where(and(touched, isDisabled));
    const disable = { disabled_at: sql`coalesce(${identities.disabled_at}, ${now})` };
    const effectId = sql<string>`${batchId} || ':' || ${identities.pubkey}`;
    const effect = sql`json_object('type', 'revocation', 'revocation', json_object('id', ${batchId}, 'actor', ${actor},
      'pubkey', ${identities.pubkey}, 'type', ${identities.type},
      'disabled', json(iif(${isDisabled}, 'true', 'false'))))`;
    return db.batch([
      record(isNews),
      db.update(identities).set(disable).where(and(isSubject, losesKey)),
      db.update(identities).set(disable).where(agentOfDisabledSubject),
      db
        .update(tokens)
        .set({ revoked_at: now, sealed_key: null })
        .where(and(isNull(tokens.revoked_at), or(eq(tokens.id, tokenId ?? ''), inArray(tokens.pubkey, disabledNow)))),
      db
        .insert(effects)
        .select(sql`select ${effectId}, ${effect}, ${now} from ${identities} where ${touched}`)
        .onConflictDoNothing(),
      db
        .select({ id: effects.id, effect: effects.effect })
        .from(effects)
        .where(sql`${effects.id} between ${`${batchId}:`} and ${`${batchId};`}`),
    ]);
  });
  return pending;
}
