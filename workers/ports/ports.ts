import { invoke, type Operation } from '../../operations/operation.ts';
import type { Call } from '../../platform/ports/call.ts';
import { commonPorts } from '../../platform/ports/ports.ts';
import { checkCallRate } from '../../platform/rate-limit.ts';
import type { Outcome } from '../../protocol/refusal.ts';
import { authorizationPorts } from './authorizations.ts';
import { budgetPorts } from './budgets.ts';
import { credentialPorts } from './credentials.ts';
import { hostingPorts } from './hosting.ts';
import { presencePorts } from './presence.ts';

export async function perform(
  call: Call,
  operation: Operation,
  input: object,
): Promise<Outcome<Record<string, unknown>>> {
  const own = {
    presence: presencePorts(call),
    budgets: budgetPorts(call),
    credentials: credentialPorts(call),
    authorizations: authorizationPorts(call),
    hosting: hostingPorts(call),
  };
  return (
    checkCallRate(call.env, call.caller.identity.pubkey, operation) ??
    invoke(operation, input, { ...commonPorts(call), ...own })
  );
}
