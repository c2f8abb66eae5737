import { existsSync } from 'node:fs';
import { open, rename, rm } from 'node:fs/promises';
import { promisify } from 'node:util';
import { zstdCompress } from 'node:zlib';
import { Encrypter } from 'age-encryption';
import { quoted, type Refusal, refuse } from '../../protocol/refusal.ts';
import { unlessRefused } from './failure.ts';
import { ARCHIVE_FORMAT, type ArchiveRecord, CHUNK_BYTES, type Header, LENGTH_BYTES } from './records.ts';

const compress = promisify(zstdCompress);

export function checkUnused(path: string): Refusal | undefined {
  return existsSync(path) ? refuse('conflict', `${quoted(path)} exists already`, 'Name another file') : undefined;
}

async function* contentsOf(header: Header, records: AsyncIterable<ArchiveRecord>): AsyncGenerator<string | Uint8Array> {
  const { relay, owner } = header.keys;
  const keys = { relay: relay.secret.toHex(), owner: owner.secret.toHex() };
  yield JSON.stringify({ format: ARCHIVE_FORMAT, ...header, keys });
  for await (const record of records) {
    yield JSON.stringify({ ...record, bytes: undefined });
    if (record.type === 'file') yield record.bytes;
  }
  yield JSON.stringify({ type: 'end' });
}

/** Each frame is its length, and its content in Zstandard. */
export async function* framed(
  contents: AsyncIterable<string | Uint8Array> | Iterable<string | Uint8Array>,
): AsyncGenerator<Uint8Array> {
  let written = 0;
  for await (const content of contents) {
    const [length, packed] = [Buffer.alloc(LENGTH_BYTES), await compress(content)];
    length.writeUInt32BE(packed.length);
    yield* [length, packed];
    written += LENGTH_BYTES + packed.length;
  }
  yield new Uint8Array(CHUNK_BYTES - (written % CHUNK_BYTES));
}

/** The file gets its name only once it is whole, so that nothing else can pass for a backup. */
export async function writeArchive(
  path: string,
  passphrase: string,
  header: Header,
  records: AsyncIterable<ArchiveRecord>,
): Promise<void> {
  const encrypter = new Encrypter();
  encrypter.setPassphrase(passphrase);
  const partial = `${path}.${header.id}.partial`;
  try {
    {
      await using file = await open(partial, 'wx', 0o600);
      await file.writeFile(await encrypter.encrypt(ReadableStream.from(framed(contentsOf(header, records)))));
      await file.sync();
    }
    unlessRefused(checkUnused(path));
    await rename(partial, path);
  } finally {
    await rm(partial, { force: true });
  }
}
