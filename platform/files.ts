import { and, eq } from 'drizzle-orm';
import mime from 'mime/lite';
import type { Upload } from '../operations/ports.ts';
import { nowSeconds } from '../protocol/event.ts';
import type { Identity } from '../protocol/identity.ts';
import { isRefusal, type Outcome, type Refusal, refuse } from '../protocol/refusal.ts';
import type { FileView } from '../protocol/views.ts';
import { amongList, withDatabase } from './d1/database.ts';
import { files } from './d1/schema.ts';
import type { Env } from './env.ts';
import { checkRoom, type FileStore, newObjectName, storeOf } from './file-store.ts';
import type { Objects } from './objects.ts';

export type StoredFile = typeof files.$inferSelect;

const UNKNOWN_TYPE = 'application/octet-stream';

export function fileView({ sha256, name, type, size, uploaded }: StoredFile, origin: string): FileView {
  return { sha256, url: `${origin}/media/${sha256}.${mime.getExtension(type) ?? 'bin'}`, name, type, size, uploaded };
}

function mediaType({ type, name }: Upload): string {
  const declared = /^[\w.+-]{1,100}\/[\w.+-]{1,100}(?=\s*(;|$))/.exec(type?.trim().toLowerCase() ?? '')?.[0];
  // curl labels any body as a form unless told otherwise.
  const saysNothing = !declared || declared === UNKNOWN_TYPE || declared === 'application/x-www-form-urlencoded';
  return saysNothing ? (mime.getType(name ?? '') ?? UNKNOWN_TYPE) : declared;
}

/** Streams the body into the store, and gives its hash. */
async function putHashed(store: FileStore, object: string, { body, size }: Upload): Promise<string> {
  const digest = new crypto.DigestStream('SHA-256');
  const hasher = digest.getWriter();
  const hashing = new TransformStream<Uint8Array, Uint8Array>({
    async transform(chunk, controller) {
      await hasher.write(chunk);
      controller.enqueue(chunk);
    },
    flush: () => hasher.close(),
  });
  const { readable, writable } = new FixedLengthStream(size);
  await Promise.all([body.pipeThrough(hashing).pipeTo(writable), store.put(object, readable)]);
  return new Uint8Array(await digest.digest).toHex();
}

const isUploadOf = (uploader: string, sha256: string) => and(eq(files.sha256, sha256), eq(files.uploader, uploader));

export async function storeFile(env: Env, uploader: string, upload: Upload): Promise<Outcome<StoredFile>> {
  const object = newObjectName(env);
  const store = checkRoom(env, upload.size) ?? storeOf(env, object);
  if (isRefusal(store)) return store;
  const sha256 = await putHashed(store, object, upload);
  if (upload.claims?.some((hashes) => !hashes.includes(sha256))) {
    await store.delete(object);
    return refuse(
      'invalid_input',
      `the file's hash is ${sha256}, which is not the one that was announced`,
      'Send it again',
    );
  }
  const described = { type: mediaType(upload), ...(upload.name !== null && { name: upload.name }) };
  const stored = await withDatabase(env, (db) =>
    db
      .insert(files)
      .values({ sha256, uploader, object, size: upload.size, uploaded: nowSeconds(), ...described })
      .onConflictDoUpdate({ target: [files.sha256, files.uploader], set: described })
      .returning()
      .get(),
  );
  if (stored.object !== object) await store.delete(object);
  return stored;
}

export async function removeFile(env: Env, uploader: string, sha256: string): Promise<Refusal | undefined> {
  const [file] = await withDatabase(env, (db) => db.select().from(files).where(isUploadOf(uploader, sha256)));
  if (!file) return refuse('not_found', 'file not found among your own uploads', 'Only its uploader can delete a file');
  const store = storeOf(env, file.object);
  if (isRefusal(store)) return store;
  // The bytes go first, so that a failure leaves something to try again with.
  await store.delete(file.object);
  await withDatabase(env, (db) => db.delete(files).where(isUploadOf(uploader, sha256)));
  return undefined;
}

/** A file can be read by its uploader, and by those who can read a message that carries it. */
export async function findReadableFiles(
  env: Env,
  objects: Objects,
  reader: Identity,
  hashes: string[],
): Promise<Map<string, StoredFile>> {
  if (hashes.length === 0) return new Map();
  const rows = await withDatabase(env, (db) => db.select().from(files).where(amongList(files.sha256, hashes)));
  const readable = new Map(rows.filter(({ uploader }) => uploader === reader.pubkey).map((row) => [row.sha256, row]));
  const others = hashes.filter((sha256) => !readable.has(sha256));
  if (others.length === 0 || !reader.scopes.includes('files:read')) return readable;
  for (const [sha256, name] of await objects.index((index) => index.carriedFiles(others, reader.pubkey))) {
    const row = rows.find((each) => each.sha256 === sha256);
    // The name is the message's. Another uploader's is their own business.
    if (row) readable.set(sha256, { ...row, name });
  }
  return readable;
}
