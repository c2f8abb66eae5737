/** Levels of lists and objects in a definition, a schema or a value. What reads them recurses, and must not run out of stack. */
export const DEEPEST_NESTING = 64;

export const TOO_DEEP = `it is nested over ${DEEPEST_NESTING} levels deep`;

export function isTooDeep(value: unknown, levelsLeft: number = DEEPEST_NESTING): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levelsLeft === 0 || Object.values(value).some((item) => isTooDeep(item, levelsLeft - 1));
}
