import { existsSync, readFileSync } from 'node:fs';
import { isRefusal, type Outcome, quoted, refuse } from '../protocol/refusal.ts';

export const readStandardInput = async (): Promise<string> =>
  (await process.stdin.setEncoding('utf8').toArray()).join('');

export function readText(path: string): Outcome<string> {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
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

/** A file's path, or the text itself. One word with a dot or a slash inside is a path, so that a mistyped one is refused. */
export function readPersona(given: string): Outcome<string> {
  if (!existsSync(given) && !/^\S*[./\\]\w+$/.test(given)) return given;
  const text = readText(given);
  return isRefusal(text) ? text : text.replaceAll('\r\n', '\n');
}
