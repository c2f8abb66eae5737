const SYLLABLES = [...'bdfgklmnprstvz'].flatMap((consonant) => [...'aeiou'].map((vowel) => consonant + vowel));
const VOCABULARY = 20_000;

/** The word that is used most often has rank 0. As in a real language, the common ones are short. */
export function wordOfRank(rank: number): string {
  const rest = Math.floor(rank / SYLLABLES.length);
  return SYLLABLES[rank % SYLLABLES.length] + (rest > 0 ? wordOfRank(rest - 1) : '');
}

/** Seeded choices, so that every fill says the same. */
export class Chatter {
  #state = 20_240_229;

  /** Park and Miller's generator. */
  fraction(): number {
    this.#state = (this.#state * 48_271) % 2_147_483_647;
    return this.#state / 2_147_483_647;
  }

  /** A rank below `count`, by Zipf's law: its chance falls in proportion as it rises. */
  rank(count: number): number {
    return Math.floor((count + 1) ** this.fraction()) - 1;
  }

  anyOf<Item>(items: Item[]): Item {
    return items[Math.floor(this.fraction() * items.length)] as Item;
  }

  word(): string {
    return wordOfRank(this.rank(VOCABULARY));
  }

  sentence(): string {
    const length = 3 + Math.floor(this.fraction() ** 2 * 40);
    return Array.from({ length }, () => this.word()).join(' ');
  }
}
