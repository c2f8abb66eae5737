import { recordTurn } from '../../../platform/d1/transcripts.ts';
import { recordStatusText } from '../../../platform/d1/workflow-runs.ts';
import type { Step } from '../../../protocol/steps.ts';
import type { Parts } from '../parts.ts';
import type { Report } from './machine.ts';

const KEY = 'reported';
const PAUSE_MS = 1000;
// D1 takes a value of 2 MB, and a step can have two details of 8 KiB that JSON makes longer.
const STEPS_PER_WRITE = 40;

/** What a script shows of its work. It is not journaled, since a replay says it all again. */
export class Transcript {
  /** Its latest, which also says why it waits. */
  progress: string | undefined;
  readonly #steps = new Map<number, Step>();
  #hasNewProgress = false;
  /** Reports from before this many outcomes have been taken already. */
  #taken: number;
  #writtenAt = Date.now();

  constructor({ journal }: Parts) {
    this.#taken = (journal.entry(KEY).prepared as number | undefined) ?? 0;
  }

  take(reports: Report[], settled: number): void {
    for (const report of reports) {
      const isNew = report.after >= this.#taken;
      if ('progress' in report) [this.progress, this.#hasNewProgress] = [report.progress, isNew];
      else if (isNew) this.#steps.set(report.step.number, report.step);
    }
    this.#taken = settled + 1;
  }

  get isDue(): boolean {
    return Date.now() - this.#writtenAt >= PAUSE_MS;
  }

  async write({ env, journal, run: { ask } }: Parts): Promise<void> {
    const steps = [...this.#steps.values()];
    for (let from = 0; from < steps.length; from += STEPS_PER_WRITE)
      await recordTurn(
        env,
        ask.agent.pubkey,
        { run_id: ask.id, number: 1 },
        { steps: steps.slice(from, from + STEPS_PER_WRITE) },
      );
    if (this.#hasNewProgress) await recordStatusText(env, ask.id, this.progress as string);
    if (steps.length > 0) journal.add(KEY, { prepared: this.#taken });
    this.#steps.clear();
    [this.#hasNewProgress, this.#writtenAt] = [false, Date.now()];
  }
}
