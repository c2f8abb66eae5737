/** Undefined if the name has no letter or digit that a handle may hold. */
export function handleFrom(name: string): string | undefined {
  return name
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .toLowerCase()
    .match(/[a-z0-9]+(?:[._][a-z0-9]+)*/g)
    ?.join('-');
}
