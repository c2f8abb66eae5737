import { logFault } from '../../platform/log.ts';
import { type Objects, upgradeRequest } from '../../platform/objects.ts';
import { CloseCode, type LinkEntry, type LinkFrame, type Relayed } from '../../protocol/link.ts';
import { close } from '../shared/sockets.ts';

/** A log that events come from, and who may read them. */
export interface Source {
  readonly log: string;
  canRead(pubkey: string): boolean;
}

export function sourceOf({ log, readers }: Relayed): Source {
  const allowed = readers && new Set(readers);
  return { log, canRead: (pubkey) => allowed?.has(pubkey) ?? true };
}

export interface LinkListener {
  onEntries(link: LogLink, entries: LinkEntry[]): void;
  onOther(link: LogLink, frame: LinkFrame): void;
  onClose(link: LogLink): void;
}

/** A gateway's link to one log. It remembers how far it has read, so it can be dialled again without a gap. */
export class LogLink implements Source {
  readonly log: string;
  /** Undefined until a link that starts at the head has heard where that is. */
  seq: number | undefined;
  indexedSeq = 0;
  /** Dials that have failed since the link was last live. */
  failures = 0;
  readonly #objects: Objects;
  readonly #listener: LinkListener;
  #readers: Set<string> | null = null;
  #socket: WebSocket | undefined;
  #live = Promise.withResolvers<boolean>();
  #abandoned = false;
  #waiting: { seq: number; resolve(): void }[] = [];

  constructor(objects: Objects, log: string, after: number | undefined, listener: LinkListener) {
    this.#objects = objects;
    this.log = log;
    this.seq = after;
    this.#listener = listener;
  }

  /** Whether the link caught up, or else broke first. */
  get live(): Promise<boolean> {
    return this.#live.promise;
  }

  canRead(pubkey: string): boolean {
    return this.#readers?.has(pubkey) ?? true;
  }

  /** Resolves once the entries up to `seq` have been handled, or the link has been given up. */
  reached(seq: number): Promise<void> {
    return new Promise((resolve) => {
      this.#waiting.push({ seq, resolve });
      this.#release();
    });
  }

  async dial(): Promise<void> {
    if (this.#abandoned) return;
    try {
      const parameters: Record<string, string> = this.seq === undefined ? {} : { after: String(this.seq) };
      const { webSocket, status } = await this.#objects.log(this.log, (log) => log.fetch(upgradeRequest(parameters)));
      if (!webSocket) throw new Error(`the log answered ${status}`);
      this.#adopt(webSocket);
    } catch (error) {
      logFault('opening a link', error, { log: this.log });
      this.#closed(undefined);
    }
  }

  abandon(): void {
    this.#abandoned = true;
    if (this.#socket) close(this.#socket, 1000, 'no longer needed');
    this.#socket = undefined;
    this.#live.resolve(true);
    this.#release();
  }

  #adopt(socket: WebSocket): void {
    this.#socket = socket;
    socket.accept();
    const whileCurrent = (action: () => void): void => {
      if (this.#socket === socket) action();
    };
    socket.addEventListener('message', ({ data }) => whileCurrent(() => this.#receive(JSON.parse(data as string))));
    socket.addEventListener('close', ({ code }) => whileCurrent(() => this.#closed(code)));
    socket.addEventListener('error', () => whileCurrent(() => this.#closed(undefined)));
    if (this.#abandoned) this.abandon();
  }

  #receive(frame: LinkFrame): void {
    switch (frame.type) {
      case 'events':
        this.seq = frame.entries.at(-1)?.seq ?? this.seq;
        this.#listener.onEntries(this, frame.entries);
        break;
      case 'live':
        this.seq = frame.seq;
        this.failures = 0;
        this.#live.resolve(true);
        break;
      case 'readers':
        this.#readers = frame.readers && new Set(frame.readers);
        this.#listener.onOther(this, frame);
        break;
      case 'indexed':
        this.indexedSeq = frame.seq;
        break;
      default:
        this.#listener.onOther(this, frame);
    }
    this.#release();
  }

  #closed(code: number | undefined): void {
    this.#socket = undefined;
    if (this.#abandoned) return;
    if (code !== CloseCode.behind) {
      this.failures++;
      this.#live.resolve(false);
      this.#live = Promise.withResolvers();
    }
    this.#listener.onClose(this);
  }

  #release(): void {
    if (this.#waiting.length === 0) return;
    const isDue = ({ seq }: { seq: number }): boolean => this.#abandoned || seq <= (this.seq ?? -1);
    for (const { resolve } of this.#waiting.filter(isDue)) resolve();
    this.#waiting = this.#waiting.filter((waiter) => !isDue(waiter));
  }
}
