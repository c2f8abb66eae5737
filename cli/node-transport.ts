import type { IncomingMessage } from 'node:http';
import type { Incoming, Transport } from '../client/transport.ts';

const asIncoming = (response: IncomingMessage): Incoming => ({
  status: response.statusCode ?? 0,
  headers: { get: (name) => response.headersDistinct[name.toLowerCase()]?.join(', ') ?? null },
  text: async () => (await response.setEncoding('utf8').toArray()).join(''),
});

/** A process's first `fetch` takes longer than all the rest of a command. */
export const byNodeHttp: Transport = (url, { body, ...options }) => {
  const { request } = url.startsWith('https:')
    ? process.getBuiltinModule('node:https')
    : process.getBuiltinModule('node:http');
  return new Promise((resolve, reject) => {
    request(url, options, (response) => resolve(asIncoming(response)))
      .on('error', reject)
      .end(body);
  });
};
