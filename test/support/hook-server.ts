import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterAll } from 'vitest';

const servers = [];

afterAll(() => {
  for (const server of servers.splice(0)) server.close().closeAllConnections();
});

/** An outside web service. It echoes each request, unless `routes` has a handler for its path. */
export async function startHookServer() {
  const [calls, routes] = [[], {}];
  const server = createServer(async (request, response) => {
    const call = { url: request.url, headers: request.headers, body: await text(request) };
    calls.push(call);
    (routes[request.url] ?? (() => response.end(JSON.stringify(call))))(response, call);
  });
  servers.push(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const host = `127.0.0.1:${server.address().port}`;
  return { host, url: `http://${host}`, routes, callsTo: (path) => calls.filter(({ url }) => url.startsWith(path)) };
}
