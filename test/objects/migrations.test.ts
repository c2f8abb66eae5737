import { runInDurableObject } from 'cloudflare:test';
import { env } from 'cloudflare:workers';
import { expect, test } from 'vitest';
import { migrate as migrateObject } from '../../durable-objects/shared/schema.ts';
import { migrate } from '../../platform/d1/migrate.ts';

test('two isolates can migrate an empty D1 at once, and a newer D1 is refused', async () => {
  await Promise.all([migrate(env.DB), migrate(env.DB)]);
  expect(await env.DB.prepare('SELECT count(*) AS n FROM runs').first('n')).toBe(0);

  await env.DB.exec('INSERT INTO applied_migrations VALUES (999)');
  await expect(migrate(env.DB)).rejects.toThrow(/newer version/);
});

test("an object applies only the steps that it lacks, all or none, and refuses a newer object's storage", () =>
  runInDurableObject(env.CHANNEL.getByName('scratch'), (_instance, { storage }) => {
    const steps = ['CREATE TABLE t (a)', 'INSERT INTO t VALUES (1)'];
    migrateObject(storage, steps.slice(0, 1));
    expect(() => migrateObject(storage, [...steps, 'nonsense'])).toThrow(/syntax/);
    migrateObject(storage, steps);
    expect(storage.sql.exec('SELECT a FROM t').toArray()).toEqual([{ a: 1 }]);
    expect(() => migrateObject(storage, steps.slice(0, 1))).toThrow(/newer version/);
  }));
