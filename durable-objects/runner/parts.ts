import type { Ask } from '../../core/asks.ts';
import type { Launch } from '../../core/scripts/launch.ts';
import type { Firing, Workflow } from '../../core/workflows/firings.ts';
import type { Progress } from '../../platform/d1/workflow-runs.ts';
import type { Env } from '../../platform/env.ts';
import type { Objects } from '../../platform/objects.ts';
import type { Journal } from './journal.ts';

/** Where a run stands when it can go no further for now. */
export interface Halt extends Omit<Progress, 'trace' | 'channels'> {
  /** For a script's successor, as JSON. */
  nextInput?: string;
}

/** The run of a workflow, a trigger or a script. */
export interface Run {
  /** The run in the form in which chains and D1 know runs. Its agent is its author. */
  ask: Ask;
  title: string;
  /** Its own. */
  channelId: string;
  /** Those that it may touch. */
  channels: string[];
  /** The message that fired it. */
  message?: Firing['message'];
  /** It has one of these two. A workflow's run keeps the definition that it began under. */
  workflow?: Pick<Workflow, 'id' | 'form' | 'definition'> & Pick<Firing, 'fields'>;
  script?: Pick<Launch, 'grant' | 'pausesAt' | 'parentId' | 'returnsTo'>;
  /** D1 has it, charged to its root. */
  isCharged?: boolean;
  /** The number of its chain's stop, while it waits for a person to let that go on. */
  stop?: number;
  /** When it goes on by itself, once D1 knows that it waits. */
  parkedUntil?: number;
  /** Something has come since it last began to go on. */
  hasNews?: boolean;
  /** Faults of the relay's own since it last got anywhere. */
  faults?: number;
  /** Why it is to be cancelled. */
  cancelled?: string;
  /** It has ended, and is kept only until D1 knows. */
  ending?: Halt;
}

/** What a runner's modules work with. */
export interface Parts {
  /** The runner's, which is the id of its first run. */
  name: string;
  env: Env;
  objects: Objects;
  storage: DurableObjectStorage;
  journal: Journal;
  run: Run;
  /** A cancellation does not wait its turn. */
  isCancelled(): boolean;
}

export const kindOf = ({ workflow }: Run): Workflow['form'] | 'script' => workflow?.form ?? 'script';

export const nameOf = (run: Run): string => `${kindOf(run)} ${JSON.stringify(run.title)}`;
