import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

export const assistantText = (text) => ({
  type: 'message',
  id: `msg_${crypto.randomUUID()}`,
  role: 'assistant',
  content: [{ type: 'output_text', text }],
});

export const functionCall = (namespace, name, input) => ({
  type: 'function_call',
  call_id: `call_${crypto.randomUUID()}`,
  namespace,
  name,
  arguments: JSON.stringify(input),
});

function streamOf(item) {
  const response = { id: `resp_${crypto.randomUUID()}` };
  const usage = { input_tokens: 10, output_tokens: 5, total_tokens: 15 };
  const deltas = (item.content ?? []).map(({ text }) => ({
    type: 'response.output_text.delta',
    item_id: item.id,
    delta: text,
  }));
  return [
    { type: 'response.created', response },
    { type: 'response.output_item.added', item: item.content ? { ...item, content: [] } : item },
    ...deltas,
    { type: 'response.output_item.done', item },
    { type: 'response.completed', response: { ...response, usage } },
  ];
}

/** A scripted model behind OpenAI's Responses API. `decide` turns a request's body into one output item. */
export async function startResponsesModel(decide) {
  const requests = [];
  const server = createServer(async (request, response) => {
    if (request.method !== 'POST') return void response.writeHead(404).end();
    const body = await json(request);
    requests.push(body);
    const events = streamOf(await decide(body));
    response.writeHead(200, { 'Content-Type': 'text/event-stream' });
    response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(''));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    requests,
    close: () => server.close().closeAllConnections(),
  };
}
