import { resolveNames } from '../operations/names.ts';
import type { Operation } from '../operations/operation.ts';
import type { Ports, SigningPorts } from '../operations/ports.ts';
import { publishEvent } from '../operations/posting.ts';
import { checkSize } from '../protocol/event.ts';
import { patiently } from '../protocol/patience.ts';
import { isRefusal, type Outcome } from '../protocol/refusal.ts';
import type { Relay, Signer } from './relay.ts';
import { type CallOptions, callRest, type Routed } from './rest.ts';

type Fields = Record<string, unknown>;

/** Runs the handler of an operation that signs, so that its event is under the caller's own key. */
export function callSigning(
  relay: Relay,
  signer: Signer,
  operation: Operation,
  input: Fields,
  options: CallOptions,
): Promise<Outcome<Fields>> {
  const call = <Output>(routed: Routed, fields: object): Promise<Outcome<Output>> =>
    patiently(() => callRest(relay, routed, fields as Fields, options), options) as Promise<Outcome<Output>>;
  const ports: SigningPorts = {
    caller: { pubkey: signer.pubkey },
    resolve: (names) => call(resolveNames, names),
    async publish(draft) {
      const event = checkSize(draft) ?? (await signer.sign(draft));
      return isRefusal(event) ? event : call(publishEvent, { event });
    },
  };
  // Such an operation is declared against the signing ports alone.
  return operation.handler(input, ports as Ports);
}
