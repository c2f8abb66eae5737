import pLimit from 'p-limit';
import { rowBegunBy } from '../../core/causes.ts';
import { REASONS } from '../../core/gate.ts';
import type { Launch } from '../../core/scripts/launch.ts';
import type { Firing } from '../../core/workflows/firings.ts';
import { SCRIPT_HAS_ENDED } from '../../operations/run-access.ts';
import { findWorkflowRun } from '../../platform/d1/workflow-runs.ts';
import { findLiveWorkflow } from '../../platform/d1/workflows.ts';
import type { Env } from '../../platform/env.ts';
import { agentHostedBy } from '../../platform/hosting.ts';
import { logFault } from '../../platform/log.ts';
import type { ApprovalVerdict, RunnerApi, Signal } from '../../platform/object-apis.ts';
import { Objects } from '../../platform/objects.ts';
import type { StorePage } from '../../protocol/archive.ts';
import { backoffMs } from '../../protocol/backoff.ts';
import type { ChainDecision } from '../../protocol/budgets.ts';
import { isRefusal, type Outcome, type Refusal, refuse } from '../../protocol/refusal.ts';
import type { RunStatus } from '../../protocol/views.ts';
import { ArchivedObject } from '../shared/archived-object.ts';
import { hasSchema, type Migration, migrate } from '../shared/schema.ts';
import { eraseEntries } from '../shared/snapshot.ts';
import { newScriptRun, newWorkflowRun, successorOf } from './beginnings.ts';
import { decide, refusalAfter } from './effects/approvals.ts';
import type { Host } from './host/host.ts';
import { Journal } from './journal.ts';
import { charge, close, proceed } from './lifecycle.ts';
import type { Halt, Parts, Run } from './parts.ts';
import type { Program } from './script/machine.ts';
import { PROGRAM_KEY } from './script/slices.ts';
import { keepSignal } from './signals.ts';
import { CLOCK_KEY, type Clock, tick } from './workflow/clock.ts';

// It has no tables, so the first step only records the format.
const MIGRATIONS: Migration[] = [() => {}];
const RUN_KEY = 'run';
const RECOVERY_MS = 5000;
// Some ten minutes of trying, after which the run gives its slot to others.
const MOST_FAULTS = 20;
const GIVEN_UP = { status: 'failed', text: 'The relay could not carry out a step.' } as const;
const NOT_PAUSED = refuse(
  'conflict',
  'this script has not paused at its time budget',
  'get_run says what it waits for',
);

const endingOf = ({ ending, cancelled }: Run): Halt | undefined =>
  ending ?? (cancelled === undefined ? undefined : { status: 'cancelled', text: `It was cancelled: ${cancelled}.` });

/**
 * One run of a workflow, a script with its successors, the clock of one schedule, or the host of one agent.
 * It stores nothing once that has ended, and waits without being awake.
 */
