import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

/** `answer` turns a request's body into the text of an event stream. */
export async function startModel(answer) {
  const requests = [];
  const server = createServer(async (request, response) => {
    if (request.method !== 'POST' || !request.url.startsWith('/v1/')) return void response.writeHead(404).end();
    const body = await json(request);
    requests.push(body);
    const stream = await answer(body);
    response.writeHead(200, { 'Content-Type': 'text/event-stream' }).end(stream);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    requests,
    close: () => server.close().closeAllConnections(),
  };
}
