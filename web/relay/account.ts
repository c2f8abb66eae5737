import { nsecEncode } from 'nostr-tools/nip19';
import { type Signer, signerOf } from '../../client/relay.ts';
import { type Draft, type NostrEvent, nowSeconds } from '../../protocol/event.ts';
import { type KeyPair, parseSecretKey } from '../../protocol/keys.ts';
import { CONSENT_PATH } from '../../protocol/oauth.ts';
import { pause } from '../../protocol/patience.ts';
import { refuse } from '../../protocol/refusal.ts';
import { load, namesUnder, save } from './stored.ts';

export interface Account {
  pubkey: string;
  /** Without it, an extension holds the key. */
  nsec?: string;
  name?: string;
  /** The invite that it was made for, until it is known to have joined. */
  invite?: string;
}

declare global {
  interface Window {
    /** NIP-07. */
    nostr?: { getPublicKey(): Promise<string>; signEvent(draft: Draft): Promise<NostrEvent> };
  }
}

const ACCOUNTS = 'account:';
const EXTENSION_MS = 3000;
const CURRENT = 'current';
const NOT_SIGNED = refuse('forbidden', 'your extension did not sign', 'Unlock it, and allow this site');

export const isConsentPage = location.pathname === CONSENT_PATH;

export const accountOf = ({ pubkey, secret }: KeyPair): Account => ({ pubkey, nsec: nsecEncode(secret) });

/** Signing in with another key keeps the earlier ones, which may exist nowhere else. */
export const knownAccounts = (): Account[] => namesUnder(ACCOUNTS).map((name) => load(name) as Account);

export function remember(account: Account): void {
  save(ACCOUNTS + account.pubkey, { ...load<Account>(ACCOUNTS + account.pubkey), ...account });
}

export function choose(account: Account): void {
  remember(account);
  save(CURRENT, account.pubkey);
}

export function restartAs(account: Account | undefined): void {
  if (account) choose(account);
  else save(CURRENT, undefined);
  location.replace(isConsentPage ? location.href : '/');
}

export function forget({ pubkey }: Account): void {
  for (const name of [ACCOUNTS + pubkey, ...namesUnder(`${pubkey}:`)]) save(name, undefined);
}

/** Takes a link's secret out of the address bar. */
function followLink(): { invite?: string; isBroken?: boolean } {
  const fragment = new URLSearchParams(location.hash.slice(1));
  if (location.hash) history.replaceState(null, '', location.pathname + location.search);
  const key = parseSecretKey(fragment.get('key') ?? '');
  if (key) choose(accountOf(key));
  return { invite: fragment.get('invite') ?? undefined, isBroken: fragment.has('key') && !key };
}

export const arrival = followLink();

// A link that is pasted over this page loads nothing by itself.
addEventListener('hashchange', () => location.reload());

/** It stays the same for the life of the page. */
export const account = load<Account>(ACCOUNTS + load(CURRENT));

export const myKey = account?.pubkey ?? '';

// Another tab has signed out.
addEventListener('storage', () => account && !load(ACCOUNTS + myKey) && location.replace('/'));

/** The name under which something is stored for this account alone. */
export const mine = (name: string): string => `${myKey}:${name}`;

/** One can arrive after the page has loaded. */
export async function findExtension(): Promise<Window['nostr']> {
  while (!window.nostr && performance.now() < EXTENSION_MS) await pause(50);
  return window.nostr;
}

export function signerFor({ pubkey, nsec }: Account): Signer {
  if (nsec) return signerOf(parseSecretKey(nsec) as KeyPair);
  return {
    pubkey,
    async sign(draft) {
      const event = await (await findExtension())
        ?.signEvent({ created_at: nowSeconds(), ...draft })
        .catch(() => undefined);
      return event?.pubkey === pubkey ? event : NOT_SIGNED;
    },
  };
}
