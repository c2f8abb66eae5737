import { readFile } from 'node:fs/promises';
import { type Outcome, quoted, refuse } from '../protocol/refusal.ts';

export async function readText(path: string): Promise<Outcome<string>> {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(await readFile(path));
  } catch (error) {
    return error instanceof TypeError
      ? refuse('invalid_input', `${quoted(path)} is not UTF-8 text`, 'Save it as that')
      : refuse(
          'invalid_input',
          `cannot read ${quoted(path)} (${(error as NodeJS.ErrnoException).code})`,
          'Check the path',
        );
  }
}
