import type { SessionUpdate } from '@agentclientprotocol/sdk';
import pLimit from 'p-limit';
import { pause } from '../protocol/patience.ts';
import { shownPartOf } from './long-results.ts';
import type { Call, Session } from './session.ts';
import type { Tool, ToolResult } from './tools.ts';
import { callUpdate, resultUpdate } from './updates.ts';

const PARALLEL_CALLS = 8;
const CALLS_PER_REPLY = 64;
const DRAIN_MS = 3000;
// Local servers take any word for a key.
const SHORTEST_KEY = 16;

const failure = (text: string): ToolResult => ({ text, isError: true });

export const INTERRUPTED = failure(
  'This call was interrupted, and may or may not have taken effect. Check before you repeat it.',
);
const CANCELLED = failure('This call was cancelled. It may have taken effect in part.');
const TOO_MANY = failure(`This call was not made: one reply may have ${CALLS_PER_REPLY}.`);

export interface Bench {
  session: Session;
  model: { apiKey?: string };
  signal: AbortSignal;
  emit(update: SessionUpdate): void;
}

/** Not every provider takes an image in a tool's result, so images follow as a message. */
export function settleCall({ session, model, emit }: Bench, { key, id, name }: Call, result: ToolResult): void {
  const { images = [], isError, turn } = result;
  // A command can find the key in the environment that this process began with.
  const { apiKey = '' } = model;
  const text = apiKey.length < SHORTEST_KEY ? result.text : result.text.replaceAll(apiKey, '[the key]');
  const value = shownPartOf(session.shelf, key, text) || (images.length > 0 ? 'The image follows.' : '(no output)');
  const output = { type: isError ? 'error-text' : 'text', value } as const;
  if (images.length > 0)
    session.addPending(images.map(({ data, mimeType }) => ({ type: 'file', data, mediaType: mimeType })));
  const waits = session.turn.waits === 'now' ? 'now' : (turn?.waits ?? session.turn.waits);
  session.append([{ role: 'tool', content: [{ type: 'tool-result', toolCallId: id, toolName: name, output }] }], {
    ...turn,
    waits,
  });
  emit(resultUpdate(key, value, isError));
}

/** A tool that is told to stop has a moment to do so. */
async function resultOf(tool: Tool, { key, input }: Call, signal: AbortSignal): Promise<ToolResult> {
  if (signal.aborted) return CANCELLED;
  const done = new AbortController();
  const abandoned = new Promise<ToolResult>((resolve) =>
    signal.addEventListener('abort', () => void pause(DRAIN_MS, done.signal).then(() => resolve(CANCELLED)), {
      signal: done.signal,
    }),
  );
  try {
    return await Promise.race([tool.run(input as Record<string, unknown>, { key, signal }), abandoned]);
  } catch (error) {
    return signal.aborted ? CANCELLED : failure(`${tool.name} failed: ${(error as Error).message}`);
  } finally {
    done.abort();
  }
}

/** Makes those of the latest calls that have no result, and leaves none open. `wereBegun` if an earlier life may have made them. */
export async function makeCalls(bench: Bench, tools: Tool[], wereBegun: boolean): Promise<void> {
  await pLimit(PARALLEL_CALLS).map(bench.session.latestCalls, async (call, position) => {
    if (call.result) return;
    const tool = tools.find(({ name }) => name === call.name);
    bench.emit(callUpdate(call, tool));
    const refusal = position >= CALLS_PER_REPLY ? TOO_MANY : wereBegun && !tool?.isRepeatable && INTERRUPTED;
    settleCall(
      bench,
      call,
      refusal || (tool ? await resultOf(tool, call, bench.signal) : failure(`There is no tool ${call.name}.`)),
    );
  });
}
