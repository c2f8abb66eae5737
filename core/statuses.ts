import { withReason } from './asks.ts';
import { lastAsk, type Run } from './runs.ts';
import { isParked } from './waiting.ts';

/** What holds up all of an agent's runs. */
export interface Standing {
  isOnline: boolean;
  isPausedByOwner?: boolean;
  pause?: { until: number; reason: string | undefined };
}

export interface Status {
  state: 'queued' | 'working' | 'waiting';
  text: string;
  /** It is worth a line in the thread, and not only a mark on the ask. */
  isListed: boolean;
  resumesAt?: number;
}

export const utc = (time: number): string => `${new Date(time).toISOString().slice(0, 19).replace('T', ' ')} UTC`;

/** What a run's askers are told. */
export function statusOf(run: Run, { isOnline, isPausedByOwner, pause }: Standing, ownerName: string): Status {
  const { agent, channelId } = lastAsk(run);
  const name = `@${agent.name}`;
  const permission = run.hold?.permission;
  if (permission && !permission.decision) {
    const text = `${name} is waiting for @${ownerName} to allow a tool.`;
    return { state: 'waiting', text, isListed: permission.askedIn !== channelId };
  }
  if (run.hold) return { state: 'working', text: `${name} is working.`, isListed: false };
  if (run.stop !== undefined) return { state: 'waiting', text: `${name} is waiting for a person.`, isListed: false };
  if (isParked(run)) {
    const others = [...new Set(run.awaits.map(({ label }) => label))].join(', ');
    const said = run.lastWords ? ` It said: ${JSON.stringify(run.lastWords)}` : '';
    return { state: 'waiting', text: `${name} is waiting for ${others}.${said}`, isListed: true };
  }
  if (pause) {
    const text = withReason(
      `${name} has used up its provider's quota, and will go on at ${utc(pause.until)}`,
      pause.reason,
    );
    return { state: 'waiting', text, isListed: true, resumesAt: pause.until };
  }
  if (!isOnline) {
    const why = isPausedByOwner ? 'has been paused by its owner' : 'is offline';
    return { state: 'queued', text: `${name} ${why}. The request is queued until it is back.`, isListed: true };
  }
  if (run.setback) {
    return {
      state: 'queued',
      text: withReason(`${name} will try again`, run.setback),
      isListed: true,
      resumesAt: run.notBefore,
    };
  }
  return { state: 'queued', text: `${name} is busy. The request is queued.`, isListed: false };
}
