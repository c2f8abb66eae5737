import { standsAlone } from '../../../core/scripts/requests.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import type { Settled } from '../journal.ts';
import type { Parts } from '../parts.ts';
import { engineFor, retire } from '../sandbox/engine.ts';
import { type LastWords, Machine, type OpenEffect, type Program, type Report } from './machine.ts';

export const PROGRAM_KEY = 'program';
const UNFINISHED_KEY = 'unfinished slices';
// The first death may be a restart of the relay, and no fault of the script's.
const MOST_DEATHS = 2;

const KILLED = 'the platform stopped it twice in the same place, for its time or its memory';
const OUT_OF_MEMORY = `it is out of memory: a script has ${LIMITS.scriptMemoryBytes / 2 ** 20} MiB`;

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

async function compute(parts: Parts, machineKey: object): Promise<Slice> {
  const { storage, run } = parts;
  const author = run.ask.agent.pubkey;
  const engine = await engineFor(author);
  let fault = OUT_OF_MEMORY;
  try {
    const program = (): Program => storage.kv.get(PROGRAM_KEY) as Program;
    const slice = catchUp(
      parts,
      engine.guest(machineKey, (quickJs) => new Machine(quickJs, run.ask.id, program())),
    );
    if (!engine.isFull) return slice;
  } catch (error) {
    if (!engine.isFull) fault = (error as Error).message;
  }
  retire(author);
  // Its author's other scripts may have taken the room.
  return engine.isFull && engine.guestsServed > 1 ? compute(parts, machineKey) : failed(fault);
}

/** A slice is recorded before it is run, so that one which the platform kills is not repeated for ever. */
export async function runSlice(parts: Parts, machineKey: object): Promise<Slice> {
  const { storage } = parts;
  const deaths = storage.kv.get<number>(UNFINISHED_KEY) ?? 0;
  if (deaths >= MOST_DEATHS) return failed(KILLED);
  storage.kv.put(UNFINISHED_KEY, deaths + 1);
  await storage.sync();
  const slice = await compute(parts, machineKey);
  storage.kv.delete(UNFINISHED_KEY);
  return slice;
}
