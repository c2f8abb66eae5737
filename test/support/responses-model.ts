import { startModel } from './model-server.ts';

function itemOf({ text, namespace, tool, input }) {
  const id = crypto.randomUUID();
  return tool
    ? { type: 'function_call', call_id: `call_${id}`, namespace, name: tool, arguments: JSON.stringify(input) }
    : { type: 'message', id: `msg_${id}`, role: 'assistant', content: [{ type: 'output_text', text }] };
}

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

/** A scripted model behind OpenAI's Responses API. */
export const startResponsesModel = (decide) =>
  startModel(async ({ input, tools }) => {
    const said = input.map(({ role, content, output }) => ({
      role: output === undefined ? role : 'tool',
      text: JSON.stringify(output ?? content ?? ''),
    }));
    const events = streamOf(itemOf(await decide({ said, hasTools: tools?.length > 0 })));
    return events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');
  });
