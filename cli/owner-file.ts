import { join } from 'node:path';
import { z } from 'zod';
import type { Outcome } from '../protocol/refusal.ts';
import { readPrivateJson } from './private-file.ts';

const ownerSchema = z.object({
  url: z.string(),
  pubkey: z.string(),
  nsec: z.string(),
  token: z.string(),
  sign_in_url: z.string(),
});

/** What a local relay writes about its owner. */
export type OwnerFile = z.infer<typeof ownerSchema>;

export const ownerPath = (stateDir: string): string => join(stateDir, 'owner.json');

export function readOwnerFile(stateDir: string): Outcome<OwnerFile> | undefined {
  return readPrivateJson(ownerPath(stateDir), ownerSchema, 'Restore the file, or delete it and start the relay again');
}
