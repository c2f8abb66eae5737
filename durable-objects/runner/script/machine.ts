import type { QuickJSWASMModule } from 'quickjs-emscripten-core';
import { z } from 'zod';
import { type EffectRequest, requestSchema } from '../../../core/scripts/requests.ts';
import { sha256Hex } from '../../../protocol/keys.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { isPassing } from '../../../protocol/refusal.ts';
import { planEntrySchema, type Step } from '../../../protocol/steps.ts';
import type { Settled } from '../journal.ts';
import { Guest, Overrun } from '../sandbox/guest.ts';
import { PRELUDE } from './prelude.ts';

const text = z.string().max(2 * LIMITS.traceTextLength);
const endingSchema = z.discriminatedUnion('says', [
  z.object({ says: z.enum(['return', 'continue']), json: z.string() }),
  z.object({ says: z.literal('throw'), text }),
]);
const saidSchema = z.array(
  z.discriminatedUnion('says', [
    z.object({ says: z.literal('effect'), id: z.int(), request: requestSchema, label: text.optional() }),
    z.object({ says: z.literal('wanted'), id: z.int(), isWanted: z.boolean() }),
    z.object({ says: z.literal('plan'), entries: z.array(planEntrySchema).max(LIMITS.planEntries) }),
    z.object({ says: z.literal('log'), text }),
    z.object({ says: z.literal('progress'), text }),
    ...endingSchema.options,
  ]),
);
type Said = z.infer<typeof saidSchema>[number];

export type LastWords = z.infer<typeof endingSchema>;

export interface Program {
  source: string;
  /** As JSON. */
  input: string;
}

export interface OpenEffect {
  key: string;
  request: EffectRequest;
  /** For a child: how many of its sort came before it. */
  siblings: number;
}

/** Something for the run's page, with the number of outcomes that the script had been given by then. */
export type Report = { after: number } & ({ step: Step } | { progress: string });

const JOURNAL_FULL = `its journal is full, at ${LIMITS.journalEntries} effects or ${LIMITS.journalBytes} bytes: let it go on with ctx.continueAsNew`;
const PLAN_NUMBER = 0;

const detail = (json: string): string => json.slice(0, LIMITS.toolDetailLength).toWellFormed();

const errorOf = ({ status, error: message, refusal }: Settled): object => ({
  message,
  code: refusal?.refused ?? status,
  retryable: refusal !== undefined && isPassing(refusal),
  detail: refusal?.hint ?? '',
});

/** A script as far as it has come. All here follows from its program and its outcomes in their order, so it can be thrown away. */
export class Machine {
  /** The outcomes that it has been given. */
  settled = 0;
  lastWords: LastWords | undefined;
  readonly #guest: Guest;
  readonly #open = new Map<string, OpenEffect & { id: number; step?: Step & { type: 'tool' } }>();
  /** By the content of a request, and by the sort of a child. */
  readonly #counts = new Map<string, number>();
  /** Only the latest about each step, and the latest progress. */
  readonly #reports = new Map<number | 'progress', Report>();
  /** The ids of waits that nothing listens to any more. */
  readonly #resting = new Set<number>();
  readonly #runId: string;
  #steps = 0;
  #effects = 0;
  #bytes = 0;

  constructor(quickJs: QuickJSWASMModule, runId: string, { source, input }: Program) {
    this.#runId = runId;
    this.#guest = new Guest(quickJs, PRELUDE, source);
    this.#tell(`{"runId":"${runId}","input":${input}}`);
  }

  /** The oldest first. */
  *open(): Iterable<OpenEffect> {
    for (const { key, request, siblings, id } of this.#open.values())
      if (!this.#resting.has(id)) yield { key, request, siblings };
  }

  settle(key: string, outcome: Settled): void {
    const effect = this.#open.get(key);
    if (!effect) throw new Overrun('it did something else when it was replayed');
    this.#open.delete(key);
    this.settled++;
    const { id, step } = effect;
    const json = JSON.stringify(outcome.error ? errorOf(outcome) : outcome.output) ?? 'null';
    this.#spend(json);
    if (step) this.#report({ step: { ...step, status: outcome.error ? 'failed' : 'completed', output: detail(json) } });
    // As in Node, work that it has begun goes on once it has returned.
    if (this.lastWords?.says !== 'throw') this.#tell(`{"id":${id},"${outcome.error ? 'error' : 'value'}":${json}}`);
  }

  takeReports(): Report[] {
    const reports = [...this.#reports.values()];
    this.#reports.clear();
    return reports;
  }

  dispose(): void {
    this.#guest.dispose();
  }

  #tell(message: string): void {
    const json = this.#guest.exchange(message);
    if (json.length > LIMITS.journalBytes) throw new Overrun(JOURNAL_FULL);
    const said = saidSchema.safeParse(JSON.parse(json)).data;
    if (!said) throw new Overrun('it has broken its ctx');
    for (const each of said) this.#hear(each);
  }

  #hear(said: Said): void {
    if (said.says === 'effect') this.#request(said);
    else if (said.says === 'wanted') this.#want(said.id, said.isWanted);
    else if (said.says === 'plan') this.#report({ step: { number: PLAN_NUMBER, type: 'plan', entries: said.entries } });
    else if (said.says === 'log') this.#report({ step: { number: ++this.#steps, type: 'text', text: said.text } });
    else if (said.says === 'progress') this.#report({ progress: said.text });
    else this.lastWords ??= said;
  }

  #want(id: number, isWanted: boolean): void {
    if (isWanted) this.#resting.delete(id);
    else if (id > 0 && id <= this.#effects) this.#resting.add(id);
  }

  /** An effect is known by its run and its content, and equal ones by their order. */
  #request({ id, request, label: title }: Extract<Said, { says: 'effect' }>): void {
    const { type, args } = request;
    const json = JSON.stringify(request);
    if (json.length > LIMITS.effectBytes)
      throw new Overrun(`the input of one ${type} is over ${LIMITS.effectBytes} bytes`);
    this.#effects++;
    this.#spend(json);
    const content = sha256Hex(this.#runId + json).slice(0, 24);
    const key = `${content}_${this.#count(content)}`;
    const siblings = type === 'delegate' ? this.#count(args.await === false ? 'detached' : 'awaited') : 0;
    const [name, input] =
      type === 'call' ? [String(args.tool).slice(0, LIMITS.toolNameLength), args.input] : [type, args];
    const step =
      type === 'sleep' || type === 'now'
        ? undefined
        : ({
            number: ++this.#steps,
            type: 'tool',
            status: 'in_progress',
            name,
            title,
            input: detail(JSON.stringify(input ?? null)),
          } as const);
    this.#open.set(key, { key, request, siblings, id, step });
    if (step) this.#report({ step });
  }

  #count(name: string): number {
    const before = this.#counts.get(name) ?? 0;
    this.#counts.set(name, before + 1);
    return before;
  }

  #spend(json: string): void {
    this.#bytes += json.length;
    if (this.#effects > LIMITS.journalEntries || this.#bytes > LIMITS.journalBytes) throw new Overrun(JOURNAL_FULL);
  }

  #report(report: { step: Step } | { progress: string }): void {
    if (!('step' in report) || report.step.number <= LIMITS.stepsPerAttempt)
      this.#reports.set('step' in report ? report.step.number : 'progress', { ...report, after: this.settled });
  }
}
