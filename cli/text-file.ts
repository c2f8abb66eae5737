import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { isRefusal, type Outcome, quoted, refuse } from '../protocol/refusal.ts';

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

/** A file's path, or the text itself. One word with a dot or a slash inside is a path, so that a mistyped one is refused. */
export async function readPersona(given: string): Promise<Outcome<string>> {
  if (!existsSync(given) && !/^\S*[./\\]\w+$/.test(given)) return given;
  const text = await readText(given);
  return isRefusal(text) ? text : text.replaceAll('\r\n', '\n');
}
