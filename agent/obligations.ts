import type { TurnTerms } from '../protocol/harness.ts';
import { LIMITS } from '../protocol/limits.ts';
import { fitResult } from '../protocol/output-schema.ts';
import { isRefusal } from '../protocol/refusal.ts';
import { openStepsOf, planText } from './plan.ts';
import type { Session } from './session.ts';
import type { Tool } from './tools.ts';

// What a turn owes before it may end: a typed result, and the steps of its plan.

export const resultTool = (session: Session, schema: Record<string, unknown>): Tool => ({
  name: 'return_result',
  description: 'Hand in your result. This ends your work.',
  inputSchema: schema,
  isRepeatable: true,
  async run(input) {
    const result = fitResult(schema, JSON.stringify(input));
    if (!isRefusal(result)) return { text: 'Accepted.', turn: { result } };
    return {
      text: `${result.message}. Correct it, and call return_result again.`,
      isError: true,
      turn: { misfits: session.turn.misfits + 1 },
    };
  },
});

/** What is to become of a turn whose model has stopped. */
export type Verdict = { nudge: string } | { failure: string } | { answer: string; debt?: string };

export function judge({ turn, facts }: Session, { output }: TurnTerms): Verdict {
  const mayContinue = turn.continuations < LIMITS.continuations;
  if (turn.result !== undefined) return { answer: turn.result };
  if (turn.waits) return { answer: turn.text };
  if (output) {
    const said = fitResult(output, turn.text);
    if (!isRefusal(said)) return { answer: said };
    return mayContinue
      ? { nudge: 'You owe a typed result. Call return_result now.' }
      : { failure: `it gave no typed result, even after ${LIMITS.continuations} reminders` };
  }
  const open = openStepsOf(facts.plan);
  if (open.length === 0) return { answer: turn.text };
  if (!mayContinue)
    return { answer: turn.text, debt: `(Left undone: ${open.map(({ content }) => content).join('; ')})` };
  return {
    nudge: `Your plan has open steps:\n${planText(open)}\nDo them, or call plan to mark them done, failed or skipped. Then give your whole answer.`,
  };
}
