import { createAnthropic } from '@ai-sdk/anthropic';
import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { createOpenAI } from '@ai-sdk/openai';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { jsonSchema, type LanguageModel, type ModelMessage, streamText } from 'ai';
import { backoffMs } from '../protocol/backoff.ts';
import type { ProviderAccess } from '../protocol/hosting.ts';
import { pause } from '../protocol/patience.ts';
import type { Usage } from '../protocol/steps.ts';
import { faultOf } from './model-faults.ts';
import { baseUrlOf } from './model-list.ts';
import type { Tool } from './tools.ts';

const ATTEMPTS = 3;
// A model that thinks can be silent for minutes.
const SILENCE_MS = 300_000;

// Its warnings go to standard output, which ACP has for itself.
globalThis.AI_SDK_LOG_WARNINGS = false;

export interface ModelSettings extends ProviderAccess {
  model: string;
  contextTokens: number;
}

export interface ModelRequest {
  instructions: string;
  messages: ModelMessage[];
  tools?: Tool[];
  signal: AbortSignal;
  /** `attempt` changes when the text before it is void. */
  onText?(text: string, attempt: number, isThought: boolean): void;
}

export interface Reply {
  /** The model's own, and then the errors of any calls that were malformed. */
  messages: ModelMessage[];
  text: string;
  stop: 'end_turn' | 'max_tokens' | 'refusal';
  usage: Usage;
}

function languageModelOf(settings: ModelSettings): LanguageModel {
  const { provider, model, apiKey } = settings;
  // A redirect would take the key elsewhere.
  const fetch = (input: string | URL | Request, init?: RequestInit) =>
    settings.fetch(input, { ...init, redirect: 'manual' });
  // Without a key, these would look for one in the environment.
  const options = { baseURL: baseUrlOf(settings), apiKey: apiKey ?? 'none', fetch };
  if (provider === 'anthropic') return createAnthropic(options)(model);
  if (provider === 'openai') return createOpenAI(options)(model);
  if (provider === 'google') return createGoogleGenerativeAI(options)(model);
  return createOpenAICompatible({ ...options, apiKey, name: 'compatible', includeUsage: true })(model);
}

async function attemptCall(settings: ModelSettings, request: ModelRequest, attempt: number): Promise<Reply> {
  const { instructions, messages, tools = [], signal, onText } = request;
  const result = streamText({
    model: languageModelOf(settings),
    instructions,
    messages,
    tools: Object.fromEntries(
      tools.map(({ name, description, inputSchema }) => [
        name,
        { description, inputSchema: jsonSchema(inputSchema), strict: false },
      ]),
    ),
    providerOptions: { anthropic: { cacheControl: { type: 'ephemeral' } }, openai: { store: false } },
    maxRetries: 0,
    abortSignal: signal,
    timeout: { firstChunkMs: SILENCE_MS, chunkMs: SILENCE_MS },
    onError: () => {},
  });
  for await (const part of result.stream) {
    if (part.type === 'error') throw part.error;
    if (part.type === 'abort') throw new Error('it fell silent');
    if (part.type === 'text-delta' || part.type === 'reasoning-delta')
      if (part.text) onText?.(part.text, attempt, part.type === 'reasoning-delta');
  }
  const { text, finishReason, rawFinishReason, usage } = await result.finalStep;
  const isWhole = rawFinishReason !== undefined || ['stop', 'tool-calls'].includes(finishReason);
  if (!isWhole || finishReason === 'error') throw new Error(rawFinishReason ?? 'the stream ended early');
  return {
    messages: await result.responseMessages,
    text,
    stop: finishReason === 'length' ? 'max_tokens' : finishReason === 'content-filter' ? 'refusal' : 'end_turn',
    usage: { input_tokens: usage.inputTokens ?? 0, output_tokens: usage.outputTokens ?? 0 },
  };
}

/** One reply. It throws a `ModelFault`, unless `signal` has aborted. */
export async function callModel(settings: ModelSettings, request: ModelRequest, attempts = ATTEMPTS): Promise<Reply> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await attemptCall(settings, request, attempt);
    } catch (error) {
      request.signal.throwIfAborted();
      const fault = faultOf(error, settings.apiKey, new URL(baseUrlOf(settings)).host);
      if (fault.remedy !== 'retry' || attempt === attempts) throw fault;
      await pause((fault.seconds ?? 0) * 1000 + backoffMs(attempt, 400, 5000), request.signal);
    }
  }
}
