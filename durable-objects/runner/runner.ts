import { DurableObject } from 'cloudflare:workers';
import pLimit from 'p-limit';
import { rowBegunBy } from '../../core/causes.ts';
import { REASONS } from '../../core/gate.ts';
import type { Firing } from '../../core/workflows/firings.ts';
import { findWorkflowRun } from '../../platform/d1/workflow-runs.ts';
import { findLiveWorkflow } from '../../platform/d1/workflows.ts';
import type { Env } from '../../platform/env.ts';
import { logFault } from '../../platform/log.ts';
import type { ApprovalVerdict, RunnerApi } from '../../platform/object-apis.ts';
import { Objects } from '../../platform/objects.ts';
import type { Ending } from '../../protocol/agent-lines.ts';
import { backoffMs } from '../../protocol/backoff.ts';
import type { ChainDecision } from '../../protocol/budgets.ts';
import { isRefusal, type Outcome } from '../../protocol/refusal.ts';
import type { RunStatus } from '../../protocol/views.ts';
import { decide, refusalAfter } from './approvals.ts';
import { CLOCK_KEY, type Clock, tick } from './clock.ts';
import { Journal } from './journal.ts';
import { charge, close, newRun, proceed } from './lifecycle.ts';
import type { Parts, Run } from './parts.ts';

const RUN_KEY = 'run';
const RECOVERY_MS = 5000;
// Some ten minutes of trying, after which the run gives its slot to others.
const MOST_FAULTS = 20;
const GIVEN_UP = { status: 'failed', text: 'The relay could not carry out a step.' } as const;

/** One run of a workflow, or the clock of one schedule. It stores nothing once that has ended, and waits without being awake. */
export class Runner extends DurableObject<Env> implements RunnerApi {
  readonly #kv = this.ctx.storage.kv;
  readonly #shared = { env: this.env, objects: new Objects(this.env), journal: new Journal(this.#kv) };
  readonly #oneAtATime = pLimit(1);

  start(firing: Firing): Promise<Outcome<{ status: RunStatus }>> {
    return this.#step(async () => {
      const [recorded, run] = this.#parts
        ? []
        : await Promise.all([findWorkflowRun(this.env, firing.id), newRun(this.env, firing)]);
      if (recorded) return { status: recorded.status };
      if (isRefusal(run)) return run;
      if (run) this.#change(run);
      return (await this.#charge()) ?? { status: this.#parts?.run.stop === undefined ? 'queued' : 'waiting' };
    });
  }

  async resume(): Promise<void> {
    await this.#step(() => this.#unpark());
  }

  async answered(stepId: string, ending: Ending): Promise<void> {
    await this.#step(() => {
      if (!this.#parts || this.#shared.journal.entry(stepId).signal) return;
      this.#shared.journal.add(stepId, { signal: ending });
      this.#unpark();
    });
  }

  decide(stepId: string, verdict: ApprovalVerdict): Promise<Outcome<{ workflowId: string }>> {
    return this.#step(async () => {
      const parts = this.#parts;
      if (!parts) {
        const ended = await findWorkflowRun(this.env, this.ctx.id.name as string);
        return refusalAfter(ended?.trace?.find(({ step_id }) => step_id === stepId)?.status);
      }
      const refusal = await decide(parts, stepId, verdict);
      if (!refusal) this.#unpark();
      return refusal ?? { workflowId: parts.run.firing.workflowId };
    });
  }

  /** The step that is under way is finished, and no other is begun. */
  async cancel(reason: string): Promise<void> {
    if (this.#parts && !this.#parts.run.ending)
      this.#change({ ending: { status: 'cancelled', text: `It was cancelled: ${reason}.` } });
    await this.alarm();
  }

  async chainDecided(decision: ChainDecision, stop: number): Promise<void> {
    if (decision === 'cancelled') return this.cancel(REASONS.chainCancelled);
    await this.#step(async () => {
      const { run } = this.#parts ?? {};
      if (run?.stop === undefined || run.stop > stop) return;
      // D1 does not have this run yet, so deleting its workflow has passed it by.
      if (!(await findLiveWorkflow(this.env, run.firing.workflowId))?.is_enabled) return this.#forget();
      this.#change({ stop: undefined, ask: { ...run.ask, cause: rowBegunBy(run.ask.cause) } });
    });
  }

  keepTime(workflowId: string): Promise<void> {
    return this.#oneAtATime(() => this.#tick(this.#kv.get(CLOCK_KEY) ?? { workflowId }));
  }

  override alarm(): Promise<void> {
    return this.#oneAtATime(() => this.#advance());
  }

  get #parts(): Parts | undefined {
    const run = this.#kv.get<Run>(RUN_KEY);
    return run && { ...this.#shared, run, hasEnded: () => this.#parts?.run.ending !== undefined };
  }

  /** If this object dies before it has acted on the change, the alarm takes over. */
  #change(changes: Partial<Run>): void {
    this.#kv.put(RUN_KEY, { ...this.#kv.get<Run>(RUN_KEY), ...changes });
    void this.ctx.storage.setAlarm(Date.now() + RECOVERY_MS);
  }

  #unpark(): void {
    if (this.#parts?.run.parkedUntil !== undefined) this.#change({ parkedUntil: undefined });
  }

  /** Makes one change and replies. What follows from it is done next, without the caller. */
  #step<Result>(change: () => Result | Promise<Result>): Promise<Result> {
    const changed = this.#oneAtATime(change);
    this.ctx.waitUntil(this.#oneAtATime(() => this.#advance()));
    return changed;
  }

  async #charge(): Promise<Outcome<undefined>> {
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
    this.#kv.put(CLOCK_KEY, after);
    await this.ctx.storage.setAlarm(after.dueAt);
  }

  async #run(): Promise<void> {
    await this.#charge();
    const due = this.#parts;
    if (due?.run.isCharged && !due.run.ending && (due.run.parkedUntil ?? 0) <= Date.now())
      this.#change({ ...(await proceed(due)), faults: 0 });
    const parts = this.#parts;
    if (!parts) return;
    const { ending, parkedUntil = Number.POSITIVE_INFINITY } = parts.run;
    if (!ending)
      return Number.isFinite(parkedUntil) ? this.ctx.storage.setAlarm(parkedUntil) : this.ctx.storage.deleteAlarm();
    await close(parts, ending);
    await this.#forget();
  }

  async #advance(): Promise<void> {
    try {
      const clock = this.#kv.get<Clock>(CLOCK_KEY);
      await (clock ? this.#tick(clock) : this.#run());
    } catch (error) {
      logFault('advancing a run', error, { runner: this.ctx.id.name as string });
      const { run } = this.#parts ?? {};
      const faults = (run?.faults ?? 0) + 1;
      if (run) this.#change({ faults, ending: run.ending ?? (faults < MOST_FAULTS ? undefined : GIVEN_UP) });
      await this.ctx.storage.setAlarm(Date.now() + backoffMs(faults, 1000, 60_000));
    }
  }

  /** That takes the alarm away too. */
  #forget(): Promise<void> {
    return this.ctx.storage.deleteAll();
  }
}
