import { and, eq, gt, isNull, sql } from 'drizzle-orm';
import type { PageRequest } from '../../operations/ports.ts';
import type { AgentSettings } from '../../protocol/identity.ts';
import { type Page, pageOf } from '../../protocol/views.ts';
import type { Env } from '../env.ts';
import { withAudit } from './audit.ts';
import { withDatabase } from './database.ts';
import { disabledAtOf, type StoredIdentity, toIdentity } from './identities.ts';
import { hostings, identities, memories, personas, secrets } from './schema.ts';

export async function listAgents(env: Env, { limit, cursor = '' }: PageRequest): Promise<Page<StoredIdentity>> {
  const rows = await withDatabase(env, (db) =>
    db
      .select()
      .from(identities)
      .where(and(eq(identities.type, 'agent'), isNull(identities.disabled_at), gt(identities.name, cursor)))
      .orderBy(identities.name)
      .limit(limit + 1),
  );
  return pageOf(rows.map(toIdentity), limit, (last) => last.name);
}

/** False if someone else changed them since they were read. */
export async function replaceSettings(
  env: Env,
  agent: string,
  before: AgentSettings,
  settings: AgentSettings,
): Promise<boolean> {
  const isUnchanged = sql`coalesce(${identities.settings}, '{}') = ${JSON.stringify(before)}`;
  const { meta } = await withDatabase(env, (db) =>
    db
      .update(identities)
      .set({ settings })
      .where(and(eq(identities.pubkey, agent), isUnchanged)),
  );
  return meta.changes > 0;
}

export async function setPersona(env: Env, agent: string, persona: string): Promise<void> {
  await withDatabase(env, (db) =>
    db.insert(personas).values({ agent, persona }).onConflictDoUpdate({ target: personas.agent, set: { persona } }),
  );
}

export async function findPersona(env: Env, agent: string): Promise<string | null> {
  const [row] = await withDatabase(env, (db) => db.select().from(personas).where(eq(personas.agent, agent)));
  return row?.persona || null;
}

export async function setOwner(env: Env, agent: string, owner: string, actor: string): Promise<void> {
  // An owner who was removed a moment ago takes the agent along.
  const disabled_at = sql`coalesce(${identities.disabled_at}, ${disabledAtOf(owner)})`;
  const detail = sql`(select 'to @' || name from ${identities} where pubkey = ${owner})`;
  await withAudit(env, { actor, action: 'transferred', subject: agent, detail }, (db, record) =>
    db.batch([db.update(identities).set({ owner, disabled_at }).where(eq(identities.pubkey, agent)), record()]),
  );
}

/** For an agent that has been removed. */
export async function eraseBelongings(env: Env, agent: string): Promise<void> {
  await withDatabase(env, (db) =>
    db.batch([
      db.delete(hostings).where(eq(hostings.agent, agent)),
      db.delete(memories).where(eq(memories.agent, agent)),
      db.delete(personas).where(eq(personas.agent, agent)),
      db.delete(secrets).where(eq(secrets.owner, agent)),
    ]),
  );
}
