import { hash } from 'node:crypto';
import { z } from 'zod';
import type { Rows } from '../../protocol/archive.ts';
import { eventSchema } from '../../protocol/event.ts';
import { isRefusal, parseJson } from '../../protocol/refusal.ts';
import { checkSignature } from '../../protocol/signature.ts';
import { ArchiveReader, damaged } from './reader.ts';
import type { Header } from './records.ts';
import { Progress, Tally } from './tally.ts';

// The index holds each event again. Past this many, checking twice is better than more memory.
const REMEMBERED_EVENTS = 2 ** 21;
const EVENT_COLUMNS = ['json', 'edit'];

// The limits on what a client may send do not bind the relay's own records, such as a long list of members.
const storedEventSchema = eventSchema.extend({ tags: z.array(z.array(z.string())) });

export interface Checked {
  header: Header;
  tally: Tally;
  records: number;
  /** Of those that R2 kept. */
  largestFile: number;
}

function isSigned(text: string): boolean {
  const json = parseJson(text, 'event');
  const event = isRefusal(json) ? undefined : storedEventSchema.safeParse(json.value).data;
  return event !== undefined && checkSignature(event) === undefined;
}

/** Gives the position of the first event whose signature does not hold. */
function findForged({ columns, rows }: Rows, verified: Set<string>): string | undefined {
  const places = EVENT_COLUMNS.map((column) => columns.indexOf(column));
  for (const row of rows) {
    for (const text of places.flatMap((place) => row[place] ?? [])) {
      const digest = hash('sha256', `${text}`, 'base64');
      if (!verified.has(digest) && !isSigned(`${text}`)) return `${row[0]}`;
      if (verified.size < REMEMBERED_EVENTS) verified.add(digest);
    }
  }
  return undefined;
}

/** Reads the whole archive, so that nothing is written from one that would fail on the way. */
export async function checkArchive(path: string, passphrase: string): Promise<Checked> {
  await using reader = await ArchiveReader.open(path, passphrase);
  using progress = new Progress('Checking');
  const checked = { header: await reader.header(), tally: new Tally(), records: 0, largestFile: 0 };
  const verified = new Set<string>();
  for await (const record of reader.records()) {
    if (record.type === 'file') {
      if (hash('sha256', record.bytes) !== record.sha256)
        throw damaged(path, `has been altered: the file ${record.sha256} does not match its hash`);
      checked.largestFile = Math.max(checked.largestFile, record.bytes.length);
    } else {
      for (const rows of record.page.tables.filter(({ table }) => table === 'events')) {
        const forged = findForged(rows, verified);
        if (forged) throw damaged(path, `has been altered: event ${forged} of ${record.store} has a bad signature`);
      }
    }
    checked.records++;
    checked.tally.add(record);
    progress.show(`${checked.tally}`);
  }
  return checked;
}
