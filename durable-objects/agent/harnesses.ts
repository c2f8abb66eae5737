import type { AgentFrame } from '../../protocol/harness.ts';
import { CloseCode } from '../../protocol/link.ts';
import { close, isOpen, send, socketPair, upgraded } from '../shared/sockets.ts';

export interface Harness {
  socket: WebSocket;
  instance: string;
}

/** The hibernating sockets of an agent's harnesses. A socket counts once its harness has said that it is ready. */
export class Harnesses {
  readonly #ctx: DurableObjectState;

  constructor(ctx: DurableObjectState) {
    this.#ctx = ctx;
    // Lets an idle harness check its connection without waking this object.
    ctx.setWebSocketAutoResponse(new WebSocketRequestResponsePair('ping', 'pong'));
  }

  accept(): Response {
    const { client, server } = socketPair();
    this.#ctx.acceptWebSocket(server);
    return upgraded(client);
  }

  markReady(socket: WebSocket, instance: string): void {
    // A harness that reconnects has given up its old socket, whether or not the relay saw it close.
    for (const old of this.ready())
      if (old.instance === instance && old.socket !== socket) close(old.socket, 1000, 'replaced');
    socket.serializeAttachment({ instance, readyAt: Date.now() });
  }

  /** The newest first, since an older socket is the likelier to be dead. */
  ready(): Harness[] {
    const sockets = this.#ctx.getWebSockets().filter(isOpen);
    const attached = sockets.map((socket) => ({ socket, ...socket.deserializeAttachment() }));
    return attached.filter(({ instance }) => instance).sort((one, other) => other.readyAt - one.readyAt);
  }

  find(instance: string): Harness | undefined {
    return this.ready().find((harness) => harness.instance === instance);
  }

  closeAll(): void {
    for (const socket of this.#ctx.getWebSockets()) close(socket, CloseCode.revoked, 'credential revoked');
  }
}

export function tell(socket: WebSocket, frame: AgentFrame): void {
  send(socket, JSON.stringify(frame));
}
