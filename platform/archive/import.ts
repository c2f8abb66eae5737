import pLimit from 'p-limit';
import {
  DATABASE,
  type ImportAction,
  type ImportStanding,
  nameOfObject,
  type StorePage,
} from '../../protocol/archive.ts';
import { isRefusal, type Outcome, type Refusal, refuse } from '../../protocol/refusal.ts';
import { findImport, hasIdentities, recordImport, recordImportStep } from '../d1/transfers.ts';
import type { Env } from '../env.ts';
import { checkRoom } from '../file-store.ts';
import type { Objects } from '../objects.ts';
import { settingsOf } from '../settings.ts';
import { loadDatabase } from './database.ts';
import { PARALLEL_CALLS } from './export.ts';

const BEING_IMPORTED = refuse(
  'locked',
  'this relay is locked: a workspace is being imported into it',
  'Its operator has to finish "sprout import"',
);
const NOT_EMPTY = refuse('conflict', 'this relay holds a workspace already', 'Import into a new one');
const OUT_OF_STEP = refuse('conflict', 'this is not the next step of an import', 'Run "sprout import" again');

// An import is never undone, so an isolate asks only until it is complete.
const complete = new WeakSet<Env>();

/** Nobody may see or change half a workspace. */
export async function checkImported(env: Env): Promise<Refusal | undefined> {
  if (!env.SPROUT_IMPORT || complete.has(env)) return undefined;
  if (!(await findImport(env))?.is_complete) return BEING_IMPORTED;
  complete.add(env);
  return undefined;
}

async function isEmpty(env: Env, objects: Objects): Promise<boolean> {
  const [isInhabited, head, channels] = await Promise.all([
    hasIdentities(env),
    objects.workspace((workspace) => workspace.head()),
    objects.workspace((workspace) => workspace.channelsAfter('', 1)),
  ]);
  return !isInhabited && head === 0 && channels.length === 0;
}

/** Also says where to resume one that has begun. */
export async function beginImport(
  env: Env,
  objects: Objects,
  archive: string,
  largestFile: number,
): Promise<Outcome<ImportStanding>> {
  const { indexes } = settingsOf(env);
  // The steps depend on how the index is split.
  const id = `${archive}/${indexes}`;
  const begun = await findImport(env);
  if (begun ? begun.is_complete : !(await isEmpty(env, objects))) return NOT_EMPTY;
  if (archive !== env.SPROUT_IMPORT || (begun && begun.id !== id)) {
    const message = 'this import was begun with another archive, or another SPROUT_INDEXES';
    return refuse('conflict', message, 'Finish it as it was begun');
  }
  const refusal = largestFile > 0 ? checkRoom(env, largestFile) : undefined;
  if (refusal) return refusal;
  await recordImport(env, id);
  return { steps: begun?.steps ?? 0, indexes };
}

/** Steps are taken in order. One that was cut off is repeated, and one that is done is not. */
export async function takeStep(
  env: Env,
  step: number,
  work: (() => Promise<unknown>) | 'finish',
): Promise<Refusal | undefined> {
  const begun = await findImport(env);
  if (begun && step < begun.steps) return undefined;
  if (step !== begun?.steps || begun.is_complete) return OUT_OF_STEP;
  const outcome = work === 'finish' ? undefined : await work();
  if (isRefusal(outcome)) return outcome;
  await recordImportStep(env, step + 1, work === 'finish');
  return undefined;
}

export function loadStore(env: Env, objects: Objects, store: string, page: StorePage): Promise<Refusal | undefined> {
  return store === DATABASE ? loadDatabase(env, page) : objects.archived(store, (object) => object.loadPage(page));
}

export function actOn(objects: Objects, names: string[], action: ImportAction): Promise<unknown> {
  return pLimit(PARALLEL_CALLS).map(names, (name) =>
    action === 'wake'
      ? objects.archived(name, (object) => object.wake())
      : objects.log(nameOfObject(name), (log) => log[action]()),
  );
}
