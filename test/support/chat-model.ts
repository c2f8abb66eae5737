import { startModel } from './model-server.ts';

function streamOf({ text, tool, input }) {
  const call = {
    index: 0,
    id: `call_${crypto.randomUUID()}`,
    type: 'function',
    function: { name: tool, arguments: JSON.stringify(input) },
  };
  const chunk = (choices, more) => ({
    id: 'chat',
    object: 'chat.completion.chunk',
    created: 0,
    model: 'scripted',
    choices,
    ...more,
  });
  return [
    chunk([{ index: 0, delta: { role: 'assistant', ...(tool ? { tool_calls: [call] } : { content: text }) } }]),
    chunk([{ index: 0, delta: {}, finish_reason: tool ? 'tool_calls' : 'stop' }]),
    chunk([], { usage: { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15 } }),
  ];
}

/** A scripted model behind OpenAI's chat API. */
export const startChatModel = (decide) =>
  startModel(async ({ messages, tools }) => {
    const said = messages.map(({ role, content }) => ({ role, text: JSON.stringify(content) }));
    const chunks = streamOf(await decide({ said, hasTools: tools?.length > 0 }));
    return [...chunks.map((each) => JSON.stringify(each)), '[DONE]'].map((data) => `data: ${data}\n\n`).join('');
  });
