import { schnorr } from '@noble/curves/secp256k1.js';
import { hexToNumber } from '@noble/curves/utils.js';
import { LRUCache } from 'lru-cache';
import { serializeEvent } from 'nostr-tools/pure';
import type { NostrEvent } from './event.ts';
import { sha256Hex } from './keys.ts';
import { Multiples, sumOf } from './multiples.ts';
import { type Refusal, refuse } from './refusal.ts';
import { challengeOf } from './signing.ts';

const { Point, utils } = schnorr;

// A table of multiples makes verifying about five times as fast, but takes milliseconds and 200 KB to build.
// So only keys that keep signing get one, and only so many at a time.
const USES_BEFORE_TABLE = 16;
const AUTHOR_BITS = 6;
const GENERATOR_BITS = 8;
const uses = new LRUCache<string, number>({ max: 4096 });
const tables = new LRUCache<string, Multiples>({ max: 64 });
let generator: Multiples | undefined;

/** BIP-340's verification, with both multiplications done by table. Undefined if that cannot decide. */
function verifyByTable(sig: string, message: string, pubkey: string, author: Multiples): boolean | undefined {
  const r = hexToNumber(sig.slice(0, 64));
  const s = hexToNumber(sig.slice(64));
  if (!Point.Fp.isValidNot0(r) || !Point.Fn.isValidNot0(s)) return false;
  const e = challengeOf(sig.slice(0, 64), pubkey, message);
  generator ??= new Multiples(Point.BASE, GENERATOR_BITS);
  const nonce = sumOf(generator.termsOf(s).concat(author.termsOf(Point.Fn.neg(e))));
  return nonce && nonce.x === r && nonce.y % 2n === 0n;
}

function countUse(pubkey: string): void {
  const count = (uses.get(pubkey) ?? 0) + 1;
  uses.set(pubkey, count % USES_BEFORE_TABLE);
  if (count === USES_BEFORE_TABLE) tables.set(pubkey, new Multiples(utils.lift_x(hexToNumber(pubkey)), AUTHOR_BITS));
}

/** All three are lower-case hex of the right length. */
export function verifySchnorr(sig: string, message: string, pubkey: string): boolean {
  const table = tables.get(pubkey);
  const byTable = table && verifyByTable(sig, message, pubkey, table);
  if (byTable !== undefined) return byTable;
  const valid = schnorr.verify(Uint8Array.fromHex(sig), Uint8Array.fromHex(message), Uint8Array.fromHex(pubkey));
  if (valid) countUse(pubkey);
  return valid;
}

export function checkSignature(event: NostrEvent): Refusal | undefined {
  if (sha256Hex(serializeEvent(event)) !== event.id) {
    return refuse('bad_signature', "bad event id: it is not the hash of the event's fields", 'Sign the event again');
  }
  if (!verifySchnorr(event.sig, event.id, event.pubkey)) {
    return refuse('bad_signature', "bad signature: it was not made by the event's pubkey", 'Sign the event again');
  }
  return undefined;
}
