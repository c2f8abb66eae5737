import type { Memory, Ports } from '../../operations/ports.ts';
import { LEASE_LOST, NO_LEASE } from '../../protocol/harness.ts';
import { deleteMemory, listMemory, type MemoryPlace, readMemory, writeMemory } from '../d1/memories.ts';
import { channelOfRun } from '../d1/runs.ts';
import type { Call } from './call.ts';

export function memoryPorts({ env, caller, binding }: Call): Ports['memory'] {
  const at = (place: MemoryPlace): Memory => ({
    list: () => listMemory(env, place),
    read: (path) => readMemory(env, place, path),
    write: (path, content) => writeMemory(env, place, path, content),
    remove: (path) => deleteMemory(env, place, path),
  });
  return {
    async own() {
      const agent = caller.identity.pubkey;
      if (!binding) return NO_LEASE;
      const channelId = await channelOfRun(env, agent, binding.lease.run_id);
      return channelId ? at({ agent, channelId }) : LEASE_LOST;
    },
    of: (agent, channelId) => at({ agent, channelId }),
  };
}
