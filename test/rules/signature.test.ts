import { schnorr } from '@noble/curves/secp256k1.js';
import { bytesToHex, hexToBytes } from '@noble/hashes/utils.js';
import * as fc from 'fast-check';
import { verifyEvent } from 'nostr-tools/pure';
import { expect, test } from 'vitest';
import { sign } from '../../protocol/event.ts';
import { parseSecretKey } from '../../protocol/keys.ts';
import { Multiples, sumOf } from '../../protocol/multiples.ts';
import { checkSignature, verifySchnorr } from '../../protocol/signature.ts';
import { signSchnorr } from '../../protocol/signing.ts';

const { Fn, Fp, BASE } = schnorr.Point;
const key = parseSecretKey('07'.repeat(32));
const hex32 = (number) => number.toString(16).padStart(64, '0');
const event = sign({ kind: 9, tags: [], content: 'Hello' }, key, 1);

// Enough good signatures for the key to get its table, which is the path under test.
for (let use = 0; use < 40; use++) checkSignature(event);

test('the table agrees with nostr-tools on good events, and on any one changed digit', async () => {
  const change = fc.option(fc.record({ field: fc.constantFrom('id', 'sig'), at: fc.nat(127), digit: fc.nat(15) }));
  const property = fc.property(fc.string({ unit: 'binary' }), change, (content, changed) => {
    const candidate = sign({ kind: 9, tags: [['t', content]], content }, key, 1);
    if (changed) {
      const digits = [...candidate[changed.field]];
      digits[changed.at % digits.length] = changed.digit.toString(16);
      candidate[changed.field] = digits.join('');
    }
    expect(checkSignature(candidate) === undefined).toBe(verifyEvent({ ...candidate }));
  });
  await fc.assert(property, { seed: 340, numRuns: 120 });
});

/** A signature that satisfies the equation for the nonce k, whatever the parity of its point. */
function signWithNonce(k, r = BASE.multiply(k).x) {
  const secret = BigInt(`0x${bytesToHex(key.secret)}`);
  const d = BASE.multiply(secret).y % 2n === 0n ? secret : Fn.neg(secret);
  const challenge = schnorr.utils.taggedHash('BIP0340/challenge', hexToBytes(hex32(r) + key.pubkey + event.id));
  return hex32(r) + hex32(Fn.create(k + BigInt(`0x${bytesToHex(challenge)}`) * d));
}

const evenNonce = BASE.multiply(5n).y % 2n === 0n ? 5n : Fn.neg(5n);

test.each([
  ['a nonce point with even y', signWithNonce(evenNonce), true],
  ['a nonce point with odd y', signWithNonce(Fn.neg(evenNonce)), false],
  ['a nonce point at infinity', signWithNonce(0n, 1n), false],
  ['r of zero', signWithNonce(0n, 0n), false],
  ['r equal to the field size', hex32(Fp.ORDER) + event.sig.slice(64), false],
  ['s equal to the group order', event.sig.slice(0, 64) + hex32(Fn.ORDER), false],
])('%s', (_name, sig, valid) => {
  expect(verifySchnorr(sig, event.id, key.pubkey)).toBe(valid);
});

test('a key that is not on the curve verifies nothing', () => {
  expect(verifySchnorr(event.sig, event.id, 'f'.repeat(64))).toBe(false);
});

test("a signature is byte for byte the library's, also with a key that has signed before", async () => {
  const bytes = fc.uint8Array({ minLength: 32, maxLength: 32 });
  const property = fc.property(fc.bigInt({ min: 1n, max: Fn.ORDER - 1n }), bytes, bytes, (secret, one, other) => {
    const signer = parseSecretKey(hex32(secret));
    for (const [message, randomness] of [
      [one, other],
      [other, one],
    ])
      expect(signSchnorr(message.toHex(), signer, randomness)).toBe(
        schnorr.sign(message, signer.secret, randomness).toHex(),
      );
  });
  await fc.assert(property, { seed: 340, numRuns: 60 });
});

test.each([6, 8])("a sum from a table of %i bits is the library's product, also at the digits' edges", async (bits) => {
  const point = BASE.multiply(0xfacen);
  const table = new Multiples(point, bits);
  const repeated = ['80', '7f', 'ff', '20', '1f', '01'].map((byte) => Fn.create(BigInt(`0x${byte.repeat(32)}`)));
  const examples = [1n, 32n, 128n, 2n ** 255n, Fn.ORDER - 1n, ...repeated].map((scalar) => [scalar]);
  const property = fc.property(fc.bigInt({ min: 1n, max: Fn.ORDER - 1n }), (scalar) => {
    expect(sumOf(table.termsOf(scalar))).toEqual(point.multiply(scalar).toAffine());
  });
  await fc.assert(property, { seed: 340, numRuns: 200, examples });
});

test('a sum that meets a point or its negation again gives no answer', () => {
  const [one, two, three, five] = [1n, 2n, 3n, 5n].map((scalar) => BASE.multiply(scalar).toAffine());
  expect(sumOf([two, three])).toEqual(five);
  expect(sumOf([one, two, three, five])).toBeUndefined();
  expect(sumOf([one, two, { ...three, y: -three.y }, five])).toBeUndefined();
});
