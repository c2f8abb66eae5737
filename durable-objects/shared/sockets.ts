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

/** A socket that has begun to close throws on `send`, and its close handler does the rest. */
export function send(socket: WebSocket, text: string): void {
  if (isOpen(socket)) socket.send(text);
}

export function close(socket: WebSocket, code: number, reason: string): void {
  if (isOpen(socket)) socket.close(code, reason);
}
