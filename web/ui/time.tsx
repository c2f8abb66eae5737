import type { VNode } from 'preact';

const format = (options: Intl.DateTimeFormatOptions) => {
  const formatter = new Intl.DateTimeFormat(undefined, options);
  return (seconds: number): string => formatter.format(seconds * 1000);
};

const clock = format({ hour: 'numeric', minute: '2-digit' });
const dated = format({ month: 'short', day: 'numeric', hour: 'numeric', minute: '2-digit' });
const full = format({ dateStyle: 'full', timeStyle: 'short' });
const longDay = format({ dateStyle: 'full' });

export const utcDay = format({ month: 'short', day: 'numeric', timeZone: 'UTC' });

export function dayOf(seconds: number): string {
  const [day, now] = [longDay(seconds), Date.now() / 1000];
  return day === longDay(now) ? 'Today' : day === longDay(now - 86_400) ? 'Yesterday' : day;
}

export function Time({ at, isDayKnown = dayOf(at) === 'Today' }: { at: number; isDayKnown?: boolean }): VNode {
  return (
    <time dateTime={new Date(at * 1000).toISOString()} title={full(at)}>
      {(isDayKnown ? clock : dated)(at)}
    </time>
  );
}

export function durationOf(seconds: number): string {
  if (seconds < 60) return seconds < 1 ? '< 1 s' : `${seconds} s`;
  return seconds < 3600 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}
