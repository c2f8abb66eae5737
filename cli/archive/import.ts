import type { Relay } from '../../client/relay.ts';
import { DATABASE, type ImportAction, type ImportStanding, kindOfObject } from '../../protocol/archive.ts';
import type { Checked } from './check.ts';
import { ArchiveReader, damaged } from './reader.ts';
import type { ArchiveRecord } from './records.ts';
import { batchesOf, call } from './requests.ts';
import { isLog, Progress } from './tally.ts';

/** An archive that has been checked, and the way to read it again. */
export interface Source extends Checked {
  path: string;
  passphrase: string;
}

type Step = [route: string, input: object];

const isIndex = (store: string): boolean => kindOfObject(store) === 'index';

function stepOf(record: ArchiveRecord): Step {
  if (record.type === 'page') return ['page', { store: record.store, page: record.page }];
  return [`file?${new URLSearchParams({ object: record.object, sha256: record.sha256 })}`, record.bytes];
}

const acting = (action: ImportAction, names: string[]): Step[] =>
  batchesOf(names).map((objects) => ['act', { action, objects }]);

/**
 * The archive's own index keeps the order of ties in the feed and in search, so it is used wherever it fits.
 * No object acts before all are loaded.
 */
async function* stepsOf({ path, passphrase, header, tally }: Source, indexes: number): AsyncGenerator<Step> {
  await using reader = await ArchiveReader.open(path, passphrase);
  if ((await reader.header()).id !== header.id) throw damaged(path, 'has been replaced since it was checked');
  const indexFits = indexes === header.indexes;
  for await (const record of reader.records())
    if (indexFits || record.type === 'file' || !isIndex(record.store)) yield stepOf(record);
  const objects = [...tally.stores].filter((store) => store !== DATABASE && !isIndex(store));
  for (const logs of indexFits ? [] : batchesOf(objects.filter(isLog)))
    yield* [...acting('rebuild', logs), ...acting('awaitIndexed', logs)];
  yield* acting('wake', objects);
  yield ['finish', {}];
}

/** Into a relay that has the archive's keys. It goes on from wherever an earlier attempt has got to. */
export async function importInto(url: string, source: Source): Promise<void> {
  const { header, largestFile, records } = source;
  const relay: Relay = { url, credential: { key: header.keys.relay } };
  const { steps: done, indexes } = await call<ImportStanding>(relay, '/import', { archive: header.id, largestFile });
  using progress = new Progress(done > 0 ? 'Resuming' : 'Importing');
  let step = 0;
  for await (const [route, input] of stepsOf(source, indexes)) {
    if (step >= done) {
      await call(relay, `/import/${step}/${route}`, input);
      progress.show(route === 'act' ? 'indexing, and waking the objects' : `${step + 1} of ${records} records`);
    }
    step++;
  }
}
