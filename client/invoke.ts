import { type Operation, parseInput } from '../operations/operation.ts';
import { patiently } from '../protocol/patience.ts';
import { isRefusal, type Outcome } from '../protocol/refusal.ts';
import { type Relay, signerOf } from './relay.ts';
import { type CallOptions, callRest } from './rest.ts';
import { callSigning } from './signing.ts';

/** Checks the input, and calls the relay. With a key, an operation that becomes an event is signed here. */
export async function invokeAt(
  relay: Relay,
  operation: Operation,
  input: object,
  options: CallOptions,
): Promise<Outcome<Record<string, unknown>>> {
  const parsed = parseInput(operation, input);
  if (isRefusal(parsed)) return parsed;
  const { credential } = relay;
  if (!operation.signs || !('key' in credential))
    return patiently(() => callRest(relay, operation, parsed, options), options);
  return callSigning(relay, signerOf(credential.key), operation, parsed, options);
}
