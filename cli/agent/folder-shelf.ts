import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Shelf } from '../../agent/session.ts';

/** A file for each key, which is replaced whole. Only its user may read the folder. */
export function folderShelf(folder: string): Shelf {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const pathOf = (key: string): string => join(folder, `${key}.json`);
  return {
    get: (key) => (existsSync(pathOf(key)) ? JSON.parse(readFileSync(pathOf(key), 'utf8')) : undefined),
    put(key, value) {
      writeFileSync(`${pathOf(key)}.new`, JSON.stringify(value));
      renameSync(`${pathOf(key)}.new`, pathOf(key));
    },
    delete: (key) => rmSync(pathOf(key), { force: true }),
  };
}
