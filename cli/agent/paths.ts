import { existsSync, lstatSync, readlinkSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { configDir } from '../paths.ts';

const MOST_LINKS = 40;

/** From the folder itself up to the root. */
export const ancestryOf = (path: string): string[] =>
  dirname(path) === path ? [path] : [path, ...ancestryOf(dirname(path))];

export const isInside = (folder: string, path: string): boolean =>
  path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);

/** With all links resolved, also where the file itself does not exist yet. */
export function realPathOf(path: string, links = 0): string {
  if (existsSync(path)) return realpathSync(path);
  const inRealFolder = join(realPathOf(dirname(path), links), basename(path));
  const isDangling = links < MOST_LINKS && lstatSync(inRealFolder, { throwIfNoEntry: false })?.isSymbolicLink();
  return isDangling ? realPathOf(resolve(dirname(inRealFolder), readlinkSync(inRealFolder)), links + 1) : inRealFolder;
}

export const locate = (cwd: string, path: string): string =>
  realPathOf(resolve(cwd, path.replace(/^~(?=\/|$)/, homedir())));

/** A relay's state folder can be anywhere, and is known by the owner's credentials in it. Logins count too. */
export const holdsCredentials = (realPath: string): boolean =>
  isInside(realPathOf(configDir()), realPath) ||
  ancestryOf(realPath).some((folder) => basename(folder) === '.sprout' || existsSync(join(folder, 'owner.json')));
