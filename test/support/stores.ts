import { runInDurableObject } from 'cloudflare:test';
import { env } from 'cloudflare:workers';
import { expect } from 'vitest';
import { agentStub, channelStub, indexStubs, rowsOf, workspaceStub } from './workerd.ts';

const TABLES =
  "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_cf_*' AND name NOT GLOB 'sqlite_*' AND name NOT GLOB 'search*'";

const rowsIn = (stub) =>
  runInDurableObject(stub, (_instance, { storage: { sql, kv } }) => [
    // A log saves its followers' cursors by an alarm, at any time.
    ...[...kv.list()].filter(([key]) => key !== 'cursors').map((entry) => JSON.stringify(entry)),
    ...sql
      .exec(TABLES)
      .toArray()
      .flatMap(({ name }) =>
        Array.from(sql.exec(`SELECT * FROM "${name}"`).raw(), (row) => `${name} ${JSON.stringify(row)}`),
      ),
  ]);

let d1Tables;

async function rowsInD1() {
  d1Tables ??= (await env.DB.prepare(TABLES).all()).results.map(({ name }) => name);
  const tables = await env.DB.batch(d1Tables.map((name) => env.DB.prepare(`SELECT * FROM "${name}"`)));
  return tables.flatMap(({ results }, at) => results.map((row) => `${d1Tables[at]} ${JSON.stringify(row)}`));
}

/** Every row in D1, the workspace, the index and these channels and agents. */
export async function storedIn({ channels = [], agents = [] }) {
  const stubs = [workspaceStub(), ...indexStubs(), ...channels.map(channelStub), ...agents.map(agentStub)];
  const stores = await Promise.all([rowsInD1(), ...stubs.map(rowsIn)]);
  return new Set(stores.flatMap((rows, at) => rows.map((row) => `${stubs[at - 1]?.name ?? 'D1'} ${row}`)));
}

/** The index has the latest entry of this channel's log and of the workspace's. */
export async function expectIndexed(channel) {
  for (const stub of [channelStub(channel), workspaceStub()]) {
    const [latest] = await rowsOf(stub, 'SELECT id FROM events ORDER BY pos DESC LIMIT 1');
    if (!latest) continue;
    const copies = await Promise.all(
      indexStubs().map((part) => rowsOf(part, `SELECT id FROM events WHERE id = '${latest.id}'`)),
    );
    expect(copies.flat()).toContainEqual(latest);
  }
}
