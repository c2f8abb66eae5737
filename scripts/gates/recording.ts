import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { sha256Hex } from '../../protocol/keys.ts';

const ID = /[0-9a-f]{64}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;
// Where the providers put the pieces of a text or of a call's arguments.
const PIECE = /("(?:text|partial_json|arguments|content|delta)":\s*")((?:[^"\\]|\\.)*)"/g;

export interface Exchange {
  fingerprint: string;
  /** Those of the request, which differ in each run. */
  ids: string[];
  status: number;
  body: string;
}

/** Of all the words of a request, without ids, dates and numbers. Children finish in any order, so the order does not count. */
function fingerprintOf(request: string): string {
  const words =
    request
      .replace(/"id":"[^"]*"/g, '')
      .replace(ID, ' ')
      .replace(/Time: .{25} GMT/g, ' ')
      .replace(/\\n/g, ' ')
      .match(/\p{L}+/gu) ?? [];
  // What the agent is told in every request counts to the letter.
  const { tools, system, instructions, systemInstruction, messages, input } = JSON.parse(request);
  const standing = JSON.stringify([tools, system ?? instructions ?? systemInstruction ?? (messages ?? input)?.[0]]);
  return sha256Hex(standing.replace(ID, ' ') + words.sort().join(' '));
}

const idsIn = (request: string): string[] => [...new Set(request.match(ID))];

/** An id may be split over several events, and keeps its length. So the pieces are joined, changed, and cut again. */
function withIds({ ids: recorded, body }: Exchange, current: string[]): string {
  const renamed = (given: string): string => given.replace(ID, (id) => current[recorded.indexOf(id)] ?? id);
  let rest = renamed(Array.from(body.matchAll(PIECE), ([, , piece]) => piece).join(''));
  const pieced = body.replace(PIECE, (_all, lead: string, { length }: string) => {
    const piece = rest.slice(0, length);
    rest = rest.slice(length);
    return `${lead}${piece}"`;
  });
  return renamed(pieced);
}

/** Stands between the relay and a provider. With `upstream` it records, and without it replays. It stores no header, and so no key. */
export class Recorder {
  exchanges: Exchange[] = [];
  /** A request came that the recording does not have. */
  isStale = false;
  readonly #upstream: string | undefined;
  readonly #open = new Set<Promise<unknown>>();
  readonly #server = createServer((request, response) => {
    const served = this.#serve(request)
      .catch((error: Error) => ({ status: 502, body: JSON.stringify({ error: { message: error.message } }) }))
      .then(({ status, body }) =>
        response
          .writeHead(status, { 'Content-Type': status === 200 ? 'text/event-stream' : 'application/json' })
          .end(body),
      )
      .finally(() => this.#open.delete(served));
    this.#open.add(served);
  });

  constructor(upstream: string | undefined) {
    this.#upstream = upstream;
  }

  /** Gives its base URL. */
  async listen(): Promise<string> {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/provider`;
  }

  async settle(): Promise<void> {
    await Promise.all(this.#open);
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  async #serve(request: IncomingMessage): Promise<Pick<Exchange, 'status' | 'body'>> {
    const sent = await text(request);
    const [fingerprint, ids, { exchanges }] = [fingerprintOf(sent), idsIn(sent), this];
    if (this.#upstream === undefined) {
      const recorded = exchanges.find((exchange) => exchange.fingerprint === fingerprint);
      if (recorded) return { status: recorded.status, body: withIds(recorded, ids) };
      this.isStale = true;
      return { status: 400, body: JSON.stringify({ error: { message: 'the recording is stale' } }) };
    }
    const headers = Object.entries(request.headers).filter(([name]) =>
      /^(x-|anthropic-|authorization|content-type)/.test(name),
    );
    const url = this.#upstream + request.url?.replace('/provider', '');
    const response = await fetch(url, {
      method: 'POST',
      headers: headers as [string, string][],
      body: sent,
      redirect: 'manual',
    });
    const exchange = { fingerprint, ids, status: response.status, body: await response.text() };
    if (response.ok) exchanges.push(exchange);
    return exchange;
  }
}
