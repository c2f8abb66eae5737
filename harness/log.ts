export const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;
export const LOG_FORMATS = ['plain', 'json'] as const;

type Level = (typeof LOG_LEVELS)[number];
type Facts = Record<string, string | number>;

export interface LogSettings {
  level: Level;
  format: (typeof LOG_FORMATS)[number];
}

let settings: LogSettings = { level: 'info', format: 'plain' };

export function configureLog(chosen: LogSettings): void {
  settings = chosen;
}

function writer(level: Level): (message: string, facts?: Facts) => void {
  return (message, facts) => {
    if (LOG_LEVELS.indexOf(level) < LOG_LEVELS.indexOf(settings.level)) return;
    const time = new Date().toISOString();
    console.error(
      settings.format === 'json'
        ? JSON.stringify({ time, level, message, ...facts })
        : `${time} ${level.toUpperCase()} ${message}`,
    );
  };
}

/** Lines hold ids and counts, never secrets or what anyone wrote. `facts` become fields of a JSON line. */
export const log = { debug: writer('debug'), info: writer('info'), warn: writer('warn'), error: writer('error') };
