import type { Ask } from '../../core/asks.ts';
import type { Definition } from '../../core/workflows/definition.ts';
import type { Firing } from '../../core/workflows/firings.ts';
import type { Progress } from '../../platform/d1/workflow-runs.ts';
import type { Env } from '../../platform/env.ts';
import type { Objects } from '../../platform/objects.ts';
import type { Journal } from './journal.ts';

/** A workflow's run, with the definition that it began under. */
export interface Run {
  firing: Firing;
  definition: Definition;
  /** The workflow's own. */
  channelId: string;
  /** Those that it may touch. */
  channels: string[];
  /** The run in the form in which chains and D1 know runs. Its agent is the workflow's author. */
  ask: Ask;
  /** D1 has it, charged to its root. */
  isCharged?: boolean;
  /** The number of its chain's stop, while it waits for a person to let that go on. */
  stop?: number;
  /** When it goes on by itself, once D1 knows that it waits. */
  parkedUntil?: number;
  /** Faults of the relay's own since it last got anywhere. */
  faults?: number;
  /** It has ended, and is kept only until D1 knows. */
  ending?: Pick<Progress, 'status' | 'text'>;
}

/** What a runner's modules work with. */
export interface Parts {
  env: Env;
  objects: Objects;
  journal: Journal;
  run: Run;
  /** A cancellation does not wait its turn. */
  hasEnded(): boolean;
}
