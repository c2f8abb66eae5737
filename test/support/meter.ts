import { runInDurableObject } from 'cloudflare:test';
import { env } from 'cloudflare:workers';
import { Objects } from '../../platform/objects.ts';
import { indexStub } from './workerd.ts';

export const OBJECTS = ['gateway', 'runner', 'agent', 'channel', 'workspace', 'index'];

/** Every trip to D1 is one of these methods. They give the counts that `raw()`, which Drizzle reads by, drops. */
export const D1_TRIPS = ['_send', '_queryOrThrow'];
export const d1Prototype = () => Object.getPrototypeOf(env.DB.withSession());

/** Has `around` make each call of a method, on top of any spy that is there. Gives a function that ends that. */
export function intercept(prototype, method, around) {
  const inner = prototype[method];
  prototype[method] = function (...args) {
    return around((...given) => inner.apply(this, given), args);
  };
  return () => {
    prototype[method] = inner;
  };
}

/**
 * What `work` would be billed for. `rowsWritten` and `rowsRead` are those of objects: SQLite's own counts, and one for each
 * key or alarm that is set. D1's rows are those that it reports.
 */
export async function billOf(work) {
  const prototypes = [];
  await runInDurableObject(indexStub(), (_instance, { storage }) => {
    prototypes.push(...[storage.sql, storage.kv, storage].map(Object.getPrototypeOf));
  });
  const [sql, kv, storage] = prototypes;
  const queue = Object.getPrototypeOf(env.RUNS);
  const bill = {
    rowsWritten: 0,
    rowsRead: 0,
    objectCalls: 0,
    d1Queries: 0,
    d1RowsWritten: 0,
    d1RowsRead: 0,
    queueMessages: 0,
  };
  const count = (prototype, method, field, amountOf = () => 1) =>
    intercept(prototype, method, (call, args) => {
      bill[field] += amountOf(...args);
      return call(...args);
    });
  const stops = [
    intercept(sql, 'exec', (exec, args) => {
      const cursor = exec(...args);
      // A cursor knows its counts once it has been read, and tells them only inside its own object.
      queueMicrotask(() => {
        bill.rowsWritten += cursor.rowsWritten;
        bill.rowsRead += cursor.rowsRead;
      });
      return cursor;
    }),
    count(kv, 'put', 'rowsWritten'),
    count(kv, 'delete', 'rowsWritten'),
    count(storage, 'setAlarm', 'rowsWritten'),
    ...OBJECTS.map((name) => count(Objects.prototype, name, 'objectCalls')),
    count(Object.getPrototypeOf(env.DB), 'prepare', 'd1Queries'),
    ...D1_TRIPS.map((method) =>
      intercept(d1Prototype(), method, async (send, args) => {
        const results = await send(...args);
        for (const { meta } of [results].flat()) {
          bill.d1RowsWritten += meta.rows_written;
          bill.d1RowsRead += meta.rows_read;
        }
        return results;
      }),
    ),
    count(queue, 'send', 'queueMessages'),
    count(queue, 'sendBatch', 'queueMessages', (messages) => messages.length),
  ];
  try {
    await work();
    return { ...bill };
  } finally {
    for (const stop of stops) stop();
  }
}

/** The part of that which chat's own operations are pinned by. */
export async function costOf(work) {
  const { rowsWritten, rowsRead, objectCalls, d1Queries } = await billOf(work);
  return { rowsWritten, rowsRead, objectCalls, d1Queries };
}
