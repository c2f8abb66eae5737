const LONGEST_GIST = 240;

/** The start of a library's error, which may quote all of its input. */
export function gistOf(error: unknown): string {
  const [line = ''] = (error as Error).message.split('\n', 1);
  if (/^Maximum call stack/.test(line)) return 'it is nested too deeply';
  return line.length > LONGEST_GIST ? `${line.slice(0, LONGEST_GIST).toWellFormed()}…` : line;
}
