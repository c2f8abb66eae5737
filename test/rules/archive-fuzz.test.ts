import { hash } from 'node:crypto';
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Encrypter } from 'age-encryption';
import * as fc from 'fast-check';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { checkArchive } from '../../cli/archive/check.ts';
import { Refused } from '../../cli/archive/failure.ts';
import { CHUNK_BYTES } from '../../cli/archive/records.ts';
import { framed, writeArchive } from '../../cli/archive/writer.ts';
import { sign } from '../../protocol/event.ts';
import { newKeyPair } from '../../protocol/keys.ts';
import { LIMITS } from '../../protocol/limits.ts';

const FUZZ = { seed: Number(process.env.ARCHIVE_SEED || 1), numRuns: Number(process.env.ARCHIVE_CASES || 100) };
const PASSPHRASE = 'five quite random short words';

const folder = mkdtempSync(join(tmpdir(), 'sprout-test-'));
const key = newKeyPair();
const event = sign({ kind: 9, tags: [], content: 'Hello' }, key);
// It cannot be compressed, so the archive has several chunks.
const bytes = Buffer.concat(Array.from({ length: 2500 }, (_, n) => hash('sha256', `${n}`, 'buffer')));
const keys = { relay: key.secret.toHex(), owner: key.secret.toHex() };
const header = { format: 1, id: crypto.randomUUID(), taken_at: 1, indexes: 1, keys };
const pageOf = (json, edit = null) => ({
  type: 'page',
  store: 'channel/general',
  page: {
    format: 1,
    tables: [{ table: 'events', columns: ['pos', 'edit', 'json'], rows: [[7, edit, json]] }],
    entries: [],
  },
});
const file = { type: 'file', object: crypto.randomUUID(), sha256: hash('sha256', bytes) };
const RECORDS = [header, pageOf(JSON.stringify(event)), file, bytes, { type: 'end' }];

async function plainOf(records) {
  const contents = records.map((each) => (each instanceof Uint8Array ? each : JSON.stringify(each)));
  return Buffer.concat(await Array.fromAsync(framed(contents)));
}

function encrypted(plain) {
  const encrypter = new Encrypter();
  encrypter.setPassphrase(PASSPHRASE);
  encrypter.setScryptWorkFactor(1);
  return encrypter.encrypt(plain);
}

/** "whole", or why it is refused. Any other error is a crash. */
async function verdictOn(archive, passphrase = PASSPHRASE) {
  const path = join(folder, 'archive');
  writeFileSync(path, archive);
  try {
    await checkArchive(path, passphrase);
    return 'whole';
  } catch (error) {
    expect(error).toBeInstanceOf(Refused);
    return error.message;
  } finally {
    rmSync(path);
    expect(readdirSync(folder)).toEqual([]);
  }
}

const verdictOnRecords = async (records) => verdictOn(await encrypted(await plainOf(records)));
const flipped = (whole, at, bits) => whole.with(at, whole[at] ^ bits);
const placeIn = ({ length }) =>
  fc.oneof(
    fc.nat(400),
    fc.nat(length - 1),
    fc.nat(40).map((back) => length - 1 - back),
  );
const someBits = fc.integer({ min: 1, max: 255 });

let plain, whole, quiet;

beforeAll(async () => {
  quiet = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  plain = await plainOf(RECORDS);
  whole = await encrypted(plain);
});

afterAll(() => {
  quiet.mockRestore();
  rmSync(folder, { recursive: true });
});

test('a whole archive passes, with its passphrase', async () => {
  expect(await verdictOn(whole)).toBe('whole');
  expect(await verdictOn(whole, 'another')).toMatch(/passphrase does not open/);
});

test('a list of members with more tags than a client may send passes', async () => {
  const members = sign({ kind: 39002, tags: Array(LIMITS.tagsPerEvent + 1).fill(['p', key.pubkey]), content: '' }, key);
  expect(await verdictOnRecords(RECORDS.with(1, pageOf(JSON.stringify(members))))).toBe('whole');
});

test('a cut anywhere is named as one', async () => {
  await fc.assert(
    fc.asyncProperty(
      placeIn(whole),
      async (at) => void expect(await verdictOn(whole.slice(0, at))).toMatch(/is cut short/),
    ),
    FUZZ,
  );
  expect(await verdictOn(whole.slice(0, -CHUNK_BYTES - 16))).toMatch(/has lost a part/);
});

test('a changed byte anywhere is refused', () =>
  fc.assert(
    fc.asyncProperty(placeIn(whole), someBits, async (at, bits) => {
      expect(await verdictOn(flipped(whole, at, bits))).toMatch(at < 22 ? /is not an archive/ : /has been altered/);
    }),
    FUZZ,
  ));

test('damage under the encryption gets a verdict, and no crash', () =>
  fc.assert(
    fc.asyncProperty(fc.array(fc.tuple(fc.nat(900), someBits), { minLength: 1 }), async (flips) => {
      await verdictOn(await encrypted(flips.reduce((changed, [at, bits]) => flipped(changed, at, bits), plain)));
    }),
    FUZZ,
  ));

test('any JSON in the place of a record is refused', () =>
  fc.assert(
    fc.asyncProperty(fc.nat(RECORDS.length - 1), fc.jsonValue(), async (at, value) => {
      expect(await verdictOnRecords(RECORDS.with(at, value))).toMatch(/is malformed|has been altered/);
    }),
    FUZZ,
  ));

const forged = JSON.stringify({ ...event, content: 'Forged' });

test.each([
  ['a forged event', RECORDS.with(1, pageOf(forged)), /event 7 of channel\/general has a bad signature/],
  ['a forged edit', RECORDS.with(1, pageOf(JSON.stringify(event), forged)), /has a bad signature/],
  ['a changed file', RECORDS.with(3, bytes.subarray(1)), /does not match its hash/],
  ['no end', RECORDS.slice(0, -1), /is malformed/],
  ['a record that unpacks to 100 MB', RECORDS.with(1, new Uint8Array(1e8)), /cannot be unpacked/],
  ['a newer format', [{ format: 2 }], /newer version of Sprout Edge: its format is 2/],
])('an archive with %s is refused by name', async (_name, records, reason) => {
  expect(await verdictOnRecords(records)).toMatch(reason);
});

test('an export that fails leaves no file', async () => {
  async function* failing() {
    yield { ...file, bytes };
    throw new Error('the relay has gone');
  }
  const written = writeArchive(
    join(folder, 'new'),
    PASSPHRASE,
    { ...header, keys: { relay: key, owner: key } },
    failing(),
  );
  await expect(written).rejects.toThrow('the relay has gone');
  expect(readdirSync(folder)).toEqual([]);
});
