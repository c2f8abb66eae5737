// Scripts that put no space between words, or that glue particles to them. Each of their characters counts as a word,
// and a search asks for them in a row.
const UNSPACED = ['Han', 'Hiragana', 'Katakana', 'Hangul', 'Thai', 'Lao', 'Khmer', 'Myanmar', 'Tibetan']
  .map((script) => `\\p{scx=${script}}`)
  .join('');
const WORD = new RegExp(
  `(?=[\\p{L}\\p{N}])[${UNSPACED}]\\p{M}*|(?:(?![${UNSPACED}])[\\p{L}\\p{N}]\\p{M}*)+|\\p{Extended_Pictographic}`,
  'gu',
);

// Accents, and the vowel points of Hebrew and Arabic, which writers often leave out. Other scripts' marks are letters.
const OPTIONAL_MARKS =
  /\p{Cf}|\p{Variation_Selector}|\u0640|(?<=[\p{sc=Latin}\p{sc=Greek}\p{sc=Cyrillic}\p{sc=Hebrew}\p{sc=Arabic}\u0640\d])\p{M}+/gu;

// Normalizing sorts a run of marks in quadratic time. UAX #15 puts 30 beyond what any language needs.
const PILED = '[\\p{M}\\p{Cf}\\u0640\\uff9e\\uff9f]';
const PILE_OF_MARKS = new RegExp(`(${PILED}{30})${PILED}+`, 'gu');

// These decompose into letters, which would join the word beside them.
const SPELLED_SIGNS = /[™℠№℡℃℉]/g;

// Letters that Unicode does not decompose.
const PLAIN_FORMS: Record<string, string> = { ς: 'σ', ß: 'ss', ø: 'o', ł: 'l', đ: 'd', ħ: 'h', æ: 'ae', œ: 'oe' };
const UNDECOMPOSED = new RegExp(`[${Object.keys(PLAIN_FORMS).join('')}]`, 'g');

/** A text's words, in the one form that all their cases, accents and widths share. */
export function wordsOf(text: string): string[] {
  if (/^\p{ASCII}*$/u.test(text)) return text.toLowerCase().match(/[a-z0-9]+/g) ?? [];
  const folded = text
    .replace(PILE_OF_MARKS, '$1')
    .replace(SPELLED_SIGNS, ' $& ')
    .normalize('NFKD')
    .replace(OPTIONAL_MARKS, '')
    .toUpperCase()
    .toLowerCase()
    .replace(UNDECOMPOSED, (letter) => PLAIN_FORMS[letter] ?? letter);
  return folded.normalize('NFC').match(WORD) ?? [];
}

/** The same words one by one, each with its place in the text. */
export function* placedWords(text: string): Generator<{ word: string; index: number }> {
  for (const { 0: written, index } of text.matchAll(WORD)) for (const word of wordsOf(written)) yield { word, index };
}
