import { runInDurableObject } from 'cloudflare:test';
import { env } from 'cloudflare:workers';
import { vi } from 'vitest';
import { Objects } from '../../platform/objects.ts';
import { indexStub } from './workerd.ts';

const OBJECTS = ['gateway', 'runner', 'agent', 'channel', 'workspace', 'index'];

/** What `work` would be billed for. The rows are those of objects: SQLite's own counts, and one for each key or alarm that is set. */
export async function costOf(work) {
  const prototypes = [];
  await runInDurableObject(indexStub(), (_instance, { storage }) => {
    prototypes.push(...[storage.sql, storage.kv, storage].map(Object.getPrototypeOf));
  });
  const [sql, kv, storage] = prototypes;
  const rows = { rowsWritten: 0, rowsRead: 0 };
  const { exec } = sql;
  const spies = {
    sql: vi.spyOn(sql, 'exec').mockImplementation(function (...args) {
      const cursor = exec.apply(this, args);
      // A cursor knows its counts once it has been read, and tells them only inside its own object.
      queueMicrotask(() => {
        rows.rowsWritten += cursor.rowsWritten;
        rows.rowsRead += cursor.rowsRead;
      });
      return cursor;
    }),
    keys: [vi.spyOn(kv, 'put'), vi.spyOn(kv, 'delete'), vi.spyOn(storage, 'setAlarm')],
    objects: OBJECTS.map((name) => vi.spyOn(Objects.prototype, name)),
    d1: [vi.spyOn(Object.getPrototypeOf(env.DB), 'prepare')],
  };
  const callsOf = (some) => some.reduce((sum, { mock }) => sum + mock.calls.length, 0);
  try {
    await work();
    const rowsWritten = rows.rowsWritten + callsOf(spies.keys);
    return { ...rows, rowsWritten, objectCalls: callsOf(spies.objects), d1Queries: callsOf(spies.d1) };
  } finally {
    for (const spy of Object.values(spies).flat()) spy.mockRestore();
  }
}
