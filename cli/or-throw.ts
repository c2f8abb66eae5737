import { isRefusal, type Outcome, refusalText } from '../protocol/refusal.ts';

export function orThrow<Result>(outcome: Outcome<Result>): Result {
  if (isRefusal(outcome)) throw new Error(refusalText(outcome));
  return outcome;
}
