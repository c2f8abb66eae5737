import { eq } from 'drizzle-orm';
import type { ArchivedFile } from '../../protocol/archive.ts';
import { isRefusal, type Refusal } from '../../protocol/refusal.ts';
import { withDatabase } from '../d1/database.ts';
import { files } from '../d1/schema.ts';
import type { Env } from '../env.ts';
import { checkRoom, newObjectName, storeOf } from '../file-store.ts';

/** For an upload that R2 kept. D1's pages come first, so its row is there, to be told if D1 now keeps its bytes. */
export async function loadFile(
  env: Env,
  { object, sha256 }: ArchivedFile,
  size: number,
  body: ReadableStream<Uint8Array>,
): Promise<Refusal | undefined> {
  const name = newObjectName(env, object);
  const store = checkRoom(env, size) ?? storeOf(env, name);
  if (isRefusal(store)) return store;
  await store.put(name, body, sha256);
  if (name === object) return undefined;
  await withDatabase(env, (db) => db.update(files).set({ object: name }).where(eq(files.object, object)));
  return undefined;
}
