import { base64 } from '@scure/base';
import { eq } from 'drizzle-orm';
import { checkFileSize } from '../protocol/attachments.ts';
import { sha256Hex } from '../protocol/keys.ts';
import { LIMITS } from '../protocol/limits.ts';
import { type Outcome, type Refusal, refuse } from '../protocol/refusal.ts';
import { withDatabase } from './d1/database.ts';
import { smallFiles } from './d1/schema.ts';
import type { Env } from './env.ts';

export interface ByteRange {
  offset: number;
  length: number;
}

/** Where the bytes of uploads are kept. */
export interface FileStore {
  /** With `sha256`, it fails unless the bytes have that hash. */
  put(object: string, body: ReadableStream<Uint8Array>, sha256?: string): Promise<unknown>;
  /** Null if the file has just been deleted. */
  get(object: string, range?: ByteRange): Promise<Pick<Response, 'body' | 'bytes'> | null>;
  delete(object: string): Promise<unknown>;
}

// An object's name says where it is, so that small files still open once the relay has a bucket.
const IN_D1 = 'd1:';

const NO_BUCKET = refuse(
  'files_disabled',
  `this relay has no R2 bucket, and so keeps only files of up to ${LIMITS.smallFileBytes} bytes`,
  'Its operator can deploy it with --env files',
);

function d1Store(env: Env): FileStore {
  return {
    async put(object, body, sha256) {
      const bytes = await new Response(body).bytes();
      if (sha256 && sha256Hex(bytes) !== sha256) throw new Error('the bytes do not have the given hash');
      const text = base64.encode(bytes);
      await withDatabase(env, (db) => db.insert(smallFiles).values({ object, base64: text }).onConflictDoNothing());
    },
    async get(object, range) {
      const [row] = await withDatabase(env, (db) => db.select().from(smallFiles).where(eq(smallFiles.object, object)));
      return row
        ? new Response(base64.decode(row.base64).slice(range?.offset, range && range.offset + range.length))
        : null;
    },
    delete: (object) => withDatabase(env, (db) => db.delete(smallFiles).where(eq(smallFiles.object, object))),
  };
}

export function storeOf(env: Env, object: string): Outcome<FileStore> {
  if (object.startsWith(IN_D1)) return d1Store(env);
  const bucket = env.FILES;
  if (!bucket) return NO_BUCKET;
  return {
    put: (name, body, sha256) => bucket.put(name, body, { sha256 }),
    get: (name, range) => bucket.get(name, { range }),
    delete: (name) => bucket.delete(name),
  };
}

export const newObjectName = (env: Env, id: string = crypto.randomUUID()): string => (env.FILES ? '' : IN_D1) + id;

export const checkRoom = (env: Env, size: number): Refusal | undefined =>
  checkFileSize(size) ?? (env.FILES || size <= LIMITS.smallFileBytes ? undefined : NO_BUCKET);
