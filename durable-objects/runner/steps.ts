import { parseCondition, variablesOf } from '../../core/workflows/conditions.ts';
import type { Step } from '../../core/workflows/definition.ts';
import { type Scope, ValueError } from '../../core/workflows/scope.ts';
import type { Progress } from '../../platform/d1/workflow-runs.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { isRefusal, type Outcome, refuse } from '../../protocol/refusal.ts';
import type { TraceEntry } from '../../protocol/workflows.ts';
import { ACTIONS, type Action, type Result } from './actions.ts';
import { withdrawApproval } from './approvals.ts';
import { withdrawAsk } from './asking.ts';
import type { Parts } from './parts.ts';

/** Where a run stands when it can go no further for now. */
export type Halt = Pick<Progress, 'status' | 'text' | 'resumesAt'>;

/** Undefined if the step is skipped. Any other exception is a fault of the relay's, and the step is tried again. */
async function attempt(parts: Parts, step: Step, scope: Scope): Promise<Outcome<Result> | undefined> {
  try {
    if (step.if && !parseCondition(step.if).holds(variablesOf(scope))) return undefined;
    return await (ACTIONS[step.action] as Action<Step['action']>)(parts, step, scope);
  } catch (error) {
    if (error instanceof ValueError) return refuse('invalid_input', error.message, 'Correct the workflow');
    throw error;
  }
}

/** Takes the steps in order, from the first that the journal has no outcome for. Undefined if the run is cancelled meanwhile. */
export async function takeSteps(parts: Parts): Promise<Halt | undefined> {
  const { journal, run } = parts;
  const scope: Scope = { trigger: run.firing.fields, steps: {} };
  for (const step of run.definition.steps) {
    if (parts.hasEnded()) return undefined;
    let { outcome } = journal.entry(step.id);
    if (!outcome) {
      const result = await attempt(parts, step, scope);
      if (result && 'waitsUntil' in result)
        return { status: 'waiting', text: result.text, resumesAt: result.waitsUntil };
      if (isRefusal(result)) outcome = { status: 'failed', error: result.message };
      else outcome = result ? { status: 'completed', ...result } : { status: 'skipped' };
      journal.add(step.id, { outcome });
    }
    if (outcome.error)
      return {
        status: outcome.status === 'denied' ? 'cancelled' : 'failed',
        text: `Step ${step.id}: ${outcome.error}.`,
      };
    scope.steps[step.id] = { output: outcome.output ?? {} };
  }
  return { status: 'succeeded' };
}

/** The step that has been begun and has no outcome. */
const openStepOf = ({ journal, run }: Parts): Step | undefined =>
  run.definition.steps.find(({ id }) => journal.entry(id).prepared !== undefined && !journal.entry(id).outcome);

/** For a run that is cancelled. */
export async function withdrawOpenStep(parts: Parts, reason: string): Promise<void> {
  const step = openStepOf(parts);
  if (step?.action === 'request_approval') await withdrawApproval(parts, step.id);
  if (step?.action === 'ask_agent') await withdrawAsk(parts, step.id, reason);
  if (step) parts.journal.add(step.id, { outcome: { status: 'cancelled' } });
}

const shortened = (value: unknown): unknown =>
  typeof value === 'string' && value.length > LIMITS.traceTextLength
    ? `${value.slice(0, LIMITS.traceTextLength).toWellFormed()}…`
    : value;

export function traceOf({ journal, run }: Parts): TraceEntry[] {
  return run.definition.steps.flatMap(({ id: step_id }) => {
    const { prepared, outcome = prepared === undefined ? undefined : { status: 'waiting' } } = journal.entry(step_id);
    return outcome ? JSON.parse(JSON.stringify({ step_id, ...outcome }, (_key, value) => shortened(value))) : [];
  });
}
