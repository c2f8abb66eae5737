import { parseSecretKey } from '../protocol/keys.ts';
import { isRefusal, type Outcome, type Refusal, refuse } from '../protocol/refusal.ts';
import { type Credential, parseRelayUrl } from './relay.ts';

export type Environment = Record<string, string | undefined>;

/** What a person can give a program. */
export type OwnCredential = Exclude<Credential, { session: string }>;

export const DEFAULT_RELAY_URL = 'http://127.0.0.1:3000';
export const API_KEY_VARIABLE = 'SPROUT_AGENT_API_KEY';
export const CREDENTIAL_VARIABLES = ['SPROUT_PRIVATE_KEY', 'SPROUT_TOKEN'] as const;
/** Set for an agent's process, so that the programs it runs use neither the local owner nor a login. */
export const NO_STORED_CREDENTIAL = 'SPROUT_NO_LOCAL_OWNER';

/** Set by a harness for `sprout mcp`, which then passes calls on to one conversation's tools. */
export const BRIDGE_VARIABLES = { url: 'SPROUT_MCP_URL', authorization: 'SPROUT_MCP_AUTHORIZATION' } as const;

/** Never quotes the value, which may be a secret in the wrong place. */
export function badSetting(fault: string, hint: string): Refusal {
  return refuse('invalid_input', `configuration error: ${fault}`, hint);
}

export const NO_CREDENTIAL = badSetting(
  'neither SPROUT_PRIVATE_KEY nor SPROUT_TOKEN is set',
  'Set one of them to what "sprout mint-token" printed',
);

const isToken = (text: string): boolean => /^[!-~]+$/.test(text);

/** Takes a secret key or a token. */
export function parseCredential(secret: string): OwnCredential | undefined {
  if (secret.startsWith('sprout_')) return isToken(secret) ? { token: secret } : undefined;
  const key = parseSecretKey(secret);
  return key && { key };
}

export function readCredential(env: Environment): Outcome<OwnCredential> | undefined {
  const secret = env.SPROUT_PRIVATE_KEY?.trim();
  const token = env.SPROUT_TOKEN?.trim();
  if (secret) {
    const key = parseSecretKey(secret);
    return key ? { key } : badSetting('SPROUT_PRIVATE_KEY is not a secret key', 'Give an nsec, or 64 hex digits');
  }
  if (!token) return undefined;
  return isToken(token) ? { token } : badSetting('SPROUT_TOKEN is not a token', 'Give one that starts with sprout_');
}

/** The settings that all the programs share. Each is undefined if it is not set. */
export function readRelaySettings(env: Environment): Outcome<{ url?: string; credential?: Credential }> {
  const credential = readCredential(env);
  if (isRefusal(credential)) return credential;
  if (!env.SPROUT_RELAY_URL?.trim()) return { credential };
  const url = parseRelayUrl(env.SPROUT_RELAY_URL);
  return url
    ? { url, credential }
    : badSetting('SPROUT_RELAY_URL is not a URL', 'Start it with ws://, wss://, http:// or https://');
}
