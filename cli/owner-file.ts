import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { badSetting } from '../client/settings.ts';
import { isRefusal, type Outcome, parseJson, parseWith } from '../protocol/refusal.ts';

const ownerSchema = z.object({
  url: z.string(),
  pubkey: z.string(),
  nsec: z.string(),
  token: z.string(),
  sign_in_url: z.string(),
});

/** What `npm start` writes about the owner of a local workspace. */
export type OwnerFile = z.infer<typeof ownerSchema>;

export const ownerPath = (stateDir: string): string => join(stateDir, 'owner.json');

export function readOwnerFile(stateDir: string): Outcome<OwnerFile> | undefined {
  const path = ownerPath(stateDir);
  if (!existsSync(path)) return undefined;
  const json = parseJson(new TextDecoder().decode(readFileSync(path)), path);
  const owner = isRefusal(json) ? json : parseWith(ownerSchema, json.value, path);
  return isRefusal(owner)
    ? badSetting(owner.message, 'Restore the file, or delete it and start the relay again')
    : owner;
}
