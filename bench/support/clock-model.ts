import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { machineTime } from './benchmark.ts';

/** A request for an answer, which the benchmark writes piece by piece. */
export interface Asked {
  at: number;
  say(text: string): void;
  end(): void;
}

const chunk = (delta: object, finish_reason: string | null = null): string =>
  `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`;

/** An OpenAI-compatible endpoint that tells when each request came. It answers those for a title by itself. */
export async function startClockModel(onAsked: (asked: Asked) => void): Promise<{ url: string; close(): void }> {
  const server = createServer(async (request, response) => {
    if (request.method !== 'POST') return void response.end(JSON.stringify({ data: [{ id: 'clock' }] }));
    const at = machineTime();
    const { tools } = (await json(request)) as { tools?: unknown[] };
    response.writeHead(200, { 'Content-Type': 'text/event-stream' }).flushHeaders();
    const say = (content: string): void => void response.write(chunk({ content }));
    const end = (): void => void response.end(`${chunk({}, 'stop')}data: [DONE]\n\n`);
    if (tools) return onAsked({ at, say, end });
    say('The time');
    end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections(),
  };
}
