// Each provider's streaming API, as its own reference describes it. `read` turns a request into one form for all,
// `events` turns a reply into that provider's events, and `errors` are its statuses and bodies.

const blocks = (content) => (typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? []));
const textIn = (content) =>
  blocks(content)
    .map(({ text }) => text ?? '')
    .join('\n');
const halves = (text) => [text.slice(0, text.length / 2), text.slice(text.length / 2)];
const named = (event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;
const plain = (data) => `data: ${typeof data === 'string' ? data : JSON.stringify(data)}\n\n`;
const newId = (prefix) => `${prefix}_${crypto.randomUUID().replaceAll('-', '').slice(0, 24)}`;

const anthropicError = (status, type, message, headers) => ({
  status,
  headers,
  body: { type: 'error', error: { type, message } },
});

const anthropic = {
  path: /^\/v1\/messages$/,
  keyOf: (headers) => headers['x-api-key'],
  list: (ids) => ({ data: ids.map((id) => ({ id, type: 'model' })), has_more: false }),
  read: ({ model, system, messages, tools = [] }) => ({
    model,
    system: textIn(system),
    tools: tools.map(({ name, description, input_schema }) => ({ name, description, schema: input_schema })),
    said: messages.flatMap(({ role, content }) =>
      blocks(content).map((block) => {
        if (block.type === 'tool_result') return { role: 'tool', text: textIn(block.content) };
        return { role, text: block.text ?? '', call: block.name, image: block.source?.data };
      }),
    ),
  }),
  async *events({ texts, calls, stop, tokens }) {
    const usage = { input_tokens: tokens - 4, cache_read_input_tokens: 4, output_tokens: 1 };
    yield named({
      type: 'message_start',
      message: { id: newId('msg'), type: 'message', role: 'assistant', content: [], model: 'scripted', usage },
    });
    yield named({ type: 'ping' });
    let index = -1;
    for await (const text of texts) {
      if (index < 0)
        yield named({ type: 'content_block_start', index: ++index, content_block: { type: 'text', text: '' } });
      yield named({ type: 'content_block_delta', index, delta: { type: 'text_delta', text } });
    }
    if (index === 0) yield named({ type: 'content_block_stop', index });
    for (const [name, input] of calls) {
      yield named({
        type: 'content_block_start',
        index: ++index,
        content_block: { type: 'tool_use', id: newId('toolu'), name, input: {} },
      });
      for (const partial_json of halves(JSON.stringify(input)))
        yield named({ type: 'content_block_delta', index, delta: { type: 'input_json_delta', partial_json } });
      yield named({ type: 'content_block_stop', index });
    }
    const stop_reason =
      { length: 'max_tokens', refusal: 'refusal' }[stop] ?? (calls.length > 0 ? 'tool_use' : 'end_turn');
    yield named({ type: 'message_delta', delta: { stop_reason, stop_sequence: null }, usage: { output_tokens: 5 } }) +
      named({ type: 'message_stop' });
  },
  errors: {
    busy: anthropicError(429, 'rate_limit_error', 'This request would exceed your rate limit', { 'retry-after': '1' }),
    down: anthropicError(529, 'overloaded_error', 'Overloaded'),
    quota: anthropicError(400, 'invalid_request_error', 'Your credit balance is too low to access the Anthropic API.'),
    overflow: anthropicError(400, 'invalid_request_error', 'prompt is too long: 210000 tokens > 200000 maximum'),
    denied: (key) => anthropicError(401, 'authentication_error', `invalid x-api-key ${key}`),
    midStream: named({ type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } }),
  },
};

const openAiError = (status, code, message, headers) => ({
  status,
  headers,
  body: { error: { message, type: code, param: null, code } },
});

const openAiCommon = {
  keyOf: (headers) => headers.authorization?.replace('Bearer ', ''),
  list: (ids) => ({ object: 'list', data: ids.map((id) => ({ id, object: 'model' })) }),
  errors: {
    busy: openAiError(429, 'rate_limit_exceeded', 'Rate limit reached for requests', { 'retry-after': '1' }),
    down: openAiError(503, 'server_error', 'The engine is currently overloaded'),
    quota: openAiError(429, 'insufficient_quota', 'You exceeded your current quota'),
    overflow: openAiError(400, 'context_length_exceeded', "This model's maximum context length is 128000 tokens."),
    invalid: openAiError(400, 'invalid_value', 'This model takes no images'),
    denied: (key) => openAiError(401, 'invalid_api_key', `Incorrect API key provided: ${key}`),
    midStream: plain({ error: { message: 'The server had an error', type: 'server_error', code: null } }),
  },
};

