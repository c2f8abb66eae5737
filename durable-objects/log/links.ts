import type { NostrEvent } from '../../protocol/event.ts';
import { CloseCode, type GatewayFrame, type LinkFrame, type LinkLine } from '../../protocol/link.ts';
import { passesTo } from '../../protocol/steps.ts';
import { close, send, socketPair, upgraded } from '../shared/sockets.ts';
import type { EventLog } from './event-log.ts';

const GATEWAY = 'gateway';
const READER = 'reader';

/** Built by hand, because the events are JSON already. */
function eventsFrame(entries: LinkLine[]): string {
  const parts = entries.map(
    ({ seq, json, audience }) => `{"seq":${seq},"event":${json}${audience ? `,"audience":"${audience}"` : ''}}`,
  );
  return `{"type":"events","entries":[${parts}]}`;
}

export interface LinkRequest {
  /** Resume after this sequence number. Without it, the link starts at the head. */
  after: number | undefined;
  /** The identity that follows this log directly. Without it, the link is a gateway's. */
  reader: string | undefined;
}

export function parseLinkRequest(request: Request): LinkRequest {
  const parameters = new URL(request.url).searchParams;
  const after = parameters.get('after');
  return { after: after === null ? undefined : Number(after), reader: parameters.get('reader') ?? undefined };
}

/** The hibernating sockets on which a log is followed. */
export class Links {
  readonly #ctx: DurableObjectState;
  readonly #log: EventLog;

  constructor(ctx: DurableObjectState, log: EventLog) {
    this.#ctx = ctx;
    this.#log = log;
    ctx.setWebSocketAutoResponse(new WebSocketRequestResponsePair('ping', 'pong'));
  }

  /** Replays and joins the fan-out in one synchronous step, so that no event falls between the two or into both. */
  accept({ after, reader }: LinkRequest, greeting: GatewayFrame[]): Response {
    const { client, server } = socketPair();
    const { head } = this.#log;
    const sendFrame = (frame: LinkFrame): void => server.send(JSON.stringify(frame));
    this.#ctx.acceptWebSocket(server, reader ? [READER, reader] : [GATEWAY]);
    if (!reader) greeting.forEach(sendFrame);
    const missed = this.#log.after(after ?? head);
    if (missed.length > 0) server.send(eventsFrame(missed));
    if ((missed.at(-1)?.seq ?? head) < head) server.close(CloseCode.behind, 'more to replay');
    else sendFrame({ type: 'live', seq: head });
    return upgraded(client);
  }

  fanOut(entries: LinkLine[]): void {
    const sockets = this.#ctx.getWebSockets();
    if (sockets.length === 0) return;
    const frame = eventsFrame(entries);
    for (const socket of sockets) send(socket, frame);
  }

  tellGateways(frame: LinkFrame): void {
    const text = JSON.stringify(frame);
    for (const socket of this.#ctx.getWebSockets(GATEWAY)) send(socket, text);
  }

  passToReaders(passing: NostrEvent[]): void {
    for (const socket of this.#ctx.getWebSockets(READER)) {
      const events = passing.filter((event) => passesTo(this.#readerOf(socket), event));
      if (events.length > 0) send(socket, JSON.stringify({ type: 'passing', events } satisfies LinkFrame));
    }
  }

  closeReaders(losesAccess: (reader: string) => boolean): void {
    for (const socket of this.#ctx.getWebSockets(READER)) {
      if (losesAccess(this.#readerOf(socket))) close(socket, CloseCode.revoked, 'access revoked');
    }
  }

  #readerOf(socket: WebSocket): string {
    return this.#ctx.getTags(socket).find((tag) => tag !== READER) ?? '';
  }
}
