import { openAsBlob } from 'node:fs';
import { stat } from 'node:fs/promises';
import { zstdDecompressSync } from 'node:zlib';
import { Decrypter, type ReadableStreamWithSize } from 'age-encryption';
import type { z } from 'zod';
import { LARGEST_PAGE_BYTES } from '../../protocol/archive.ts';
import { newerFormat } from '../../protocol/formats.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { isRefusal, parseJson, parseWith, quoted, refuse } from '../../protocol/refusal.ts';
import { Refused } from './failure.ts';
import {
  ARCHIVE_FORMAT,
  type ArchiveRecord,
  CHUNK_BYTES,
  formatSchema,
  type Header,
  headerSchema,
  LENGTH_BYTES,
  recordSchema,
} from './records.ts';

const AGE_MAGIC = 'age-encryption.org/v1\n';
// An archive's own header is a tenth of this.
const LONGEST_HEADER = 2048;

export const damaged = (path: string, fault: string): Refused =>
  new Refused(refuse('invalid_input', `the archive ${quoted(path)} ${fault}`, 'Use another copy'));

const cutShort = (path: string): Refused => damaged(path, 'is cut short: its length is not that of a whole archive');

function fillsItsChunks(plain: ReadableStreamWithSize, size: number): boolean {
  try {
    return plain.size(size) % CHUNK_BYTES === 0;
  } catch {
    return false;
  }
}

async function decrypt(path: string, passphrase: string): Promise<ReadableStream<Uint8Array>> {
  const file = (await stat(path)).isFile() ? await openAsBlob(path) : undefined;
  const start = await file?.slice(0, LONGEST_HEADER).text();
  if (!file || !AGE_MAGIC.startsWith(start?.slice(0, AGE_MAGIC.length) ?? ''))
    throw new Refused(refuse('invalid_input', `${quoted(path)} is not an archive`, 'Name a file of "sprout export"'));
  if (file.size < CHUNK_BYTES) throw cutShort(path);
  if (!start?.includes('\n--- ')) throw damaged(path, 'has been altered in its header');
  const decrypter = new Decrypter();
  decrypter.addPassphrase(passphrase);
  const plain = await decrypter.decrypt(file.stream()).catch(({ message }: Error) => {
    if (!message.startsWith('no identity matched')) throw damaged(path, 'has been altered in its header');
    const fault = `the passphrase does not open ${quoted(path)}, unless its header has been altered`;
    throw new Refused(refuse('unauthenticated', fault, 'Give the one that it was exported with'));
  });
  if (fillsItsChunks(plain, file.size)) return plain;
  await plain.cancel();
  throw cutShort(path);
}

/** Reads an archive from its start. It throws `Refused` where it finds the first fault. */
export class ArchiveReader implements AsyncDisposable {
  readonly #path: string;
  readonly #chunks: ReadableStreamDefaultReader<Uint8Array>;
  #unread: Uint8Array = new Uint8Array();

  private constructor(path: string, plain: ReadableStream<Uint8Array>) {
    this.#path = path;
    this.#chunks = plain.getReader();
  }

  static async open(path: string, passphrase: string): Promise<ArchiveReader> {
    return new ArchiveReader(path, await decrypt(path, passphrase));
  }

  async header(): Promise<Header> {
    const value = await this.#json();
    const { format } = this.#parse(formatSchema, value);
    if (format > ARCHIVE_FORMAT)
      throw new Refused(newerFormat(`the archive ${quoted(this.#path)}`, format, ARCHIVE_FORMAT));
    return this.#parse(headerSchema, value);
  }

  /** They follow the header. */
  async *records(): AsyncGenerator<ArchiveRecord> {
    for (;;) {
      const record = this.#parse(recordSchema, await this.#json());
      if (record.type === 'end') break;
      yield record.type === 'file' ? { ...record, bytes: await this.#frame(LIMITS.fileBytes) } : record;
    }
    // Only its last chunk shows that the file ends where it did.
    while (await this.#nextChunk());
  }

  async [Symbol.asyncDispose](): Promise<void> {
    // A stream that has failed says so again here.
    await this.#chunks.cancel().catch(() => {});
  }

  #malformed(fault: string): Refused {
    return damaged(this.#path, `is malformed: ${fault}`);
  }

  #parse<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
    const parsed = parseWith(schema, value, 'record');
    if (isRefusal(parsed)) throw this.#malformed(parsed.message);
    return parsed;
  }

  async #json(): Promise<unknown> {
    const json = parseJson(new TextDecoder().decode(await this.#frame(LARGEST_PAGE_BYTES)), 'record');
    if (isRefusal(json)) throw this.#malformed('a record is not JSON');
    return json.value;
  }

  async #frame(mostBytes: number): Promise<Uint8Array<ArrayBuffer>> {
    const length = (await this.#take(LENGTH_BYTES)).readUInt32BE();
    // What cannot be compressed grows a little.
    if (length > mostBytes * 1.01) throw this.#malformed('a record is too large');
    const packed = await this.#take(length);
    try {
      return zstdDecompressSync(packed, { maxOutputLength: mostBytes });
    } catch {
      throw this.#malformed('a record cannot be unpacked');
    }
  }

  async #take(length: number): Promise<Buffer> {
    const pieces = [this.#unread];
    for (let found = this.#unread.length; found < length;) {
      const chunk = await this.#nextChunk();
      if (!chunk) throw this.#malformed('it has no end');
      pieces.push(chunk);
      found += chunk.length;
    }
    const joined = Buffer.concat(pieces);
    this.#unread = joined.subarray(length);
    return joined.subarray(0, length);
  }

  async #nextChunk(): Promise<Uint8Array | undefined> {
    try {
      return (await this.#chunks.read()).value;
    } catch {
      throw damaged(this.#path, 'has been altered, or has lost a part: it fails its authentication');
    }
  }
}
