import { invoke, type Operation } from '../../operations/operation.ts';
import type { Ports } from '../../operations/ports.ts';
import { deliverInline } from '../../platform/deliver.ts';
import type { Acting, Call } from '../../platform/ports/call.ts';
import { type CommonPorts, commonPorts } from '../../platform/ports/ports.ts';
import { checkCallRate } from '../../platform/rate-limit.ts';
import type { Outcome } from '../../protocol/refusal.ts';

/** Runs an operation's handler inside the `Runner`. It must be one that needs only the common ports, which `adapt` can replace. */
export async function invokeInRun(
  { env, objects, runners, caller, binding, runsCause }: Acting,
  origin: string,
  operation: Operation,
  input: object,
  adapt?: (call: Call, ports: CommonPorts) => Partial<CommonPorts>,
): Promise<Outcome<Record<string, unknown>>> {
  const later: Promise<unknown>[] = [];
  const call: Call = {
    ...{ env, objects, runners, caller, binding, runsCause, origin },
    host: URL.parse(origin)?.hostname ?? '',
    dispatch: (wakes) => deliverInline(env, objects, wakes),
    waitUntil: (work) => later.push(work),
  };
  const ports = commonPorts(call);
  const output =
    checkCallRate(env, caller.identity.pubkey, operation) ??
    (await invoke(operation, input, { ...ports, ...adapt?.(call, ports) } as Ports));
  await Promise.all(later);
  return output;
}
