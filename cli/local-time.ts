/** As `2030-01-31 23:59:00`. `Intl` would take longer to start than a call does. */
export function localTime(seconds: number): string {
  const offsetMs = new Date(seconds * 1000).getTimezoneOffset() * 60_000;
  return new Date(seconds * 1000 - offsetMs).toJSON()?.replace(/T(.{8}).*/, ' $1') ?? String(seconds);
}