const responses = {
  ...openAiCommon,
  path: /^\/v1\/responses$/,
  read: ({ model, input, tools = [] }) => ({
    model,
    system: textIn(input.find(({ role }) => role === 'system' || role === 'developer')?.content),
    tools: tools.map(({ name, description, parameters }) => ({ name, description, schema: parameters })),
    said: input.flatMap((item) => {
      if (item.type === 'function_call_output') return { role: 'tool', text: textIn(item.output) };
      if (item.type === 'function_call') return { role: 'assistant', text: '', call: item.name };
      const parts = ['user', 'assistant'].includes(item.role) ? blocks(item.content) : [];
      return parts.map((part) => ({ role: item.role, text: part.text ?? '', image: part.image_url?.split(',')[1] }));
    }),
  }),
  async *events({ texts, calls, stop, tokens }) {
    const response = { id: newId('resp'), created_at: 1, model: 'scripted' };
    const message = { type: 'message', id: newId('msg'), role: 'assistant', content: [] };
    yield named({ type: 'response.created', response });
    let [output_index, text] = [0, ''];
    for await (const delta of texts) {
      if (!text) yield named({ type: 'response.output_item.added', output_index, item: message });
      text += delta;
      yield named({ type: 'response.output_text.delta', item_id: message.id, output_index, content_index: 0, delta });
    }
    if (text)
      yield named({
        type: 'response.output_item.done',
        output_index: output_index++,
        item: { ...message, content: [{ type: 'output_text', text, annotations: [] }] },
      });
    for (const [name, input] of calls) {
      const item = {
        type: 'function_call',
        id: newId('fc'),
        call_id: newId('call'),
        name,
        arguments: JSON.stringify(input),
      };
      yield named({ type: 'response.output_item.added', output_index, item: { ...item, arguments: '' } });
      for (const delta of halves(item.arguments))
        yield named({ type: 'response.function_call_arguments.delta', item_id: item.id, output_index, delta });
      yield named({
        type: 'response.output_item.done',
        output_index: output_index++,
        item: { ...item, status: 'completed' },
      });
    }
    const reason = { length: 'max_output_tokens', refusal: 'content_filter' }[stop];
    const usage = { input_tokens: tokens, output_tokens: 5, total_tokens: tokens + 5 };
    yield named({
      type: reason ? 'response.incomplete' : 'response.completed',
      response: { ...response, usage, incomplete_details: reason ? { reason } : null },
    });
  },
  errors: {
    ...openAiCommon.errors,
    // This API has begun its stream by the time that it counts.
    overflow: {
      status: 200,
      text:
        named({ type: 'response.created', response: { id: 'resp_0', created_at: 1, model: 'scripted' } }) +
        named({
          type: 'error',
          sequence_number: 1,
          error: {
            type: 'invalid_request_error',
            code: 'context_length_exceeded',
            message: 'Your input exceeds the context window of this model.',
            param: 'input',
          },
        }),
    },
    midStream: named({
      type: 'response.failed',
      sequence_number: 9,
      response: { error: { code: 'server_error', message: 'The server had an error' } },
    }),
  },
};

