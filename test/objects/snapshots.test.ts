import { evictDurableObject, runInDurableObject } from 'cloudflare:test';
import { env } from 'cloudflare:workers';
import { expect, test } from 'vitest';
import { eraseEntries } from '../../durable-objects/shared/snapshot.ts';
import { markDatabase } from '../../platform/archive/database.ts';
import { beginExport, markObjects, tidyExports } from '../../platform/archive/export.ts';
import { Objects } from '../../platform/objects.ts';
import { owner } from '../support/workerd.ts';

const TABLES = `CREATE TABLE numbered (n INTEGER PRIMARY KEY, text TEXT);
  CREATE TABLE named (name TEXT PRIMARY KEY, n INTEGER);
  CREATE TABLE paired (a TEXT, b INTEGER, text TEXT, PRIMARY KEY (a, b)) WITHOUT ROWID;`;
const ROWS = `WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 1500)
  INSERT INTO numbered SELECT n, iif(n % 200 = 0, printf('%.*c', 900000, 'x'), n) FROM s;
  INSERT INTO named SELECT -n, n FROM numbered; INSERT INTO paired SELECT n % 7, n, n FROM numbered;`;
const ODD = { until: Number.POSITIVE_INFINITY, none: undefined, list: ['undefined'], by: new Map([['a', null]]) };

const inside = (stub, work) => runInDurableObject(stub, (_instance, { storage }) => work(storage));
const contentsOf = (stub) =>
  inside(stub, ({ sql, kv }) => ({
    entries: [...kv.list()],
    tables: ['numbered', 'named', 'paired'].map((table) => sql.exec(`SELECT * FROM ${table}`).toArray()),
  }));

async function scratch() {
  const stub = env.AGENT.getByName(crypto.randomUUID());
  await inside(stub, ({ sql }) => void sql.exec(TABLES));
  return stub;
}

test('a snapshot is read as it was marked, whatever is written between its pages, and loads twice as once', async () => {
  const [source, target] = [await scratch(), await scratch()];
  await inside(source, ({ sql, kv }) => {
    sql.exec(ROWS);
    kv.put('odd', ODD);
    for (const n of [1, 2, 3, 4]) kv.put(`long:${n}`, 'é'.repeat(900_000));
  });
  await source.markSnapshot('first', 0);
  await inside(source, ({ sql, kv }) => {
    sql.exec('DELETE FROM named WHERE n = 1');
    kv.delete('long:1');
  });
  const marked = await contentsOf(source).then(({ entries, tables }) => ({
    tables,
    entries: entries.filter(([key]) => key < '~'),
  }));
  await source.markSnapshot('second', 0);
  expect(await source.readSnapshot('first', { part: 0 })).toBeUndefined();

  let pages = 0;
  for (let from = { part: 0 }; from; pages++) {
    await evictDurableObject(source);
    await inside(source, ({ sql, kv }) => {
      sql.exec(`REPLACE INTO named SELECT name, 0 FROM named WHERE n % 11 = ${pages};
        REPLACE INTO paired SELECT a, b, 'new' FROM paired WHERE b % 13 = ${pages};
        UPDATE paired SET b = b + 5000 WHERE b % 17 = ${pages} AND b < 5000;
        DELETE FROM numbered WHERE n % 19 = ${pages}; INSERT INTO numbered VALUES (NULL, 'new');
        UPDATE numbered SET text = 'changed' WHERE n % 23 = ${pages}`);
      kv.put('odd', pages);
      kv.put(`new:${pages}`, pages);
    });
    const { page, next } = await source.readSnapshot('second', from);
    expect(JSON.stringify(page).length).toBeLessThan(5_000_000);
    for (const _ of [1, 2]) expect(await target.loadPage(JSON.parse(JSON.stringify(page)))).toBeUndefined();
    from = next;
  }
  expect(pages).toBeGreaterThan(4);
  expect(await contentsOf(target)).toStrictEqual(marked);
});

test('an object that is held takes no call until its time, though it says at once that it is marked', async () => {
  const [stub, until] = [await scratch(), Date.now() + 1500];
  await stub.markSnapshot('id', until);
  expect(Date.now()).toBeLessThan(until);
  await stub.presence();
  expect(Date.now()).toBeGreaterThanOrEqual(until);
});

test('a runner that ends keeps its snapshot until that is released, and then nothing', async () => {
  const stub = env.RUNNER.getByName('ending');
  await stub.loadPage({ format: 1, tables: [], entries: [['a', '1']] });
  await stub.markSnapshot('id', 0);
  await inside(stub, eraseEntries);
  expect((await stub.readSnapshot('id', { part: 0 })).page).toEqual({ format: 1, tables: [], entries: [['a', '1']] });
  await stub.releaseSnapshot('id');
  expect(await inside(stub, ({ kv }) => [...kv.list()])).toEqual([]);
});

test('the sweep releases the snapshots of an export that was abandoned, and no others', async () => {
  const [{ id: channelId }, objects] = [await owner.channel(), new Objects(env)];
  const { id, objects: names } = await beginExport(env, objects);
  await markObjects(env, objects, id, names, 0);
  await markDatabase(env);
  const LEFT = "SELECT count(*) > 0 AS found FROM sqlite_master WHERE name GLOB 'kept_*'";
  const left = async () => [
    await env.DB.prepare(LEFT).first('found'),
    await inside(env.CHANNEL.getByName(channelId), ({ sql }) => sql.exec(LEFT).one().found),
  ];
  await tidyExports(env, objects);
  expect(await left()).toEqual([1, 1]);
  await env.DB.exec('UPDATE transfers SET touched_at = touched_at - 601');
  await tidyExports(env, objects);
  expect(await left()).toEqual([0, 0]);
});

test.each(['RUNNER', 'AGENT', 'CHANNEL', 'WORKSPACE', 'INDEX'])(
  '%s refuses a newer page, and newer storage',
  async (kind) => {
    const stub = env[kind].getByName('newer');
    expect(await stub.loadPage({ format: 99, tables: [], entries: [] })).toMatchObject({
      message: expect.stringMatching(/newer version of Sprout Edge: its format is 99/),
    });
    await inside(stub, ({ kv }) => kv.put('schema-version', 99));
    await evictDurableObject(stub);
    await expect(async () => env[kind].getByName('newer').wake()).rejects.toThrow(/its format is 99/);
  },
);

test('a caller is told that a store is of a newer format', async () => {
  const channel = await owner.channel();
  await inside(env.CHANNEL.getByName(channel.id), ({ kv }) => kv.put('schema-version', 99));
  await evictDurableObject(env.CHANNEL.getByName(channel.id));
  await expect(owner.post(channel, 'Hello')).rejects.toThrow(/newer version of Sprout Edge: its format is 99/);
});
