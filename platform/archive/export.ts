import pLimit from 'p-limit';
import {
  DATABASE,
  type ExportBegun,
  LONGEST_HOLD_MS,
  OBJECTS_PER_REQUEST,
  type PageRead,
  type Place,
} from '../../protocol/archive.ts';
import { WORKSPACE_LOG } from '../../protocol/link.ts';
import { type Outcome, type Refusal, refuse } from '../../protocol/refusal.ts';
import {
  findIdleExport,
  findLeftMarked,
  forgetExport,
  forgetMarked,
  recordExport,
  recordMarked,
  touchExport,
} from '../d1/transfers.ts';
import type { Env } from '../env.ts';
import { partName } from '../index/parts.ts';
import type { Objects } from '../objects.ts';
import { settingsOf } from '../settings.ts';
import { readDatabase, releaseDatabase } from './database.ts';

// A Worker may wait on six connections at once.
export const PARALLEL_CALLS = 6;
const CHANNELS_PER_CALL = 10_000;
const ABANDONED_SECONDS = 600;

export const EXPORT_IS_OVER = refuse(
  'conflict',
  'this export is over: another has begun, it was idle for too long, or the relay was upgraded',
  'Export again',
);

export const checkExport = async (env: Env, id: string): Promise<Refusal | undefined> =>
  (await touchExport(env, id)) ? undefined : EXPORT_IS_OVER;

/** D1 may not know of a channel yet. */
async function allChannels(objects: Objects): Promise<string[]> {
  const ids: string[] = [];
  for (;;) {
    const page = await objects.workspace((workspace) => workspace.channelsAfter(ids.at(-1) ?? '', CHANNELS_PER_CALL));
    ids.push(...page);
    if (page.length < CHANNELS_PER_CALL) return ids;
  }
}

export async function beginExport(env: Env, objects: Objects): Promise<ExportBegun> {
  const { relayKey, indexes: count } = settingsOf(env);
  const id = crypto.randomUUID();
  await recordExport(env, id);
  const names = [
    `workspace/${WORKSPACE_LOG}`,
    ...(await allChannels(objects)).map((channelId) => `channel/${channelId}`),
    ...Array.from({ length: count }, (_, number) => `index/${partName({ number, count })}`),
  ];
  return { id, relaySecret: relayKey.secret.toHex(), indexes: count, objects: names };
}

/** Marks each object's snapshot, and holds it still until `until`. Gives those that store anything. */
export async function markObjects(
  env: Env,
  objects: Objects,
  id: string,
  names: string[],
  until: number,
): Promise<string[]> {
  await recordMarked(env, id, names);
  const heldUntil = Math.min(until, Date.now() + LONGEST_HOLD_MS);
  const areFilled = await pLimit(PARALLEL_CALLS).map(names, (name) =>
    objects.archived(name, (object) => object.markSnapshot(id, heldUntil)),
  );
  return names.filter((_, at) => areFilled[at]);
}

export async function readStore(
  env: Env,
  objects: Objects,
  id: string,
  store: string,
  from: Place,
): Promise<Outcome<PageRead>> {
  if (store !== DATABASE)
    return (await objects.archived(store, (object) => object.readSnapshot(id, from))) ?? EXPORT_IS_OVER;
  const read = await readDatabase(env, from);
  // Another export may have moved the mark meanwhile.
  return (await checkExport(env, id)) ?? read;
}

/** Releases the snapshots of some objects whose export is over. Tells whether any may be left. */
async function releaseSome(env: Env, objects: Objects): Promise<boolean> {
  const left = await findLeftMarked(env, OBJECTS_PER_REQUEST);
  for (const [id, rows] of Map.groupBy(left, ({ export_id }) => export_id)) {
    const names = rows.map(({ object }) => object);
    await pLimit(PARALLEL_CALLS).map(names, (name) => objects.archived(name, (object) => object.releaseSnapshot(id)));
    await forgetMarked(env, id, names);
  }
  return left.length === OBJECTS_PER_REQUEST;
}

/** Tells whether it has to be called again. */
export async function endExport(env: Env, objects: Objects, id: string): Promise<boolean> {
  if (await touchExport(env, id)) {
    await releaseDatabase(env);
    await forgetExport(env, id);
  }
  return releaseSome(env, objects);
}

/** A snapshot makes writes dearer, and keeps what has been deleted, so it must not outlast a program that died. */
export async function tidyExports(env: Env, objects: Objects): Promise<void> {
  const abandoned = await findIdleExport(env, ABANDONED_SECONDS);
  await (abandoned ? endExport(env, objects, abandoned.id) : releaseSome(env, objects));
}
