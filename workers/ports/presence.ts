import type { Ports } from '../../operations/ports.ts';
import type { Call } from '../../platform/ports/call.ts';
import { gatewayNumbers } from '../../platform/settings.ts';
import type { Presence } from '../../protocol/profiles.ts';

export function presencePorts({ env, objects }: Call): Ports['presence'] {
  return {
    async of(identities) {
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
