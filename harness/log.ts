function writer(level: string): (message: string) => void {
  return (message) => console.error(`${new Date().toISOString()} ${level} ${message}`);
}

/** Lines hold ids and counts, never secrets or what anyone wrote. */
export const log = { info: writer('INFO'), warn: writer('WARN'), error: writer('ERROR') };
