import { standsAlone } from '../../../core/scripts/requests.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import type { Settled } from '../journal.ts';
import type { Parts } from '../parts.ts';
import { inEngine } from '../sandbox/engine.ts';
import { type LastWords, Machine, type OpenEffect, type Program, type Report } from './machine.ts';

export const PROGRAM_KEY = 'program';
const UNFINISHED_KEY = 'unfinished slices';
// The first death may be a restart of the relay, and no fault of the script's.
const MOST_DEATHS = 2;

const KILLED = 'the platform stopped it twice in the same place, for its time or its memory';

/** Where a script stands once it has been given all the outcomes that there are. */
export interface Slice {
  /** Those that are to be carried out now. */
  due: OpenEffect[];
  lastWords?: LastWords;
  reports: Report[];
}

const failed = (text: string): Slice => ({ due: [], reports: [], lastWords: { says: 'throw', text } });

function catchUp({ journal }: Parts, machine: Machine): Slice {
  for (const key of journal.settledKeys.slice(machine.settled))
    machine.settle(key, journal.entry(key).outcome as Settled);
  const { lastWords } = machine;
  const isDue = ({ request }: OpenEffect): boolean =>
    !lastWords || (lastWords.says !== 'throw' && standsAlone(request));
  const due = Iterator.from(machine.open()).filter(isDue).take(LIMITS.openEffects).toArray();
  return { due, lastWords, reports: machine.takeReports() };
}

/** A slice is recorded before it is run, so that one which the platform kills is not repeated for ever. */
export async function runSlice(parts: Parts, machineKey: object): Promise<Slice> {
  const { storage, run } = parts;
  const deaths = storage.kv.get<number>(UNFINISHED_KEY) ?? 0;
  if (deaths >= MOST_DEATHS) return failed(KILLED);
  storage.kv.put(UNFINISHED_KEY, deaths + 1);
  await storage.sync();
  const outcome = await inEngine(
    run.ask.agent.pubkey,
    machineKey,
    (quickJs) => new Machine(quickJs, run.ask.id, storage.kv.get(PROGRAM_KEY) as Program),
    (machine) => catchUp(parts, machine),
  );
  storage.kv.delete(UNFINISHED_KEY);
  return 'fault' in outcome ? failed(outcome.fault) : outcome.result;
}
