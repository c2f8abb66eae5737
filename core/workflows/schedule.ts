import { Cron } from 'croner';
import { LIMITS } from '../../protocol/limits.ts';

const UNIT_SECONDS: Record<string, number> = { '': 1, s: 1, m: 60, h: 3600, d: 86_400 };

/** NaN if the text is no duration. */
export function secondsIn(duration: string): number {
  const [, count, unit = ''] = /^(\d+) ?([smhd]?)$/.exec(duration.trim()) ?? [];
  return Number(count) * (UNIT_SECONDS[unit] as number);
}

export interface Schedule {
  cron?: string;
  timezone?: string;
  interval?: string;
}

/** In milliseconds. Undefined if it is never due again. Throws if the schedule is malformed. */
export function nextDue({ cron, timezone = 'UTC', interval = '' }: Schedule, after: number): number | undefined {
  if (cron === undefined) return after + secondsIn(interval) * 1000;
  return new Cron(cron, { timezone }).nextRun(new Date(after))?.getTime();
}

/** The due times from `first` up to now that are recent enough to catch up on, and the one after them. */
export function dueTimes(schedule: Schedule, first: number, now: number): { due: number[]; next: number | undefined } {
  const [earliest, period] = [now - LIMITS.catchUpSeconds * 1000, secondsIn(schedule.interval ?? '') * 1000];
  const skipped = (): number | undefined =>
    schedule.cron ? nextDue(schedule, earliest - 1) : first + Math.ceil((earliest - first) / period) * period;
  const due: number[] = [];
  let next = first < earliest ? skipped() : first;
  for (; next !== undefined && next <= now; next = nextDue(schedule, next)) due.push(next);
  return { due, next };
}
