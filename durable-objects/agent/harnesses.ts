import type { AgentFrame, Ready } from '../../protocol/harness.ts';
import { CloseCode } from '../../protocol/link.ts';
import { close, isOpen, send, socketPair, upgraded } from '../shared/sockets.ts';

const WORKER_KEY = 'worker';
// A harness pings every 20 seconds. A connection that died without a close is known only by its silence.
const SILENCE_MS = 65_000;

interface Attachment extends Partial<Omit<Ready, 'type' | 'holding'>> {
  agent: { name: string; owner: string };
  readyAt?: number;
  /** What it was last told. */
  standby?: boolean;
}

export type Harness = Required<Attachment> & { socket: WebSocket };

export function tell(socket: WebSocket | undefined, frame: AgentFrame): void {
  if (socket) send(socket, JSON.stringify(frame));
}

/** The hibernating sockets of an agent's harnesses. One of them works, and any others stand by. */
export class Harnesses {
  readonly #ctx: DurableObjectState;

  constructor(ctx: DurableObjectState) {
    this.#ctx = ctx;
    // Lets an idle harness check its connection without waking this object.
    ctx.setWebSocketAutoResponse(new WebSocketRequestResponsePair('ping', 'pong'));
  }

  accept(agent: Attachment['agent']): Response {
    const { client, server } = socketPair();
    this.#ctx.acceptWebSocket(server);
    server.serializeAttachment({ agent });
    return upgraded(client);
  }

  instanceAt(socket: WebSocket): string | undefined {
    return (socket.deserializeAttachment() as Attachment).instance;
  }

  markReady(socket: WebSocket, { instance, slots, steers, builtIn, gate }: Ready): void {
    // A harness that reconnects has given up its old socket, whether or not the relay saw it close.
    for (const old of this.ready())
      if (old.instance === instance && old.socket !== socket) close(old.socket, 1000, 'replaced');
    this.#attach(socket, { instance, slots, steers, builtIn, gate, readyAt: Date.now() });
  }

  /** The oldest first. */
  ready(): Harness[] {
    const sockets = this.#ctx.getWebSockets().filter(isOpen);
    const attached: Harness[] = sockets.map((socket) => ({ socket, ...socket.deserializeAttachment() }));
    for (const harness of attached)
      if (harness.instance && this.#isSilent(harness)) close(harness.socket, 1001, 'silent');
    return attached
      .filter(({ instance, socket }) => instance && isOpen(socket))
      .sort((one, other) => one.readyAt - other.readyAt);
  }

  find(instance: string | undefined): Harness | undefined {
    return this.ready().find((harness) => harness.instance === instance);
  }

  /** It may be away for the moment. */
  get workerInstance(): string | undefined {
    return this.#ctx.storage.kv.get(WORKER_KEY);
  }

  get worker(): Harness | undefined {
    return this.find(this.workerInstance);
  }

  /** A worker keeps its place while it is connected or holds a lease. Gives those that have just been told to stand by. */
  elect(isWorkerHolding: boolean): Harness[] {
    const ready = this.ready();
    if (!this.worker && !isWorkerHolding && ready[0]) this.#ctx.storage.kv.put(WORKER_KEY, ready[0].instance);
    const { worker } = this;
    // One that only waits out the grace of a worker that died is no rival.
    const misinformed = worker
      ? ready.filter(({ instance, standby = false }) => standby !== (instance !== worker.instance))
      : [];
    for (const { socket, standby } of misinformed) {
      this.#attach(socket, { standby: !standby });
      tell(socket, { type: 'standing', standby: !standby });
    }
    return misinformed.filter(({ standby }) => !standby);
  }

  dismissWorker(): void {
    const { worker } = this;
    if (worker) close(worker.socket, 1000, 'no work');
  }

  closeAll(): void {
    for (const socket of this.#ctx.getWebSockets()) close(socket, CloseCode.revoked, 'credential revoked');
  }

  #isSilent({ socket, readyAt }: Harness): boolean {
    const pingedAt = this.#ctx.getWebSocketAutoResponseTimestamp(socket)?.getTime() ?? 0;
    return Date.now() - Math.max(readyAt, pingedAt) > SILENCE_MS;
  }

  #attach(socket: WebSocket, changes: Partial<Attachment>): void {
    socket.serializeAttachment({ ...socket.deserializeAttachment(), ...changes });
  }
}
