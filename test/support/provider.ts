import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { afterAll } from 'vitest';
import { WIRE_FORMATS } from './wire-formats.ts';

export const API_KEY = 'key-of-the-provider-0123';

const servers = [];

afterAll(() => {
  for (const server of servers.splice(0)) server.close().closeAllConnections();
});

export const call = (name, input = {}) => ({ calls: [[name, input]] });

/** Gives these replies in turn, and then the last again. One can be a function of the request. */
export function inTurn(...replies) {
  let next = 0;
  return (request) => {
    const reply = replies[Math.min(next++, replies.length - 1)];
    return typeof reply === 'function' ? reply(request) : reply;
  };
}

/** Makes some calls, and then says what they gave. */
export const reporting =
  (...calls) =>
  ({ results }) =>
    results.length > 0 ? results.join('\n') : { calls };

async function respond(format, response, given) {
  const {
    text = '',
    calls = [],
    stop,
    tokens = 10,
    error,
    breaks,
  } = typeof given === 'string' ? { text: given } : given;
  const fault = error === 'denied' ? format.errors.denied(API_KEY) : format.errors[error];
  const type = fault?.body ? 'application/json' : 'text/event-stream';
  response.writeHead(fault?.status ?? 200, { 'Content-Type': type, ...fault?.headers });
  if (fault) return response.end(fault.text ?? JSON.stringify(fault.body));
  const events = format.events({
    texts: typeof text === 'string' ? [text].filter(Boolean) : text,
    calls,
    stop,
    tokens,
  });
  if (!breaks) {
    for await (const event of events) response.write(event);
    return response.end();
  }
  const begun = (await Array.fromAsync(events)).slice(0, -1).join('');
  if (breaks === 'reset') return response.write(begun, () => response.destroy());
  return response.end(begun + (breaks === 'error' ? format.errors.midStream : ''));
}

/**
 * A scripted model behind a provider's API. `decide` gets each request but those for a title, with `last`, what was said
 * since the model's own last words, and `results`, the tools' part of that.
 */
export async function startProvider(decide, { provider = 'openai-compatible', models } = {}) {
  const format = WIRE_FORMATS[provider];
  const [requests, titled] = [[], []];
  const server = createServer(async (request, response) => {
    const path = format.path.exec(request.url);
    const isListing =
      request.method === 'GET' &&
      /^\/v1(beta)?\/models(\?|$)/.test(request.url) &&
      format.keyOf(request.headers) === API_KEY;
    if (isListing && models) return void (models === 'silent' || response.end(JSON.stringify(format.list(models))));
    if (!path) return void response.writeHead(404).end();
    const body = await json(request).catch(() => undefined);
    // A caller that is killed leaves half a request.
    if (!request.complete) return;
    const read = format.read(body, path);
    const since = read.said.slice(read.said.findLastIndex(({ role }) => role === 'assistant') + 1);
    const asked = {
      ...read,
      key: format.keyOf(request.headers),
      names: read.tools.map(({ name }) => name),
      all: read.said.map(({ text }) => text).join('\n'),
      last: since.map(({ text }) => text).join('\n'),
      results: since.flatMap(({ role, text }) => (role === 'tool' ? text : [])),
      closed: once(response, 'close'),
    };
    const isTitle = read.system.startsWith('Give a title');
    (isTitle ? titled : requests).push(asked);
    await respond(format, response, isTitle ? '"A Small Matter".' : await decide(asked));
  });
  servers.push(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  return {
    requests,
    titled,
    setup: { provider, model: 'scripted', base_url: url, api_key: API_KEY },
    env: {
      SPROUT_AGENT_PROVIDER: provider,
      SPROUT_AGENT_MODEL: 'scripted',
      SPROUT_AGENT_BASE_URL: url,
      SPROUT_AGENT_API_KEY: API_KEY,
    },
  };
}
