import { isRefusal, type Outcome, type Refusal } from '../../protocol/refusal.ts';

/** A refusal on its way through streams and generators, which can only throw. */
export class Refused extends Error {
  readonly refusal: Refusal;

  constructor(refusal: Refusal) {
    super(refusal.message);
    this.refusal = refusal;
  }
}

export function unlessRefused<Result>(outcome: Outcome<Result>): Result {
  if (isRefusal(outcome)) throw new Refused(outcome);
  return outcome;
}
