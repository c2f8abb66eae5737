import type { Ports } from '../../operations/ports.ts';
import { findIdentities } from '../../platform/d1/identities.ts';
import { gatewayNumbers } from '../../platform/settings.ts';
import type { Presence } from '../../protocol/profiles.ts';
import type { Call } from '../request-context.ts';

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
    async presence(identities) {
      const pubkeys = identities.map(({ pubkey }) => pubkey);
      const asked = gatewayNumbers(env).map((number) =>
        objects.gateway(number, (gateway) => gateway.presenceOf(pubkeys)),
      );
      const notes = (await Promise.all(asked)).flat().sort(([, one], [, other]) => one.at - other.at);
      const statuses = new Map<string, Presence>(notes.map(([pubkey, { status }]) => [pubkey, status]));
      const silentAgents = identities.filter(({ pubkey, type }) => type === 'agent' && !statuses.has(pubkey));
      await Promise.all(
        silentAgents.map(async ({ pubkey }) => {
          if ((await objects.agent(pubkey, (agent) => agent.presence())).isOnline) statuses.set(pubkey, 'online');
        }),
      );
      return statuses;
    },
  };
}
