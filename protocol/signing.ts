import { schnorr } from '@noble/curves/secp256k1.js';
import { bytesToNumberBE } from '@noble/curves/utils.js';
import { randomBytes } from '@noble/hashes/utils.js';
import { LRUCache } from 'lru-cache';
import type { KeyPair } from './keys.ts';

const { Point, utils } = schnorr;
const { Fn, Fp, BASE } = Point;

/** BIP-340's challenge. All three are hex. */
export function challengeOf(nonce: string, pubkey: string, message: string): bigint {
  return Fn.create(
    bytesToNumberBE(utils.taggedHash('BIP0340/challenge', Uint8Array.fromHex(nonce + pubkey + message))),
  );
}

/** Whether a key's point has an even y, which is no secret. */
const isEven = new LRUCache<string, boolean>({ max: 4096 });

/** BIP-340 takes the one of a secret and its negation whose point has an even y. */
function scalarOf({ secret, pubkey }: KeyPair): bigint {
  const scalar = bytesToNumberBE(secret);
  if (!isEven.has(pubkey)) {
    const { x, y } = BASE.multiply(scalar).toAffine();
    isEven.set(Fp.toBytes(x).toHex(), y % 2n === 0n);
  }
  return isEven.get(pubkey) ? scalar : Fn.neg(scalar);
}

/**
 * BIP-340's signature, byte for byte as the library makes it. The library derives the public key and verifies
 * its own result each time, which takes five times as long.
 */
export function signSchnorr(message: string, key: KeyPair, randomness: Uint8Array = randomBytes(32)): string {
  const secret = scalarOf(key);
  const masked = Fn.toBytes(secret ^ bytesToNumberBE(utils.taggedHash('BIP0340/aux', randomness)));
  const nonce = Fn.create(
    bytesToNumberBE(utils.taggedHash('BIP0340/nonce', masked, Uint8Array.fromHex(key.pubkey + message))),
  );
  const { x, y } = BASE.multiply(nonce).toAffine();
  const commitment = Fp.toBytes(x).toHex();
  const proof = (y % 2n === 0n ? nonce : Fn.neg(nonce)) + challengeOf(commitment, key.pubkey, message) * secret;
  return commitment + Fn.toBytes(Fn.create(proof)).toHex();
}
