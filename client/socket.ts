import { dial } from '#dial';
import { CloseCode } from '../protocol/link.ts';
import { delayAfter, pause } from '../protocol/patience.ts';
import { isPassing, type Refusal, refuse } from '../protocol/refusal.ts';
import type { Relay } from './relay.ts';

const PING_MS = 20_000;
const LONGEST_WAIT_MS = 5000;

export interface SocketUser<Frame> {
  /** Asked again for each connection, so that it can say where to resume. */
  path(): string;
  onOpen?(send: (frame: object) => void): void;
  onFrame(frame: Frame): void;
  onLost?(why: Refusal): void;
}

interface Ending {
  opened: boolean;
  code: number;
  why: Refusal;
}

/** What each platform's `dial` tells of its socket. */
export interface Listener {
  onOpen(): void;
  onText(text: string): void;
  onClose(code: number, why?: Refusal): void;
}

export interface Line {
  send(text: string): void;
  hangUp(): void;
}

function connectOnce<Frame>(relay: Relay, user: SocketUser<Frame>, signal: AbortSignal): Promise<Ending> {
  const ended = Promise.withResolvers<Ending>();
  let opened = false;
  let heard = true;
  const { send, hangUp } = dial(relay, relay.url + user.path(), {
    onOpen() {
      opened = true;
      user.onOpen?.((frame) => send(JSON.stringify(frame)));
    },
    onText(text) {
      heard = true;
      if (text !== 'pong') user.onFrame(JSON.parse(text));
    },
    onClose(code, why = refuse('unavailable', `the socket closed with code ${code}`, 'Reconnect')) {
      clearInterval(pings);
      signal.removeEventListener('abort', hangUp);
      ended.resolve({ opened, code, why });
    },
  });
  // The relay answers this text without waking an object. Silence means that the connection died without a close.
  const pings = setInterval(() => {
    if (!heard) hangUp();
    else if (opened) send('ping');
    heard = false;
  }, PING_MS);
  signal.addEventListener('abort', hangUp);
  return ended.promise;
}

/** Keeps an authenticated socket open until `signal` aborts, or until the relay refuses it for good. */
export async function stayConnected<Frame>(
  relay: Relay,
  user: SocketUser<Frame>,
  signal: AbortSignal,
): Promise<Refusal | undefined> {
  for (let failures = 0; !signal.aborted;) {
    const { opened, code, why } = await connectOnce(relay, user, signal);
    if (signal.aborted || code === CloseCode.behind) continue;
    if (!isPassing(why)) return why;
    user.onLost?.(why);
    failures = opened ? 1 : failures + 1;
    await pause(delayAfter(why, failures, LONGEST_WAIT_MS), signal);
  }
  return undefined;
}
