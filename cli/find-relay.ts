import { parseRelayUrl, type Relay } from '../client/relay.ts';
import { DEFAULT_RELAY_URL, NO_CREDENTIAL, NO_STORED_CREDENTIAL, readRelaySettings } from '../client/settings.ts';
import { isRefusal, type Outcome } from '../protocol/refusal.ts';
import { findLogin, isSameRelay } from './logins.ts';
import { readOwnerFile } from './owner-file.ts';

const NOT_LOGGED_IN = { ...NO_CREDENTIAL, hint: `${NO_CREDENTIAL.hint}, or use "sprout login URL"` };

export function findLocalOwner(stateDir: string): Outcome<Relay> | undefined {
  const owner = readOwnerFile(stateDir);
  if (!owner || isRefusal(owner)) return owner;
  const url = parseRelayUrl(owner.url);
  return url ? { url, credential: { token: owner.token } } : undefined;
}

/** By the environment, else as the local owner, else by a login. A stored credential goes to its own relay only. */
export function findRelay(stateDir: string): Outcome<Relay> {
  const settings = readRelaySettings(process.env);
  if (isRefusal(settings)) return settings;
  const { url, credential } = settings;
  if (url && credential) return { url, credential };
  if (process.env[NO_STORED_CREDENTIAL]) return credential ? { url: DEFAULT_RELAY_URL, credential } : NO_CREDENTIAL;
  const local = findLocalOwner(stateDir);
  if (isRefusal(local)) return local;
  if (credential) return { url: local?.url ?? DEFAULT_RELAY_URL, credential };
  if (local && !url) return local;
  // Someone who has logged in to the local relay means to be that identity there.
  return findLogin(url) ?? (local && url && isSameRelay(url, local.url) ? local : NOT_LOGGED_IN);
}
