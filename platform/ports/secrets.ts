import type { Ports } from '../../operations/ports.ts';
import { deleteSecret, listSecrets, storeSecret } from '../d1/secrets.ts';
import type { Call } from './call.ts';

export function secretPorts({ env, caller: { identity } }: Call): Ports['secrets'] {
  return {
    store: (name, value, hosts) => storeSecret(env, identity.pubkey, name, value, hosts),
    list: () => listSecrets(env, identity.pubkey),
    remove: (name) => deleteSecret(env, identity.pubkey, name),
  };
}
