import { PAGE_BYTES, PAGE_ROWS } from '../../platform/archive/snapshot.ts';
import type { StorePage } from '../../protocol/archive.ts';

// An object's key-value entries in a snapshot. No trigger sees them, so they are copied, to keys after all others.

const BEYOND = '\uffff';
const KEPT = `${BEYOND}kept:`;
export const SNAPSHOT_KEY = `${BEYOND}snapshot`;

export const liveEntries = (kv: SyncKvStorage, limit?: number): Iterable<[string, unknown]> =>
  kv.list({ end: BEYOND, limit });

export function deleteEntries(kv: SyncKvStorage, entries: Iterable<[string, unknown]>): void {
  for (const key of Array.from(entries, ([each]) => each)) kv.delete(key);
}

/** JSON, in which each list begins with a word, so that what JSON lacks can be told from it. */
function encode(value: unknown): string {
  const tagged = (each: unknown): unknown => {
    if (each === undefined) return ['undefined'];
    if (typeof each === 'number' && !Number.isFinite(each)) return ['number', `${each}`];
    if (typeof each !== 'object' || each === null) return each;
    if (Array.isArray(each)) return ['list', ...each.map(tagged)];
    if (each instanceof Map) return ['map', ...Array.from(each, tagged)];
    if (Object.getPrototypeOf(each) !== Object.prototype)
      throw new Error(`an archive cannot hold a ${each.constructor.name}`);
    return Object.fromEntries(Object.entries(each).map(([key, field]) => [key, tagged(field)]));
  };
  return JSON.stringify(tagged(value));
}

export function decode(text: string): unknown {
  const plain = (each: unknown): unknown => {
    if (typeof each !== 'object' || each === null) return each;
    if (!Array.isArray(each))
      return Object.fromEntries(Object.entries(each).map(([key, field]) => [key, plain(field)]));
    const [tag, ...items] = each.map(plain);
    if (tag === 'map') return new Map(items as [unknown, unknown][]);
    return tag === 'list' ? items : tag === 'number' ? Number(items[0]) : undefined;
  };
  return plain(JSON.parse(text));
}

/** An export marks several times, so only what has changed is written again. */
export function keepEntries(kv: SyncKvStorage): void {
  const stale = new Set(Array.from(kv.list({ prefix: KEPT }), ([key]) => key));
  for (const [key, value] of liveEntries(kv)) {
    const text = encode(value);
    if (!stale.delete(KEPT + key) || encode(keptEntry(kv, key)) !== text) kv.put(KEPT + key, value);
  }
  for (const key of stale) kv.delete(key);
}

export const keptEntry = <Kept>(kv: SyncKvStorage, key: string): Kept | undefined => kv.get(KEPT + key);

export function releaseEntries(kv: SyncKvStorage): void {
  deleteEntries(kv, kv.list({ start: BEYOND }));
}

export function readEntries(kv: SyncKvStorage, after = ''): { entries: StorePage['entries']; isAll: boolean } {
  const entries: StorePage['entries'] = [];
  let length = 0;
  for (const [key, value] of kv.list({ prefix: KEPT, startAfter: KEPT + after })) {
    if (length >= PAGE_BYTES || entries.length === PAGE_ROWS) return { entries, isAll: false };
    const text = encode(value);
    entries.push([key.slice(KEPT.length), text]);
    length += text.length;
  }
  return { entries, isAll: true };
}
