import { Cron } from 'croner';
import { LIMITS } from '../../protocol/limits.ts';

const UNIT_SECONDS: Record<string, number> = { '': 1, s: 1, m: 60, h: 3600, d: 86_400 };

/** NaN if the text is no duration. */
export function secondsIn(duration: string): number {
  const [, count, unit = ''] = /^(\d+) ?([smhd]?)$/.exec(duration.trim()) ?? [];
  return Number(count) * (UNIT_SECONDS[unit] as number);
}

export const ONCE = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?$/;

const DAYS = ['sun', 'mon', 'tue', 'wed', 'thu', 'fri', 'sat'];

/** A range may go over the weekend. */
function daysIn(range: string): number[] {
  const [first = -1, last = first, more] = range.split('-').map((day) => DAYS.indexOf(day.trim().slice(0, 3)));
  if (first < 0 || last < 0 || more !== undefined) return [-1];
  return Array.from({ length: ((last - first + 7) % 7) + 1 }, (_, n) => (first + n) % 7);
}

/** Undefined unless the text is like "mon, wed-fri 9:30". */
export function cronOfWeekly(weekly: string): string | undefined {
  const [, ranges = '', hour, minute] =
    /^([a-z, -]{3,80}) ([01]?\d|2[0-3]):([0-5]\d)$/.exec(weekly.toLowerCase().trim()) ?? [];
  const days = ranges.split(',').flatMap(daysIn);
  return days.includes(-1) ? undefined : `${minute} ${hour} * * ${days}`;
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
