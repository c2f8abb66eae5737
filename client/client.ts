import { findOperation, type InputOf, type OperationName, type OutputOf } from '../operations/catalogue.ts';
import type { Operation } from '../operations/operation.ts';
import type { Outcome } from '../protocol/refusal.ts';
import { invokeAt } from './invoke.ts';
import type { Relay } from './relay.ts';
import type { CallOptions } from './rest.ts';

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
  invoke(operation: Operation, input: object, options: CallOptions = {}): Promise<Outcome<Record<string, unknown>>> {
    return invokeAt(this.relay, operation, input, options);
  }
}
