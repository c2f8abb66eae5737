import type { Ports } from '../../operations/ports.ts';
import { ruleOnChain } from '../../platform/chains.ts';
import { readUsage } from '../../platform/d1/usage.ts';
import type { Call } from '../../platform/ports/call.ts';

export function budgetPorts({ env, objects, caller: { identity } }: Call): Ports['budgets'] {
  return {
    usage: (days, mostRoots) => readUsage(env, identity.pubkey, days, mostRoots),
    decide: (root, decision) => ruleOnChain(env, objects, identity, { root, decision }),
  };
}
