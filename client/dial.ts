import { text } from 'node:stream/consumers';
import { WebSocket } from 'ws';
import type { Refusal } from '../protocol/refusal.ts';
import { authorization, type Relay, refusalFromResponse, unreachable } from './relay.ts';
import type { Line, Listener } from './socket.ts';

const HANDSHAKE_MS = 15_000;
const CLOSE_MS = 50;

/** In Node. `package.json` gives a browser another. */
export function dial(relay: Relay, url: string, { onOpen, onText, onClose }: Listener): Line {
  const headers = { Authorization: authorization(relay, url, 'GET') };
  // After its close frame, workerd can leave the connection open until the object hibernates.
  const options = { headers, handshakeTimeout: HANDSHAKE_MS, closeTimeout: CLOSE_MS, perMessageDeflate: false };
  const socket = new WebSocket(url, options);
  let why: Refusal | undefined;
  socket.on('open', onOpen);
  socket.on('message', (data) => onText(String(data)));
  socket.on('unexpected-response', async (_request, response) => {
    why = refusalFromResponse(
      relay,
      response.statusCode ?? 0,
      await text(response).catch(() => ''),
      response.headers['retry-after'],
    );
    socket.terminate();
  });
  socket.on('error', (error) => {
    why ??= unreachable(relay, error);
  });
  socket.on('close', (code) => onClose(code, why));
  return { send: (frame) => socket.send(frame), hangUp: () => socket.terminate() };
}
