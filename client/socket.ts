import { text } from 'node:stream/consumers';
import { WebSocket } from 'ws';
import { CloseCode } from '../protocol/link.ts';
import { delayAfter, pause } from '../protocol/patience.ts';
import { isPassing, type Refusal, refuse } from '../protocol/refusal.ts';
import { authorization, type Relay, refusalFromResponse, unreachable } from './relay.ts';

const PING_MS = 20_000;
const HANDSHAKE_MS = 15_000;
const CLOSE_MS = 50;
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

function connectOnce<Frame>(relay: Relay, user: SocketUser<Frame>, signal: AbortSignal): Promise<Ending> {
  const url = relay.url + user.path();
  const headers = { Authorization: authorization(relay, url, 'GET') };
  // After its close frame, workerd can leave the connection open until the object hibernates.
  const options = { headers, handshakeTimeout: HANDSHAKE_MS, closeTimeout: CLOSE_MS, perMessageDeflate: false };
  const socket = new WebSocket(url, options);
  const hangUp = (): void => socket.terminate();
  let opened = false;
  let heard = true;
  let why: Refusal | undefined;
  // The relay answers this text without waking an object. Silence means that the connection died without a close.
  const pings = setInterval(() => {
    if (!heard) hangUp();
    else if (opened) socket.send('ping');
    heard = false;
  }, PING_MS);
  signal.addEventListener('abort', hangUp);
  socket.on('open', () => {
    opened = true;
    user.onOpen?.((frame) => socket.send(JSON.stringify(frame)));
  });
  socket.on('message', (data) => {
    heard = true;
    const frame = String(data);
    if (frame !== 'pong') user.onFrame(JSON.parse(frame));
  });
  socket.on('unexpected-response', async (_request, response) => {
    why = refusalFromResponse(
      relay,
      response.statusCode ?? 0,
      await text(response).catch(() => ''),
      response.headers['retry-after'],
    );
    hangUp();
  });
  socket.on('error', (error) => {
    why ??= unreachable(relay, error);
  });
  return new Promise((resolve) => {
    socket.on('close', (code) => {
      clearInterval(pings);
      signal.removeEventListener('abort', hangUp);
      resolve({ opened, code, why: why ?? refuse('unavailable', `the socket closed with code ${code}`, 'Reconnect') });
    });
  });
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
