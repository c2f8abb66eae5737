import type { Relay } from '../../client/relay.ts';
import type { Line, Listener } from '../../client/socket.ts';
import { SOCKET_PROTOCOL } from '../../protocol/auth-events.ts';

const CLOSED_ABRUPTLY = 1006;

/** In a browser, which does not say why a handshake was refused. */
export function dial({ credential }: Relay, url: string, { onOpen, onText, onClose }: Listener): Line {
  // The Nostr socket authenticates by itself.
  const takesSession = 'session' in credential && new URL(url).pathname !== '/';
  const socket = new WebSocket(url.replace(/^http/, 'ws'), takesSession ? [SOCKET_PROTOCOL, credential.session] : []);
  const ended = new AbortController();
  const { signal } = ended;
  // It does not wait for the other end, which may be gone.
  function end(code: number): void {
    if (signal.aborted) return;
    ended.abort();
    socket.close();
    onClose(code);
  }
  const hangUp = (): void => end(CLOSED_ABRUPTLY);
  socket.addEventListener('open', onOpen, { signal });
  socket.addEventListener('message', ({ data }) => onText(data), { signal });
  socket.addEventListener('close', ({ code }) => end(code), { signal });
  addEventListener('offline', hangUp, { signal });
  return { send: (text) => socket.send(text), hangUp };
}
