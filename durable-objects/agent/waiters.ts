import { activeItemOf } from '../../core/stacks.ts';
import { close, socketPair, upgraded } from '../shared/sockets.ts';
import type { Parts } from './parts.ts';
import { stacksOf } from './stacks.ts';

const TAG = 'waiter';

/** The Workers that wait in `check_inbox`. Each holds a socket until there is work, so that this object can hibernate. */
export class Waiters {
  readonly #ctx: DurableObjectState;
  readonly #parts: Parts;

  constructor(ctx: DurableObjectState, parts: Parts) {
    this.#ctx = ctx;
    this.#parts = parts;
  }

  accept(): Response {
    if (this.#hasWork()) return new Response(null, { status: 204 });
    const { client, server } = socketPair();
    this.#ctx.acceptWebSocket(server, [TAG]);
    return upgraded(client);
  }

  /** Only a harness's socket has an attachment. Asking for tags throws for a socket that broke while this object slept. */
  includes(socket: WebSocket): boolean {
    return socket.deserializeAttachment() === null;
  }

  release(): void {
    const sockets = this.#ctx.getWebSockets(TAG);
    if (sockets.length > 0 && this.#hasWork()) for (const socket of sockets) close(socket, 1000, 'there is work');
  }

  #hasWork(): boolean {
    return stacksOf(this.#parts).some((stack) => !activeItemOf(stack).isEnded);
  }
}
