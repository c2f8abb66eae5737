import { nsecEncode } from 'nostr-tools/nip19';
import type { WorkspaceKeys } from './state.ts';

/** The Worker's setting for each of a workspace's keys. */
export const SECRET_OF = { relay: 'SPROUT_RELAY_KEY', owner: 'SPROUT_OWNER' } as const;

/** It names an archive, and locks the relay until that has been imported. */
export const IMPORT_SECRET = 'SPROUT_IMPORT';

/** The relay is told only the public half of its owner's key. */
export function secretsFor({ relay, owner }: Partial<WorkspaceKeys>): Record<string, string> {
  return {
    ...(relay && { [SECRET_OF.relay]: nsecEncode(relay.secret) }),
    ...(owner && { [SECRET_OF.owner]: owner.pubkey }),
  };
}
