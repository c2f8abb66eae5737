import { findOperation, type InputOf, type OperationName, type OutputOf } from '../operations/catalogue.ts';
import { type Operation, parseInput } from '../operations/operation.ts';
import { patiently } from '../protocol/patience.ts';
import { isRefusal, type Outcome } from '../protocol/refusal.ts';
import { type Relay, signerOf } from './relay.ts';
import { type CallOptions, callRest } from './rest.ts';
import { callSigning } from './signing.ts';

/**
 * The catalogue, typed. A refusal is returned, not thrown. A rate limit is waited out.
 *
 * @example
 * const client = new SproutClient({ url: 'http://127.0.0.1:3000', credential: { token } });
 * const sent = await client.call('send_message', { channel_id: 'general', content: 'Hello' });
 * if (isRefusal(sent)) console.error(refusalText(sent));
 */
export class SproutClient {
  readonly relay: Relay;

  constructor(relay: Relay) {
    this.relay = relay;
  }

  call<Name extends OperationName>(
    name: Name,
    input: InputOf<Name>,
    options?: CallOptions,
  ): Promise<Outcome<OutputOf<Name>>> {
    return this.invoke(findOperation(name), input, options) as Promise<Outcome<OutputOf<Name>>>;
  }

  /** For callers that choose the operation at run time. */
  async invoke(
    operation: Operation,
    input: object,
    options: CallOptions = {},
  ): Promise<Outcome<Record<string, unknown>>> {
    const parsed = parseInput(operation, input);
    if (isRefusal(parsed)) return parsed;
    const { credential } = this.relay;
    if (!operation.signs || !('key' in credential))
      return patiently(() => callRest(this.relay, operation, parsed, options), options);
    return callSigning(this.relay, signerOf(credential.key), operation, parsed, options);
  }
}
