import type { Relay } from '../../client/relay.ts';
import {
  type ArchivedFile,
  DATABASE,
  type ExportBegun,
  fileSchema,
  type PageRead,
  type Place,
  pageSchema,
  type Rows,
} from '../../protocol/archive.ts';
import { type KeyPair, parseSecretKey } from '../../protocol/keys.ts';
import { isRefusal, parseWith } from '../../protocol/refusal.ts';
import { unlessRefused } from './failure.ts';
import { markInstant } from './instant.ts';
import type { ArchiveRecord } from './records.ts';
import { call, post } from './requests.ts';
import { Progress, Tally } from './tally.ts';
import { writeArchive } from './writer.ts';

export type OwnersRelay = Relay & { credential: { key: KeyPair } };

export interface Exported {
  tally: Tally;
  takenAt: number;
  heldMs: number;
}

type PageRecord = Extract<ArchiveRecord, { type: 'page' }>;

async function* pagesOf(relay: Relay, id: string, store: string): AsyncGenerator<PageRecord> {
  for (let from: Place | undefined = { part: 0 }; from;) {
    const read: PageRead = await call(relay, `/export/${id}/page`, { store, from });
    // What an import would refuse is better found now.
    yield { type: 'page', store, page: unlessRefused(parseWith(pageSchema, read.page, `page of ${store}`)) };
    from = read.next;
  }
}

/** The name of one that D1 keeps does not fit the schema, and its bytes are among D1's rows. */
function filesInBucket({ table, columns, rows }: Rows): ArchivedFile[] {
  const [object, sha256] = [columns.indexOf('object'), columns.indexOf('sha256')];
  if (table !== 'files') return [];
  return rows.flatMap((row) => fileSchema.safeParse({ object: row[object], sha256: row[sha256] }).data ?? []);
}

async function* recordsOf(relay: Relay, id: string, objects: string[]): AsyncGenerator<ArchiveRecord> {
  for await (const record of pagesOf(relay, id, DATABASE)) {
    yield record;
    for (const file of record.page.tables.flatMap(filesInBucket)) {
      const bytes = await post(relay, `/export/${id}/file`, file);
      // Its uploader has deleted it since.
      if (isRefusal(bytes) && bytes.refused === 'not_found') continue;
      yield { type: 'file', ...file, bytes: unlessRefused(bytes) };
    }
  }
  for (const object of objects) yield* pagesOf(relay, id, object);
}

/** If this fails, the relay's sweep does it. */
async function release(relay: Relay, id: string): Promise<void> {
  const end = (): Promise<{ isUnfinished: boolean }> => call(relay, `/export/${id}/end`, {}, 0);
  try {
    while ((await end()).isUnfinished);
  } catch {}
}

export async function exportWorkspace(
  relay: OwnersRelay,
  path: string,
  passphrase: string,
  signal?: AbortSignal,
): Promise<Exported> {
  const begun = await call<ExportBegun>(relay, '/export', {}, 0);
  const { id, indexes, relaySecret } = begun;
  using progress = new Progress('Exporting');
  try {
    const { objects, at, heldMs } = await markInstant(relay, begun);
    const tally = new Tally();
    async function* counted(): AsyncGenerator<ArchiveRecord> {
      for await (const record of recordsOf(relay, id, objects)) {
        signal?.throwIfAborted();
        tally.add(record);
        progress.show(`${tally} of ${objects.length + 1}`);
        yield record;
      }
    }
    const keys = { relay: parseSecretKey(relaySecret) as KeyPair, owner: relay.credential.key };
    const takenAt = Math.floor(at / 1000);
    await writeArchive(path, passphrase, { id, taken_at: takenAt, indexes, keys }, counted());
    return { tally, takenAt, heldMs };
  } finally {
    await release(relay, id);
  }
}
