import { kindOfObject } from '../../protocol/archive.ts';
import type { ArchiveRecord } from './records.ts';

const TERMINAL_MS = 200;
const LOG_MS = 5000;

export const isLog = (store: string): boolean => ['channel', 'workspace'].includes(kindOfObject(store));

/** What has passed so far. */
export class Tally {
  readonly stores = new Set<string>();
  events = 0;
  files = 0;

  add(record: ArchiveRecord): void {
    if (record.type === 'file') this.files++;
    else {
      this.stores.add(record.store);
      for (const { table, rows } of record.page.tables) {
        if (table === 'events' && isLog(record.store)) this.events += rows.length;
        if (table === 'small_files') this.files += rows.length;
      }
    }
  }

  toJSON(): Record<'stores' | 'events' | 'files', number> {
    return { stores: this.stores.size, events: this.events, files: this.files };
  }

  toString(): string {
    return `${this.events} events and ${this.files} files in ${this.stores.size} stores`;
  }
}

/** One line on standard error, which a terminal overwrites and a log gets now and then. */
export class Progress implements Disposable {
  readonly #activity: string;
  #shownAt = 0;

  constructor(activity: string) {
    this.#activity = activity;
  }

  show(standing: string): void {
    const { isTTY } = process.stderr;
    if (Date.now() < this.#shownAt + (isTTY ? TERMINAL_MS : LOG_MS)) return;
    this.#shownAt = Date.now();
    const line = `${this.#activity}: ${standing}`;
    process.stderr.write(isTTY ? `\r\x1b[K${line}` : `${line}\n`);
  }

  [Symbol.dispose](): void {
    if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');
  }
}
