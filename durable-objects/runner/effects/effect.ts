import type { Awaiting } from '../../../core/asks.ts';
import type { Step, StepOf } from '../../../core/workflows/definition.ts';
import { type Scope, ValueError } from '../../../core/workflows/scope.ts';
import { isRefusal, type Outcome, refuse } from '../../../protocol/refusal.ts';
import type { StepOutput } from '../../../protocol/workflows.ts';
import type { Settled } from '../journal.ts';
import { kindOf, type Parts } from '../parts.ts';

export interface Waiting {
  waitsUntil: number;
  text: string;
}

/** What comes of one go at an effect. A refusal fails it. */
export type Result<Output = unknown> = Outcome<
  { output: Output } | Waiting | { status: 'denied' | 'expired' | 'skipped'; error?: string }
>;

/** Each is safe to call again until it has given an output. */
export type Action<Name extends Step['action']> = (
  parts: Parts,
  step: StepOf<Name>,
  scope: Scope,
) => Promise<Result<StepOutput>>;

export const awaiting = ({ name, run }: Parts, stepId: string): Awaiting => ({
  runId: run.ask.id,
  runner: name,
  stepId,
});

/** Has one go at an effect that has no outcome yet. Any exception is a fault of the relay's, and the effect is tried again. */
export async function takeEffect(
  parts: Parts,
  key: string,
  attempt: () => Promise<Result>,
): Promise<Settled | Waiting> {
  const result = await attempt().catch((error: unknown) => {
    if (error instanceof ValueError) return refuse('invalid_input', error.message, `Correct the ${kindOf(parts.run)}`);
    throw error;
  });
  if ('waitsUntil' in result) return result;
  const outcome: Settled = isRefusal(result)
    ? { status: 'failed', error: result.message, refusal: result }
    : { status: 'completed', ...result };
  parts.journal.settle(key, outcome);
  return outcome;
}
