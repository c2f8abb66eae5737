import { createInterface } from 'node:readline';
import { readStandardInput } from './text-file.ts';

/** One line from the terminal, unseen, or else all of standard input. */
export async function readSecret(prompt: string): Promise<string> {
  if (!process.stdin.isTTY) return (await readStandardInput()).trim();
  // With no output, it echoes nothing.
  const lines = createInterface({ input: process.stdin, terminal: true });
  process.stderr.write(prompt);
  const { value = '' } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  process.stderr.write('\n');
  return value.trim();
}
