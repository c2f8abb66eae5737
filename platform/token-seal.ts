import { gcm } from '@noble/ciphers/aes.js';
import { managedNonce } from '@noble/ciphers/utils.js';
import { randomBytes } from '@noble/hashes/utils.js';
import { sha256Hex } from '../protocol/keys.ts';

// A token is 256 random bits, so a plain hash derives from it safely. The two labels keep the hash that D1 stores
// from revealing the key that opens the seal.

export function newToken(): string {
  return `sprout_${randomBytes(32).toHex()}`;
}

export function tokenHash(token: string): string {
  return sha256Hex(`lookup:${token}`);
}

const cipherOf = (token: string) => managedNonce(gcm)(Uint8Array.fromHex(sha256Hex(`seal:${token}`)));

export function sealKey(secret: Uint8Array, token: string): string {
  return cipherOf(token).encrypt(secret).toHex();
}

export function unsealKey(sealed: string, token: string): Uint8Array {
  return cipherOf(token).decrypt(Uint8Array.fromHex(sealed));
}