export class Runner extends ArchivedObject implements RunnerApi {
  readonly #name = this.ctx.id.name as string;
  readonly #kv = this.ctx.storage.kv;
  readonly #journal = new Journal(this.#kv);
  readonly #objects = new Objects(this.env);
  readonly #oneAtATime = pLimit(1);
  readonly #agent = agentHostedBy(this.#name);
  #hosting: Promise<Host> | undefined;

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    if (hasSchema(ctx.storage)) this.#prepareStorage();
  }

  start(firing: Firing): Promise<Outcome<{ status: RunStatus }>> {
    return this.#begin(() => newWorkflowRun(this.env, firing));
  }

  launch(launch: Launch): Promise<Outcome<{ status: RunStatus }>> {
    return this.#begin(() => newScriptRun(this.env, launch), { source: launch.source, input: launch.input });
  }

  async resume(): Promise<void> {
    if (this.#agent) await (await this.#host()).attend();
    else if (this.#run) this.#takeNews();
  }

  async erase(): Promise<void> {
    await (await this.#hosting)?.stop();
    await this.#forget();
  }

  answered(stepId: string, answer: object): void {
    const { prepared, signal, outcome } = this.#journal.entry(stepId);
    if (!prepared || signal || outcome) return;
    this.#journal.add(stepId, { signal: answer });
    this.#takeNews();
  }

  signal(signal: Signal): Refusal | undefined {
    const refusal = this.#run ? keepSignal(this.#kv, signal) : SCRIPT_HAS_ENDED;
    if (!refusal) this.#takeNews();
    return refusal;
  }

  liftTimeBudget(): Refusal | undefined {
    const { script } = this.#run ?? {};
    if (!script?.pausesAt || script.pausesAt > Date.now()) return NOT_PAUSED;
    this.#takeNews({ script: { ...script, pausesAt: undefined } });
    return undefined;
  }

  decide(stepId: string, verdict: ApprovalVerdict): Promise<Outcome<{ runId: string; workflowId: string | null }>> {
    return this.#oneAtATime(async () => {
      const parts = this.#parts;
      if (!parts) {
        const ended = await findWorkflowRun(this.env, this.#name);
        return refusalAfter(ended?.trace?.find(({ step_id }) => step_id === stepId)?.status);
      }
      const refusal = await decide(parts, stepId, verdict);
      if (!refusal) this.#takeNews();
      return refusal ?? { runId: parts.run.ask.id, workflowId: parts.run.workflow?.id ?? null };
    });
  }

  /** The effects that are under way are finished, and no other is begun. */
  async cancel(reason: string): Promise<void> {
    const run = this.#run;
    if (run) this.#change({ cancelled: run.cancelled ?? reason });
    await this.alarm();
  }

  async chainDecided(decision: ChainDecision, stop: number): Promise<void> {
    if (decision === 'cancelled') return this.cancel(REASONS.chainCancelled);
    await this.#oneAtATime(async () => {
      const run = this.#run;
      if (run?.stop === undefined || run.stop > stop) return;
      // D1 does not have this run yet, so deleting its workflow has passed it by.
      if (run.workflow && !(await findLiveWorkflow(this.env, run.workflow.id))?.is_enabled) return this.#forget();
      this.#takeNews({ stop: undefined, ask: { ...run.ask, cause: rowBegunBy(run.ask.cause) } });
    });
  }

  keepTime(workflowId: string): Promise<void> {
    return this.#oneAtATime(() => this.#tick(this.#kv.get(CLOCK_KEY) ?? { workflowId }));
  }

  override loadPage(page: StorePage): Refusal | undefined {
    this.#prepareStorage();
    return super.loadPage(page);
  }

  override async alarm(): Promise<void> {
    if (this.#agent) return (await this.#host()).keepUp();
    return this.#oneAtATime(() => this.#advance());
  }

  #prepareStorage(): void {
    migrate(this.ctx.storage, MIGRATIONS);
  }

  /** The model loop is large, and most runners never need it. */
  #host(): Promise<Host> {
    const parts = { agent: this.#agent as string, env: this.env, objects: this.#objects, storage: this.ctx.storage };
    if (!this.#hosting) this.#prepareStorage();
    this.#hosting ??= import('./host/host.ts').then(({ Host }) => new Host(parts));
    return this.#hosting;
  }

  get #run(): Run | undefined {
    return this.#kv.get(RUN_KEY);
  }

  get #parts(): Parts | undefined {
    const [run, { env }] = [this.#run, this];
    const shared = { name: this.#name, env, objects: this.#objects, storage: this.ctx.storage, journal: this.#journal };
    return run && { ...shared, run, isCancelled: () => this.#run?.cancelled !== undefined };
  }

  /** If this object dies before it has acted on the change, the alarm takes over. */
  #change(changes: Partial<Run>): void {
    this.#kv.put(RUN_KEY, { ...this.#run, ...changes });
    void this.ctx.storage.setAlarm(Date.now() + RECOVERY_MS);
  }

  /** What follows from it is done next, without the caller. */
  #takeNews(changes?: Partial<Run>): void {
    this.#change({ ...changes, hasNews: true });
    this.ctx.waitUntil(this.alarm());
  }

  #begin(make: () => Promise<Outcome<Run>>, program?: Program): Promise<Outcome<{ status: RunStatus }>> {
    const begun = this.#oneAtATime(async () => {
      const [recorded, run] = this.#run ? [] : await Promise.all([findWorkflowRun(this.env, this.#name), make()]);
      if (recorded) return { status: recorded.status };
      if (isRefusal(run)) return run;
      if (run) this.#prepareStorage();
      if (run && program) this.#kv.put(PROGRAM_KEY, program);
      if (run) this.#change(run);
      return (await this.#charge()) ?? ({ status: this.#run?.stop === undefined ? 'queued' : 'waiting' } as const);
    });
    this.ctx.waitUntil(this.alarm());
    return begun;
  }

  async #charge(): Promise<Refusal | undefined> {
    const parts = this.#parts;
    if (!parts || parts.run.isCharged || parts.run.stop !== undefined) return undefined;
    const charged = await charge(parts);
    if (isRefusal(charged)) await this.#forget();
    else this.#change(charged);
    return isRefusal(charged) ? charged : undefined;
  }

  async #tick(clock: Clock): Promise<void> {
    const after = await tick(this.env, clock);
    if (after?.dueAt === undefined) return this.#kv.get(CLOCK_KEY) ? this.#forget() : undefined;
    this.#prepareStorage();
    this.#kv.put(CLOCK_KEY, after);
    await this.ctx.storage.setAlarm(after.dueAt);
  }

  async #proceedIfDue(): Promise<void> {
    const parts = this.#parts;
    if (!parts?.run.isCharged || parts.run.stop !== undefined || endingOf(parts.run)) return;
    const { hasNews, parkedUntil = 0 } = parts.run;
    if (!hasNews && parkedUntil > Date.now()) return;
    if (hasNews) this.#change({ hasNews: false, parkedUntil: undefined });
    this.#change({ ...(await proceed(parts)), faults: 0 });
  }

  async #goOn(): Promise<void> {
    await this.#charge();
    await this.#proceedIfDue();
    const parts = this.#parts;
    if (!parts) return;
    const { storage, run } = parts;
    const ending = endingOf(run);
    if (!ending) {
      const dueAt = run.hasNews && run.stop === undefined ? Date.now() : (run.parkedUntil ?? Number.POSITIVE_INFINITY);
      return Number.isFinite(dueAt) ? storage.setAlarm(dueAt) : storage.deleteAlarm();
    }
    await close(parts, ending);
    if (!ending.successorId) return this.#forget();
    this.#journal.clear();
    this.#kv.put(PROGRAM_KEY, { ...this.#kv.get<Program>(PROGRAM_KEY), input: ending.nextInput });
    this.#kv.put(RUN_KEY, { ...successorOf(this.#run as Run, ending.successorId), isCharged: true });
    await storage.setAlarm(Date.now());
  }

  async #advance(): Promise<void> {
    try {
      const clock = this.#kv.get<Clock>(CLOCK_KEY);
      await (clock ? this.#tick(clock) : this.#goOn());
    } catch (error) {
      logFault('advancing a run', error, { runner: this.#name });
      const run = this.#run;
      const faults = (run?.faults ?? 0) + 1;
      if (run) this.#change({ faults, ending: run.ending ?? (faults < MOST_FAULTS ? undefined : GIVEN_UP) });
      await this.ctx.storage.setAlarm(Date.now() + backoffMs(faults, 1000, 60_000));
    }
  }

  /** That takes the alarm away too. */
  #forget(): Promise<void> {
    return eraseEntries(this.ctx.storage);
  }
}
