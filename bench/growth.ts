import { AWKWARD_INPUTS, type Awkward } from '../test/support/awkward-inputs.ts';
import { type Benchmark, mediansInTurns, timed } from './support/benchmark.ts';

// What each parser takes for an awkward input at its limit, against the same at a tenth of that.

// Linear work gives 10 and quadratic work 100. A large input also misses the caches and outlives the young heap.
const MOST_RATIO = 25;
// Below this, the ratio says more of the clock than of the work.
const NOTICEABLE_MS = 1;
const ROUNDS = 3;

/** The smaller input is done ten times, so that both meet as many garbage collections. */
function trialOf(awkward: Awkward, parts: number): () => Promise<number> {
  const work = awkward(1 / parts);
  return async () =>
    (await timed(async () => {
      for (let part = 0; part < parts; part++) work();
    })) / parts;
}

export const run: Benchmark = async () => {
  let met = true;
  console.log(`${'input'.padEnd(56)}${['tenth ms', 'whole ms', 'ratio'].map((title) => title.padStart(10)).join('')}`);
  for (const [name, awkward] of AWKWARD_INPUTS) {
    const [tenth = 0, whole = 0] = await mediansInTurns([trialOf(awkward, 10), trialOf(awkward, 1)], ROUNDS, 1);
    const isLinear = whole < NOTICEABLE_MS || whole / tenth <= MOST_RATIO;
    const figures = [tenth.toFixed(2), whole.toFixed(2), (whole / tenth).toFixed(1)].map((each) => each.padStart(10));
    console.log(`${name.padEnd(56)}${figures.join('')}${isLinear ? '' : `  over ${MOST_RATIO}`}`);
    met &&= isLinear;
  }
  return met;
};
