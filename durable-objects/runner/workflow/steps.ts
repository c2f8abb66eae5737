import { parseCondition, variablesOf } from '../../../core/workflows/conditions.ts';
import type { Step } from '../../../core/workflows/definition.ts';
import type { Scope } from '../../../core/workflows/scope.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import type { StepOutput, TraceEntry } from '../../../protocol/workflows.ts';
import { ACTIONS } from '../effects/actions.ts';
import { type Action, type Result, takeEffect } from '../effects/effect.ts';
import type { Halt, Parts } from '../parts.ts';

async function attempt(parts: Parts, step: Step, scope: Scope): Promise<Result> {
  if (step.if && !parseCondition(step.if).holds(variablesOf(scope))) return { status: 'skipped' };
  return (ACTIONS[step.action] as Action<Step['action']>)(parts, step, scope);
}

/** Takes the steps in order, from the first that the journal has no outcome for. Undefined if the run is cancelled meanwhile. */
export async function takeSteps(parts: Parts): Promise<Halt | undefined> {
  const { journal, run } = parts;
  const scope: Scope = { trigger: run.workflow?.fields ?? {}, steps: {} };
  for (const step of run.workflow?.definition.steps ?? []) {
    if (parts.isCancelled()) return undefined;
    const outcome =
      journal.entry(step.id).outcome ?? (await takeEffect(parts, step.id, () => attempt(parts, step, scope)));
    if ('waitsUntil' in outcome) return { status: 'waiting', text: outcome.text, resumesAt: outcome.waitsUntil };
    if (outcome.error)
      return {
        status: outcome.status === 'denied' ? 'cancelled' : 'failed',
        text: `Step ${step.id}: ${outcome.error}.`,
      };
    scope.steps[step.id] = { output: (outcome.output ?? {}) as StepOutput };
  }
  return { status: 'succeeded' };
}

const shortened = (value: unknown): unknown =>
  typeof value === 'string' && value.length > LIMITS.traceTextLength
    ? `${value.slice(0, LIMITS.traceTextLength).toWellFormed()}…`
    : value;

export function traceOf({ journal, run }: Parts, halt: Halt): TraceEntry[] | undefined {
  const unsettled = halt.status === 'waiting' ? 'waiting' : 'cancelled';
  return run.workflow?.definition.steps.flatMap(({ id: step_id }) => {
    const { prepared, outcome } = journal.entry(step_id);
    if (prepared === undefined && !outcome) return [];
    const { status = unsettled, output, error } = outcome ?? {};
    return JSON.parse(JSON.stringify({ step_id, status, output, error }, (_key, value) => shortened(value)));
  });
}