const chat = {
  ...openAiCommon,
  path: /^\/v1\/chat\/completions$/,
  read: ({ model, messages, tools = [] }) => ({
    model,
    system: textIn(messages.find(({ role }) => role === 'system')?.content),
    tools: tools.map(({ function: { name, description, parameters } }) => ({ name, description, schema: parameters })),
    said: messages
      .filter(({ role }) => role !== 'system')
      .flatMap(({ role, content, tool_calls = [] }) => [
        ...blocks(content || undefined).map((part) => ({
          role,
          text: part.text ?? '',
          image: part.image_url?.url.split(',')[1],
        })),
        ...tool_calls.map((call) => ({ role, text: '', call: call.function.name })),
      ]),
  }),
  async *events({ texts, calls, stop, tokens }) {
    const chunk = (choices, more) =>
      plain({ id: 'chat', object: 'chat.completion.chunk', created: 1, model: 'scripted', choices, ...more });
    const delta = (change, finish_reason = null) => chunk([{ index: 0, delta: change, finish_reason }]);
    yield delta({ role: 'assistant', content: '' });
    for await (const content of texts) yield delta({ content });
    for (const [index, [name, input]] of calls.entries()) {
      yield delta({ tool_calls: [{ index, id: newId('call'), type: 'function', function: { name, arguments: '' } }] });
      for (const part of halves(typeof input === 'string' ? input : JSON.stringify(input)))
        yield delta({ tool_calls: [{ index, function: { arguments: part } }] });
    }
    const reason = { length: 'length', refusal: 'content_filter' }[stop] ?? (calls.length > 0 ? 'tool_calls' : 'stop');
    yield delta({}, reason) +
      chunk([], { usage: { prompt_tokens: tokens, completion_tokens: 5, total_tokens: tokens + 5 } }) +
      plain('[DONE]');
  },
};

const googleError = (code, status, message, details) => ({
  status: code,
  body: { error: { code, message, status, details } },
});
const exhausted = (quotaId) =>
  googleError(
    429,
    'RESOURCE_EXHAUSTED',
    'You exceeded your current quota, please check your plan and billing details.',
    [
      { '@type': 'type.googleapis.com/google.rpc.QuotaFailure', violations: [{ quotaId }] },
      { '@type': 'type.googleapis.com/google.rpc.RetryInfo', retryDelay: '1s' },
    ],
  );

const google = {
  path: /^\/v1beta\/models\/([^:]+):streamGenerateContent\?alt=sse$/,
  keyOf: (headers) => headers['x-goog-api-key'],
  list: (ids) => ({
    models: [
      ...ids.map((id) => ({ name: `models/${id}`, supportedGenerationMethods: ['generateContent'] })),
      { name: 'models/embedder', supportedGenerationMethods: ['embedContent'] },
    ],
  }),
  read: ({ systemInstruction, contents, tools = [] }, [, model]) => ({
    model,
    system: textIn(systemInstruction?.parts),
    tools: (tools[0]?.functionDeclarations ?? []).map(({ name, description, parameters, parametersJsonSchema }) => ({
      name,
      description,
      schema: parametersJsonSchema ?? parameters,
    })),
    said: contents.flatMap(({ role, parts }) =>
      parts.map(({ text = '', functionCall, functionResponse, inlineData, thoughtSignature }) => {
        if (functionResponse)
          return { role: 'tool', text: functionResponse.response.content ?? functionResponse.response.error };
        return {
          role: role === 'model' ? 'assistant' : role,
          text,
          call: functionCall?.name,
          image: inlineData?.data,
          thoughtSignature,
        };
      }),
    ),
  }),
  async *events({ texts, calls, stop, tokens }) {
    const chunk = (parts, more, usageMetadata) =>
      plain({ candidates: [{ index: 0, content: { role: 'model', parts }, ...more }], usageMetadata });
    for await (const text of texts) yield chunk([{ text }]);
    if (calls.length > 0)
      yield chunk(
        calls.map(([name, args], position) => ({
          functionCall: { name, args },
          ...(position === 0 && { thoughtSignature: 'c2lnbmVk' }),
        })),
      );
    const finishReason = { length: 'MAX_TOKENS', refusal: 'SAFETY' }[stop] ?? 'STOP';
    yield chunk(
      [{ text: '' }],
      { finishReason },
      { promptTokenCount: tokens, candidatesTokenCount: 5, totalTokenCount: tokens + 5 },
    );
  },
  errors: {
    busy: exhausted('GenerateRequestsPerMinutePerProjectPerModel'),
    down: googleError(503, 'UNAVAILABLE', 'The model is overloaded.'),
    quota: exhausted('GenerateRequestsPerDayPerProjectPerModel'),
    overflow: googleError(
      400,
      'INVALID_ARGUMENT',
      'The input token count (1091639) exceeds the maximum number of tokens allowed (1048576).',
    ),
    denied: (key) => googleError(400, 'INVALID_ARGUMENT', `API key not valid: ${key}`),
    midStream: plain({ error: { code: 503, message: 'The model is overloaded.', status: 'UNAVAILABLE' } }),
  },
};

export const WIRE_FORMATS = { anthropic, openai: responses, 'openai-compatible': chat, google };
