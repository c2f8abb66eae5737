import { Cron } from 'croner';
import { LIMITS } from '../../protocol/limits.ts';

const UNIT_SECONDS: Record<string, number> = { '': 1, s: 1, m: 60, h: 3600, d: 86_400 };

/** NaN if the text is no duration. */
export function secondsIn(duration: string): number {
  const [, count, unit = ''] = /^(\d+) ?([smhd]?)$/.exec(duration.trim()) ?? [];
  return Number(count) * (UNIT_SECONDS[unit] as number);
}

export const ONCE = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?$/;

/** Undefined unless the text is like "mon, thu 9:30". */
export function cronOfWeekly(weekly: string): string | undefined {
  const shortened = weekly.toLowerCase().replace(/\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*/g, '$1');
  const [, days, hour, minute] = /^([a-z, -]{3,60}) (\d\d?):(\d\d)$/.exec(shortened.trim()) ?? [];
  return days && `${minute} ${hour} * * ${days.replaceAll(' ', '')}`;
}

export const SCHEDULE_FORMS = ['cron', 'interval', 'weekly', 'at'] as const;

export type Schedule = Partial<Record<(typeof SCHEDULE_FORMS)[number] | 'timezone', string>>;

/** Times are in milliseconds, and an interval counts from `setAt`. Undefined if it is never due again. Throws if it is malformed. */
export function nextDue(schedule: Schedule, setAt: number, after: number): number | undefined {
  const { cron, interval, weekly = '', at, timezone = 'UTC' } = schedule;
  if (interval === undefined) {
    const pattern = cron ?? at?.replace(' ', 'T') ?? (cronOfWeekly(weekly) as string);
    return new Cron(pattern, { timezone }).nextRun(new Date(after))?.getTime();
  }
  const period = secondsIn(interval) * 1000;
  return setAt + (Math.floor((after - setAt) / period) + 1) * period;
}

/** The due times from `first` up to now that are recent enough to catch up on, and the one after them. */
export function dueTimes(schedule: Schedule, first: number, now: number): { due: number[]; next: number | undefined } {
  const earliest = now - LIMITS.catchUpSeconds * 1000;
  const due: number[] = [];
  let next = first < earliest ? nextDue(schedule, first, earliest - 1) : first;
  for (; next !== undefined && next <= now; next = nextDue(schedule, first, next)) due.push(next);
  return { due, next };
}
