import type { Ports } from '../../operations/ports.ts';
import { findIdentities } from '../../platform/d1/identities.ts';
import { commitRevocation } from '../../platform/d1/revocations.ts';
import { findToken, issueToken, listTokens, mintIdentity } from '../../platform/d1/tokens.ts';
import type { Call } from '../../platform/ports/call.ts';
import { settingsOf } from '../../platform/settings.ts';
import { refuse } from '../../protocol/refusal.ts';
import { carryOut } from '../effects.ts';

const OWNER_STAYS = refuse(
  'forbidden',
  "the workspace's owner cannot be revoked",
  'Revoke single tokens, or change SPROUT_OWNER',
);
const SOCKETS_STILL_OPEN = refuse(
  'unavailable',
  'the credential is refused from now on, but some of its connections could not be closed yet',
  'Call again, or wait a minute for the relay to finish',
);

export function credentialPorts({ env, objects, caller }: Call): Ports['credentials'] {
  const { identity } = caller;
  return {
    callersKey: () => caller.token?.key(),
    findIdentity: async (reference) => (await findIdentities(env, [reference])).get(reference),
    findToken: (tokenId) => findToken(env, 'id', tokenId),
    listTokens: (request) => listTokens(env, identity, request),
    mint: (minted, key) => mintIdentity(env, minted, key, identity.pubkey),
    issueToken: (key, scopes) => issueToken(env, key, scopes),
    async revoke(pubkey, tokenId) {
      if (tokenId === undefined && pubkey === settingsOf(env).owner) return OWNER_STAYS;
      const pending = await commitRevocation(env, { actor: identity.pubkey, pubkey, tokenId });
      if (!(await carryOut(env, objects, pending))) return SOCKETS_STILL_OPEN;
      const revocations = pending.flatMap(({ effect }) => (effect.type === 'revocation' ? effect.revocation : []));
      return { disabled: revocations.filter(({ disabled }) => disabled).map((revocation) => revocation.pubkey) };
    },
  };
}
