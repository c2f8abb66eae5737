import { sha256 } from '@noble/hashes/sha2.js';
import { utf8ToBytes } from '@noble/hashes/utils.js';
import { decode } from 'nostr-tools/nip19';
import { generateSecretKey, getPublicKey } from 'nostr-tools/pure';

export interface KeyPair {
  secret: Uint8Array;
  pubkey: string;
}

const HEX_KEY = /^[0-9a-f]{64}$/i;
const UUID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

export function newKeyPair(): KeyPair {
  const secret = generateSecretKey();
  return { secret, pubkey: getPublicKey(secret) };
}

/** Takes an nsec or hex. */
export function parseSecretKey(text: string): KeyPair | undefined {
  const trimmed = text.trim();
  try {
    const decoded = HEX_KEY.test(trimmed)
      ? { type: 'nsec' as const, data: Uint8Array.fromHex(trimmed) }
      : decode(trimmed);
    return decoded.type === 'nsec' ? { secret: decoded.data, pubkey: getPublicKey(decoded.data) } : undefined;
  } catch {
    return undefined;
  }
}

/** Takes an npub or hex, and gives lower-case hex. */
export function parsePublicKey(text: string): string | undefined {
  const trimmed = text.trim();
  if (HEX_KEY.test(trimmed)) return trimmed.toLowerCase();
  if (!trimmed.startsWith('npub1')) return undefined;
  try {
    const decoded = decode(trimmed);
    return decoded.type === 'npub' && HEX_KEY.test(decoded.data) ? decoded.data : undefined;
  } catch {
    return undefined;
  }
}

export function isUuid(text: string): boolean {
  return UUID.test(text);
}

/** Takes a UUID in either case. */
export function asUuid(text: string): string | undefined {
  const lowered = text.toLowerCase();
  return isUuid(lowered) ? lowered : undefined;
}

export function sha256Hex(data: string | Uint8Array): string {
  return sha256(typeof data === 'string' ? utf8ToBytes(data) : data).toHex();
}

function uuidFrom(variant: '8' | 'b', parts: string[]): string {
  const hex = sha256Hex(JSON.stringify(parts));
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-8${hex.slice(13, 16)}-${variant}${hex.slice(17, 20)}-${hex.slice(20, 32)}`;
}

/** A version 8 UUID that depends only on its parts, so that repeated work names the same thing. */
export function derivedUuid(...parts: string[]): string {
  return uuidFrom('8', parts);
}

/** The same people always get the same DM. No other channel may take an id of this form, so none can pose as theirs. */
export function dmId(participants: string[]): string {
  return uuidFrom('b', participants.toSorted());
}

export function isDmId(channelId: string): boolean {
  return channelId[14] === '8' && channelId[19] === 'b';
}
