import pLimit from 'p-limit';
import type { QuickJSWASMModule } from 'quickjs-emscripten-core';
import { z } from 'zod';
import { LIMITS } from '../../../protocol/limits.ts';
import { unlessAborted } from '../../../protocol/patience.ts';
import { isRefusal, type Outcome, refusalText } from '../../../protocol/refusal.ts';
import { inEngine, releaseResident } from '../sandbox/engine.ts';
import { Guest, Overrun } from '../sandbox/guest.ts';
import { preludeAround } from '../sandbox/prelude.ts';

const OUTPUT_LENGTH = 64 * 1024;
const MOST_REQUESTS = 200;
const PARALLEL_REQUESTS = 6;

// Its clock and its random numbers come from its messages, so that it can be replayed if it loses its place in the sandbox.
const PRELUDE = preludeAround(`
  let [printed, seed] = [0, 0];
  replaceClock(() => latest.now);
  Math.random = () => {
    seed = (seed + 0x6d2b79f5) | 0;
    let mixed = Math.imul(seed ^ (seed >>> 15), seed | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };

  function print(...values) {
    const text = clipped(values.map(textOf).join(' '), ${OUTPUT_LENGTH});
    if (printed < ${OUTPUT_LENGTH}) say({ says: 'log', text });
    printed += text.length + 1;
  }
  globalThis.console = { log: print, info: print, warn: print, error: print, debug: print };
  globalThis.files = {
    list: () => ask({ request: { type: 'list' } }),
    read: (path) => ask({ request: { type: 'read', path } }),
    write: (path, content) => ask({ request: { type: 'write', path, content } }),
    delete: (path) => ask({ request: { type: 'delete', path } }),
  };
  globalThis.fetch = async (url, init) => {
    const { status, headers, body } = await ask({ request: { ...init, type: 'fetch', url: String(url) } });
    const get = (name) => headers[name.toLowerCase()] ?? null;
    return { status, ok: status >= 200 && status < 300, headers: { get }, text: async () => body, json: async () => parse(body) };
  };

  async function start(first) {
    seed = first.seed;
    try {
      const result = await (await import('script.js')).default(first.input);
      say({ says: 'return', text: result === undefined ? '' : clipped(result, ${OUTPUT_LENGTH}) });
    } catch (error) {
      say({ says: 'throw', text: faultText(error, ${LIMITS.traceTextLength}) });
    }
  }`);

const saidSchema = z.array(
  z.union([
    z.object({ says: z.literal('effect'), id: z.int(), request: z.unknown() }),
    z.object({ says: z.enum(['log', 'return', 'throw']), text: z.string() }),
  ]),
);

/** All here follows from the messages that it has been given. */
class Execution {
  told = 0;
  output = '';
  ending: { says: string; text: string } | undefined;
  readonly requests: { id: number; request: unknown }[] = [];
  readonly #guest: Guest;

  constructor(quickJs: QuickJSWASMModule, source: string) {
    this.#guest = new Guest(quickJs, PRELUDE, source);
  }

  tell(message: string): void {
    this.told++;
    const json = this.#guest.exchange(message);
    if (json.length > LIMITS.journalBytes) throw new Overrun('it sends too much at once');
    for (const said of saidSchema.parse(JSON.parse(json))) {
      if (said.says === 'effect') this.requests.push(said);
      else if (said.says !== 'log') this.ending ??= said;
      else if (this.output.length < OUTPUT_LENGTH) this.output += `${said.text}\n`;
    }
    if (this.requests.length > MOST_REQUESTS)
      throw new Overrun(`it makes more than ${MOST_REQUESTS} calls to files and fetch`);
  }

  dispose(): void {
    this.#guest.dispose();
  }
}

export interface Job {
  author: string;
  /** A module whose default export is called with `input`. */
  source: string;
  input: object;
  serve(request: unknown): Promise<Outcome<{ value: unknown }>>;
  signal: AbortSignal;
}

export interface Executed {
  output: string;
  result?: string;
  fault?: string;
}

async function answerTo({ serve, signal }: Job, { id, request }: Execution['requests'][number]): Promise<string> {
  signal.throwIfAborted();
  const outcome = await serve(request);
  const answer = isRefusal(outcome) ? { error: { message: refusalText(outcome) } } : outcome;
  return JSON.stringify({ ...answer, id, now: Date.now() });
}

export async function execute(job: Job): Promise<Executed> {
  const { author, source, input, signal } = job;
  const messages = [JSON.stringify({ input, now: Date.now(), seed: crypto.getRandomValues(new Int32Array(1))[0] })];
  const catchUp = (execution: Execution) => {
    for (const message of messages.slice(execution.told)) execution.tell(message);
    return { output: execution.output, ending: execution.ending, open: execution.requests.slice(messages.length - 1) };
  };
  let output = '';
  try {
    for (;;) {
      const outcome = await inEngine(author, job, (quickJs) => new Execution(quickJs, source), catchUp);
      if ('fault' in outcome) return { output, fault: outcome.fault };
      const { ending, open } = outcome.result;
      ({ output } = outcome.result);
      if (ending?.says === 'throw') return { output, fault: ending.text };
      if (open.length === 0)
        return ending
          ? { output, result: ending.text }
          : { output, fault: 'it waits for a promise that nothing will settle' };
      messages.push(
        ...(await unlessAborted(
          pLimit(PARALLEL_REQUESTS).map(open, (request) => answerTo(job, request)),
          signal,
        )),
      );
      if (messages.reduce((sum, { length }) => sum + length, 0) > LIMITS.journalBytes)
        return { output, fault: `it has read more than ${LIMITS.journalBytes} bytes` };
    }
  } catch (error) {
    if (signal.aborted) return { output, fault: 'it was stopped, or ran out of time' };
    throw error;
  } finally {
    releaseResident(author, job);
  }
}
