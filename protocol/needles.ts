// Aho and Corasick's automaton: it finds many strings in one pass over a text, however they repeat or overlap.

export interface State {
  next: Map<string, State>;
  /** The state of the longest proper suffix of this one's text. The start has none. */
  fallback?: State;
  /** The number of a needle that this state's text ends with. */
  found?: number;
}

export class Needles {
  readonly start: State = { next: new Map() };
  readonly #ends: State[];
  readonly #shortestFirst: State[] = [this.start];

  constructor(needles: string[]) {
    this.#ends = needles.map((needle, number) => {
      let state = this.start;
      for (const character of needle) {
        if (!state.next.has(character)) state.next.set(character, { next: new Map() });
        state = state.next.get(character) as State;
      }
      state.found ??= number;
      return state;
    });
    for (const { next, fallback } of this.#shortestFirst) {
      for (const [character, state] of next) {
        state.fallback = fallback ? this.after(fallback, character) : this.start;
        state.found ??= state.fallback.found;
        this.#shortestFirst.push(state);
      }
    }
  }

  after(state: State, character: string): State {
    for (let from: State | undefined = state; from; from = from.fallback) {
      const next = from.next.get(character);
      if (next) return next;
    }
    return this.start;
  }

  /** How often each needle occurs, overlaps included. */
  countIn(text: string): number[] {
    const visits = new Map<State | undefined, number>();
    const add = (state: State | undefined, count = 0): unknown => visits.set(state, (visits.get(state) ?? 0) + count);
    let state = this.start;
    for (const character of text) {
      state = this.after(state, character);
      if (state.found !== undefined) add(state, 1);
    }
    for (const visited of this.#shortestFirst.toReversed()) add(visited.fallback, visits.get(visited));
    return this.#ends.map((end) => visits.get(end) ?? 0);
  }
}
