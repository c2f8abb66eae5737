import { nsecEncode } from 'nostr-tools/nip19';
import type { KeyPair } from '../protocol/keys.ts';

export const signInLink = (url: string, key: KeyPair): string => `${url}/#key=${nsecEncode(key.secret)}`;

export const keyInLink = (link: string): string | undefined => /#key=(\w+)/.exec(link)?.[1];

export const invitationToSignIn = (link: string): string =>
  `\nOpen this link to sign in as its owner. It holds your key, so keep it to yourself:\n\n  ${link}\n`;
