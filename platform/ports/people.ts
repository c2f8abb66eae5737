import type { Ports } from '../../operations/ports.ts';
import { findIdentities } from '../d1/identities.ts';
import type { Call } from './call.ts';

export function peoplePorts({ env, objects }: Call): Ports['people'] {
  return {
    async profiles(references) {
      const found = [...(await findIdentities(env, references))];
      const fields = await objects.workspace((workspace) => workspace.profiles(found.map(([, { pubkey }]) => pubkey)));
      return new Map(
        found.flatMap(([reference, { pubkey, name, type, owner }]) => {
          const profile = fields.get(pubkey);
          return profile ? [[reference, { pubkey, name, type, owner, ...profile }] as const] : [];
        }),
      );
    },
  };
}
