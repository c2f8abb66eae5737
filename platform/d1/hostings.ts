import { and, eq } from 'drizzle-orm';
import { nowSeconds } from '../../protocol/event.ts';
import type { Hosting } from '../../protocol/hosting.ts';
import type { AgentSettings, Identity } from '../../protocol/identity.ts';
import type { Env } from '../env.ts';
import { settingsOf } from '../settings.ts';
import { sealKey, unsealKey } from '../token-seal.ts';
import { withAudit } from './audit.ts';
import { withDatabase } from './database.ts';
import { disabledAtOf, isHandleTaken } from './identities.ts';
import { hostings, identities, personas } from './schema.ts';

export interface HostedSecrets {
  /** The agent's own, in hex. */
  secretKey: string;
  apiKey?: string;
  /** By the name of their MCP server. */
  headers: Record<string, Record<string, string>>;
  /** The workspace's owner has named its provider's address, which may then be a private one. */
  isOperatorsProvider: boolean;
  /** The relay as its maker reached it. */
  relayUrl: string;
}

export interface Hosted {
  hosting: Hosting;
  secrets: HostedSecrets;
}

/** The seal covers the addresses, so that changing a row in D1 cannot send a key elsewhere. */
const sealOf = (env: Env, agent: string, { provider, base_url, mcp_servers }: Hosting): string =>
  JSON.stringify([settingsOf(env).relayKey.secret.toHex(), agent, provider, base_url, mcp_servers]);

function rowOf(env: Env, agent: string, { hosting, secrets }: Hosted): typeof hostings.$inferInsert {
  return {
    agent,
    hosting,
    sealed: sealKey(new TextEncoder().encode(JSON.stringify(secrets)), sealOf(env, agent, hosting)),
  };
}

/** False if the handle is taken. */
export async function addHostedAgent(
  env: Env,
  identity: Identity & { owner: string; settings: AgentSettings },
  hosted: Hosted,
  persona: string,
): Promise<boolean> {
  const { pubkey: agent, owner } = identity;
  const row = { ...identity, minted_by: owner, created_at: nowSeconds(), disabled_at: disabledAtOf(owner) };
  try {
    await withAudit(env, { actor: owner, action: 'minted', subject: agent, detail: 'hosted agent' }, (db, record) =>
      db.batch([
        db.insert(identities).values(row).onConflictDoNothing({ target: identities.pubkey }),
        record(),
        db
          .insert(hostings)
          .values(rowOf(env, agent, hosted))
          .onConflictDoNothing(),
        db.insert(personas).values({ agent, persona }).onConflictDoNothing(),
      ]),
    );
    return true;
  } catch (error) {
    if (isHandleTaken(error)) return false;
    throw error;
  }
}

/** `version` tells `replaceHosted` what was read. */
export async function findHosted(env: Env, agent: string): Promise<(Hosted & { version: string }) | undefined> {
  const [row] = await withDatabase(env, (db) => db.select().from(hostings).where(eq(hostings.agent, agent)));
  if (!row) return undefined;
  const { hosting, sealed } = row;
  const secrets = JSON.parse(new TextDecoder().decode(unsealKey(sealed, sealOf(env, agent, hosting))));
  return { hosting, secrets, version: sealed };
}

/** False if someone else has changed it since it was read. */
export async function replaceHosted(env: Env, agent: string, version: string, hosted: Hosted): Promise<boolean> {
  const { meta } = await withDatabase(env, (db) =>
    db
      .update(hostings)
      .set(rowOf(env, agent, hosted))
      .where(and(eq(hostings.agent, agent), eq(hostings.sealed, version))),
  );
  return meta.changes > 0;
}
