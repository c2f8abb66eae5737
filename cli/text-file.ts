import { readFile } from 'node:fs/promises';
import { type Outcome, quoted, refuse } from '../protocol/refusal.ts';

export const readText = (path: string): Promise<Outcome<string>> =>
  readFile(path, 'utf8').catch(({ code }: NodeJS.ErrnoException) =>
    refuse('invalid_input', `cannot read ${quoted(path)} (${code})`, 'Check the path'),
  );
