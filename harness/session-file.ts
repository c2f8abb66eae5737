import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { log } from './log.ts';

const savedSchema = z.object({
  sessionId: z.string(),
  /** A session is of use only to the same agent, in the same folder, until the owner rotates it. */
  origin: z.string(),
  /** The ids of the latest messages that the session has been given or has written. */
  seen: z.array(z.string()),
  /** Turns in a row that went wrong. */
  faults: z.int(),
  title: z.string().optional(),
});

export type SavedSession = z.infer<typeof savedSchema>;

const pathIn = (folder: string): string => join(folder, 'session.json');

/** A session that cannot be found again is rebuilt from its conversation, so a missing or broken file is no fault. */
export function readSession(folder: string): SavedSession | undefined {
  try {
    return savedSchema.parse(JSON.parse(readFileSync(pathIn(folder), 'utf8')));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT')
      log.warn(`${pathIn(folder)} is not valid, so a new session begins`);
    return undefined;
  }
}

export function writeSession(folder: string, saved: SavedSession): void {
  writeFileSync(`${pathIn(folder)}.new`, JSON.stringify(saved));
  renameSync(`${pathIn(folder)}.new`, pathIn(folder));
}
