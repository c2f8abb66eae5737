import { normalizeZ } from '@noble/curves/abstract/curve.js';
import { schnorr } from '@noble/curves/secp256k1.js';

// Sums of points for verifying, where every value is public. The library's own addition and table lookup take
// constant time and cover every special case, which makes them over twice as slow. Never pass a secret to these.

const { Point } = schnorr;
const { Fp, Fn } = Point;
const P = Fp.ORDER;

export type Affine = { x: bigint; y: bigint };

/** Multiples of one point, such that any multiple of it is the sum of one from each row. */
export class Multiples {
  readonly #bits: number;
  readonly #rows: Affine[][] = [];

  /** Each row stands for `bits` bits of a scalar, at most eight. */
  constructor(point: typeof Point.BASE, bits: number) {
    this.#bits = bits;
    for (let unit = point; this.#rows.length * bits <= Fn.BITS + 1;) {
      const row = [unit];
      let multiple = unit;
      while (row.length < 2 ** (bits - 1)) {
        multiple = multiple.add(unit);
        row.push(multiple);
      }
      this.#rows.push(normalizeZ(Point, row).map((each) => each.toAffine()));
      unit = multiple.double();
    }
  }

  /** Points whose sum is the point times `scalar`. */
  termsOf(scalar: bigint): Affine[] {
    const terms: Affine[] = [];
    const base = 2 ** this.#bits;
    const bytes = Fn.toBytes(scalar);
    // Digits are signed, so that a row needs only half of the multiples. `rest` holds the bits that have been read.
    let [rest, restBits, unread] = [0, 0, bytes.length];
    for (const row of this.#rows) {
      if (restBits < this.#bits) [rest, restBits] = [rest + ((bytes[--unread] ?? 0) << restBits), restBits + 8];
      const digit = ((rest + base / 2) % base) - base / 2;
      const term = digit === 0 ? undefined : row[Math.abs(digit) - 1];
      if (term) terms.push(digit < 0 ? { x: term.x, y: -term.y } : term);
      rest = (rest - digit) / base;
      restBits -= this.#bits;
    }
    return terms;
  }
}

/**
 * The chord rule in Jacobian coordinates. It cannot add two points that have the same x, and then gives undefined,
 * since `z` stays zero from there on.
 */
export function sumOf([first, ...others]: Affine[]): Affine | undefined {
  if (!first) return undefined;
  let { x, y } = first;
  let z = 1n;
  for (const term of others) {
    const zz = (z * z) % P;
    const run = (term.x * zz - x) % P;
    const rise = (term.y * ((zz * z) % P) - y) % P;
    const runSquared = (run * run) % P;
    const runCubed = (runSquared * run) % P;
    const scaledX = (x * runSquared) % P;
    x = (rise * rise - runCubed - 2n * scaledX) % P;
    y = (rise * (scaledX - x) - y * runCubed) % P;
    z = (z * run) % P;
  }
  if (z === 0n) return undefined;
  const inverse = Fp.inv(Fp.create(z));
  const inverseSquared = Fp.sqr(inverse);
  return { x: Fp.create(x * inverseSquared), y: Fp.create(y * inverseSquared * inverse) };
}
