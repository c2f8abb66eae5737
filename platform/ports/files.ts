import type { Ports } from '../../operations/ports.ts';
import { isRefusal, type Outcome, refuse, unknownFile } from '../../protocol/refusal.ts';
import type { FileView } from '../../protocol/views.ts';
import { type ByteRange, type FileStore, storeOf } from '../file-store.ts';
import { fileView, findReadableFiles, removeFile, storeFile } from '../files.ts';
import { checkRate } from '../rate-limit.ts';
import type { Call } from './call.ts';

export interface OpenFile {
  file: FileView;
  read(range?: ByteRange): ReturnType<FileStore['get']>;
}

export async function openFile({ env, objects, caller, origin }: Call, sha256: string): Promise<Outcome<OpenFile>> {
  const stored = (await findReadableFiles(env, objects, caller.identity, [sha256])).get(sha256);
  if (!stored) return unknownFile(sha256);
  const store = storeOf(env, stored.object);
  return isRefusal(store)
    ? store
    : { file: fileView(stored, origin), read: (range) => store.get(stored.object, range) };
}

export function filePorts(call: Call): Ports['files'] {
  const { env, origin } = call;
  const { pubkey } = call.caller.identity;
  return {
    async store(upload) {
      const stored = checkRate(env, pubkey, 'messages') ?? (await storeFile(env, pubkey, upload));
      return isRefusal(stored) ? stored : fileView(stored, origin);
    },
    async read(sha256, offset, wanted) {
      const opened = await openFile(call, sha256);
      if (isRefusal(opened)) return opened;
      const { file } = opened;
      const length = Math.min(wanted, file.size - offset);
      if (length < 0)
        return refuse('invalid_input', `the offset is past the file's ${file.size} bytes`, 'Use next_offset');
      const bytes = length === 0 ? new Uint8Array() : await (await opened.read({ offset, length }))?.bytes();
      return bytes ? { file, bytes } : unknownFile(sha256);
    },
    remove: async (sha256) => (await removeFile(env, pubkey, sha256)) ?? { deleted: true },
  };
}
