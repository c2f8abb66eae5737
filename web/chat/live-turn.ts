import type { Activity, Step } from '../../protocol/steps.ts';

export interface LiveTurn {
  attempt: number;
  steps: Step[];
}

const MISSED = '… ';

/** A text keeps in `offset` where its next piece belongs, so that a piece that was missed shows as a gap. */
function merged(old: Step | undefined, step: Step): Step {
  if (step.type !== 'text') return { ...old, ...step } as Step;
  const { text = '', offset: expected = 0 } = old?.type === 'text' && step.offset ? old : {};
  const offset = step.offset ?? 0;
  return { ...step, text: text + (offset > expected ? MISSED : '') + step.text, offset: offset + step.text.length };
}

export function withActivity(turn: LiveTurn | undefined, { attempt, steps }: Activity): LiveTurn {
  if (turn && turn.attempt > attempt) return turn;
  const byNumber = new Map(turn?.attempt === attempt ? turn.steps.map((step) => [step.number, step]) : []);
  for (const step of steps) byNumber.set(step.number, merged(byNumber.get(step.number), step));
  return { attempt, steps: [...byNumber.values()].sort((one, other) => one.number - other.number) };
}
