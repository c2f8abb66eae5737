import { LOADERS, OUTLINES } from 'virtual:outlines';
import type { Relay } from '../client/relay.ts';
import { type CallOptions, callRest, fillsPath } from '../client/rest.ts';
import type { InputOf, OperationName, OutputOf } from '../operations/catalogue.ts';
import { patiently } from '../protocol/patience.ts';
import type { Outcome } from '../protocol/refusal.ts';
import { byNodeHttp } from './node-transport.ts';

type Fields = Record<string, unknown>;

/** The typed client for a process that lives for one command. Where it can, it leaves checking the input to the relay. */
export class CommandClient {
  readonly relay: Relay;

  constructor(relay: Relay) {
    this.relay = { ...relay, transport: byNodeHttp };
  }

  call<Name extends OperationName>(
    name: Name,
    input: InputOf<Name>,
    options?: CallOptions,
  ): Promise<Outcome<OutputOf<Name>>> {
    return this.invoke(name, input, options) as Promise<Outcome<OutputOf<Name>>>;
  }

  async invoke(name: OperationName, input: Fields, options: CallOptions = {}): Promise<Outcome<Fields>> {
    const outline = OUTLINES[name];
    const signsHere = outline.signs && 'key' in this.relay.credential;
    if (!signsHere && fillsPath(outline, input))
      return patiently(() => callRest(this.relay, outline, input, options), options);
    const [{ invokeAt }, operation] = await Promise.all([import('../client/invoke.ts'), LOADERS[name]()]);
    return invokeAt(this.relay, operation, input, options);
  }
}
