import { LIMITS } from '../../protocol/limits.ts';
import { CloseCode } from '../../protocol/link.ts';

/** Of each socket that is behind: how much was unread after the last frame, and when its reader last took some. */
const backlogs = new WeakMap<WebSocket, { unread: number; movedAt: number }>();

export function socketPair(): { client: WebSocket; server: WebSocket } {
  const pair = new WebSocketPair();
  return { client: pair[0], server: pair[1] };
}

export function upgraded(client: WebSocket): Response {
  return new Response(null, { status: 101, webSocket: client });
}

export function isOpen(socket: WebSocket): boolean {
  return socket.readyState === WebSocket.OPEN;
}

function hasStoppedReading(socket: WebSocket, unreadBefore: number): boolean {
  const last = backlogs.get(socket);
  const movedAt = last && unreadBefore >= last.unread ? last.movedAt : Date.now();
  backlogs.set(socket, { unread: socket.bufferedAmount, movedAt });
  return unreadBefore > LIMITS.unreadBytes || Date.now() - movedAt > LIMITS.stalledSeconds * 1000;
}

/** Closes a socket that is not being read, since its frames would fill memory. Tells whether it stays open. */
export function keepIfReading(socket: WebSocket, unread: number = socket.bufferedAmount): boolean {
  if (unread <= LIMITS.stalledBytes) {
    backlogs.delete(socket);
    return true;
  }
  if (!hasStoppedReading(socket, unread)) return true;
  close(socket, CloseCode.behind, 'not reading');
  return false;
}

/** Tells whether the socket is still open. */
export function send(socket: WebSocket, text: string): boolean {
  if (!isOpen(socket)) return false;
  const unread = socket.bufferedAmount;
  socket.send(text);
  return keepIfReading(socket, unread);
}

export function close(socket: WebSocket, code: number, reason: string): void {
  if (isOpen(socket)) socket.close(code, reason);
}
