import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { z } from 'zod';
import { leftOut } from '../../agent/long-results.ts';
import { defineTool, type Tool, type ToolResult } from '../../agent/tools.ts';
import { endTree } from '../../harness/process-tree.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { pause } from '../../protocol/patience.ts';
import type { Workplace } from './workplace.ts';

const CALL_MARK = 'SPROUT_AGENT_CALL_MARK';
// Something that the command has left running may hold its output open.
const LAST_OUTPUT_MS = 200;

const input = z.strictObject({
  command: z.string().min(1),
  timeout_secs: z.number().positive().max(600).default(120),
});

async function runCommand(cwd: string, command: string, seconds: number, cancel: AbortSignal): Promise<ToolResult> {
  const mark = crypto.randomUUID();
  const child = spawn('bash', ['-c', command], {
    cwd,
    env: { ...process.env, [CALL_MARK]: mark },
    stdio: ['ignore', 'pipe', 'pipe'],
    detached: true,
  });
  const half = LIMITS.keptResultLength / 2 - 100;
  let [head, tail, dropped] = ['', '', 0];
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (text: string) => {
      const room = half - head.length;
      [head, tail] = [head + text.slice(0, room), tail + text.slice(room)];
      dropped += Math.max(0, tail.length - half);
      tail = tail.slice(-half);
    });
  const closed = once(child, 'close').catch(() => {});
  const stop = AbortSignal.any([cancel, AbortSignal.timeout(Math.ceil(seconds * 1000))]);
  const [code, signal] = await once(child, 'exit', { signal: stop }).catch(async (error: unknown) => {
    if (!stop.aborted) throw error;
    await endTree({ pid: child.pid as number, mark, variable: CALL_MARK });
    return [];
  });
  await Promise.race([closed, pause(LAST_OUTPUT_MS)]);
  for (const stream of [child.stdout, child.stderr]) stream.removeAllListeners('data').resume();
  const stopped = cancel.aborted ? 'It was cancelled' : `It was stopped after ${seconds} s`;
  const ending = code === undefined ? stopped : signal ? `It was ended by ${signal}` : `Exit code ${code}`;
  const output = dropped > 0 ? `${head}\n[${leftOut(0, dropped)}]\n${tail}` : head + tail;
  return { text: code === 0 ? output : `${output.trimEnd()}\n[${ending}]`.trimStart(), isError: code !== 0 };
}

export const shellTool = ({ cwd, permissions }: Workplace): Tool =>
  defineTool({
    name: 'shell',
    description: 'Run a command in a new bash, in the working folder. It has no input and no terminal.',
    input,
    kind: 'execute',
    titleOf: ({ command }) => String(command),
    run: async ({ command, timeout_secs }, context) =>
      (await permissions.check('shell', context)) ?? runCommand(cwd, command, timeout_secs, context.signal),
  });
