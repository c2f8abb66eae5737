import type { Ask, Verdict } from '../core/asks.ts';
import { judge } from '../core/gate.ts';
import type { Cause } from '../protocol/views.ts';
import { findIdentities, type StoredIdentity } from './d1/identities.ts';
import type { Env } from './env.ts';

export const originOf = ({ person, path }: Cause): string => person ?? path[0] ?? '';

type Judged = Pick<Ask, 'agent' | 'asker' | 'cause' | 'mail'>;

/** `identities` holds the ask's agent, its asker and its origin. */
export function verdictOn({ agent, asker, cause, mail }: Judged, identities: Map<string, StoredIdentity>): Verdict {
  return judge({
    agent: identities.get(agent.pubkey) as StoredIdentity,
    asker: identities.get(mail?.isSolicited ? agent.pubkey : asker.pubkey) as StoredIdentity,
    origin: identities.get(originOf(cause)),
  });
}

/** What the gate says of some asks as things stand now. */
export async function judgeAgain<Each extends Judged>(
  env: Env,
  asks: Each[],
): Promise<{ ask: Each; verdict: Verdict }[]> {
  const keys = asks.flatMap(({ agent, asker, cause }) => [agent.pubkey, asker.pubkey, originOf(cause)]);
  const identities = await findIdentities(env, [...new Set(keys)]);
  return asks.map((ask) => ({ ask, verdict: verdictOn(ask, identities) }));
}
