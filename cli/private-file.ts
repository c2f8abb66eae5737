import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { z } from 'zod';
import { badSetting } from '../client/settings.ts';
import { isRefusal, type Outcome, parseJson, parseWith } from '../protocol/refusal.ts';

/** Written beside its place and renamed, so that no reader sees half a file. */
export function writePrivateJson(path: string, value: object): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const beside = `${path}.${crypto.randomUUID()}`;
  writeFileSync(beside, `${JSON.stringify(value, null, 2)}\n`, { mode: 0o600, flush: true });
  renameSync(beside, path);
}

/** Undefined if there is no such file. A refusal never quotes what it holds. */
export function readPrivateJson<Schema extends z.ZodType>(
  path: string,
  schema: Schema,
  hint: string,
): Outcome<z.output<Schema>> | undefined {
  if (!existsSync(path)) return undefined;
  let text: string;
  try {
    text = new TextDecoder().decode(readFileSync(path));
  } catch (error) {
    return badSetting(`cannot read ${path} (${(error as NodeJS.ErrnoException).code})`, 'Check who owns it');
  }
  const json = parseJson(text, path);
  const value = isRefusal(json) ? json : parseWith(schema, json.value, path);
  return isRefusal(value) ? badSetting(value.message, hint) : value;
}
