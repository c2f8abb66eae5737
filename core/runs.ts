import { backoffMs } from '../protocol/backoff.ts';
import { conversationOf, type Decision, type Lease, type TurnReport } from '../protocol/harness.ts';
import type { Gate } from '../protocol/identity.ts';
import { LIMITS } from '../protocol/limits.ts';
import type { ToolUse } from '../protocol/steps.ts';
import type { Cause } from '../protocol/views.ts';
import { type Ask, answered, type Ended, end, withReason } from './asks.ts';
import { admits } from './gate.ts';

/** An ask in an agent's inbox. */
export interface Item {
  ask: Ask;
  clearance: Gate;
  /** Its number, if it came while its run was being worked on. The turn may or may not have taken it. */
  steer?: number;
}

/** Someone who has had a say in a run. */
export interface Voice {
  cause: Cause;
  clearance: Gate;
}

export interface PermissionRequest {
  number: number;
  tool: ToolUse;
  openedAt: number;
  expiresAt: number;
  /** Where the owner was asked: the run's channel, or their DM with the agent. */
  askedIn: string;
  decision?: Decision | 'expired' | 'withdrawn';
}

/** A harness's hold on a run. */
export interface Hold {
  instance: string;
  expiresAt: number;
  /** Until the harness confirms the offer, losing it costs no attempt. */
  isConfirmed: boolean;
  /** Its harness's socket is gone, and `expiresAt` is the end of its grace. */
  isOrphaned: boolean;
  /** The steers that have been sent. */
  steers: number;
  permission?: PermissionRequest;
}

/** How a run ends. `ended` includes the ask that began it. */
export interface Closing {
  runId: string;
  attempts: number;
  ended: Ended[];
  result: string | null;
  /** The channel holds these endings already. */
  isPosted?: boolean;
}

/** A run as its agent keeps it. Times are in milliseconds. */
export interface Run {
  id: string;
  /** In the relay's order, and then any steers. Never empty. */
  items: Item[];
  /** D1 has it, charged to its root. */
  isCharged: boolean;
  /** The number of its latest lease, which is also that of its latest attempt. */
  attempt: number;
  failures: number;
  notBefore: number;
  /** Why it waits for `notBefore`. */
  setback?: string;
  /** The last message that the agent posted in the conversation. */
  postId?: string;
  /** Of the messages that were steered into it without asking, the one from furthest outside. */
  overheard?: Voice;
  hold?: Hold;
  /** It has ended, and is kept only until D1 knows. */
  closing?: Closing;
}

export function newRun(items: Item[]): Run {
  const sorted = items
    .map(({ ask, clearance }) => ({ ask, clearance }))
    .sort((one, other) => one.ask.seq - other.ask.seq);
  return { id: (sorted[0] as Item).ask.id, items: sorted, isCharged: false, attempt: 0, failures: 0, notBefore: 0 };
}

/** The same run with its steers as plain asks, ready for another attempt. */
export const unheld = (run: Run): Run => ({ ...run, items: newRun(run.items).items, hold: undefined });

export const leaseOf = ({ id, attempt }: Run): Lease => ({ run_id: id, number: attempt });

/** The ask that decides the run's conversation. */
export const lastAsk = ({ items }: Run): Ask => (items.at(-1) as Item).ask;

/** The one that needs the wider gate, or else the later. */
export const outermost = (earlier: Voice | undefined, later: Voice): Voice =>
  earlier && !admits(later.clearance, earlier.clearance) ? earlier : later;

/** What a run's writes are stamped with. A colleague's words must not pass another agent's gate under the owner's name. */
export function causeOf({ items, overheard }: Run): Cause {
  const asking = items.map(({ ask, clearance }) => ({ cause: ask.cause, clearance }));
  return outermost(overheard, asking.reduce(outermost)).cause;
}

export const conversationOfAsk = ({ channelId, threadId }: Ask): string => conversationOf(channelId, threadId);

/** Top-level asks with the same key go together. */
export const batchOf = (ask: Ask): string | null =>
  ask.eventId === ask.threadId ? `${ask.channelId}:${ask.asker.pubkey}` : null;

export function hasRoomFor({ items }: Run, ask: Ask): boolean {
  const size = items.reduce((sum, item) => sum + item.ask.size, ask.size);
  return items.length < LIMITS.asksPerRun && size <= LIMITS.promptBytes;
}

/** The asks that a turn has been given, if it took `steered` steers. */
export function asksTaken({ items }: Run, steered = Number.POSITIVE_INFINITY): Ask[] {
  return items.filter(({ steer = 0 }) => steer <= steered).map(({ ask }) => ask);
}

const FIRST_RETRY_MS = { interrupted: 1000, faulted: 5000 };
const LONGEST_RETRY_MS = 5 * 60_000;

/** What follows from a turn's report: its asks' endings, or the run as it waits for another attempt. */
export function afterReport(
  run: Run,
  { result, reason }: TurnReport,
  steered: number | undefined,
  now: number,
): Ended[] | Run {
  const asks = asksTaken(run, steered);
  const endAll = (outcome: Ended['ending']['outcome'], why?: string): Ended[] =>
    asks.map((ask) => end(ask, run.id, outcome, why));
  switch (result) {
    case 'finished':
      return run.postId ? answered(asks, run.id, run.postId) : endAll('resolved');
    case 'released':
    case 'paused':
      return unheld(run);
    case 'interrupted':
    case 'faulted': {
      const failures = run.failures + 1;
      const setback = reason ?? 'it was interrupted';
      if (failures === LIMITS.runAttempts) {
        return endAll('failed', `${setback.replace(/\.$/, '')}, on the last of ${failures} attempts`);
      }
      return {
        ...unheld(run),
        failures,
        setback,
        notBefore: now + backoffMs(failures, FIRST_RETRY_MS[result], LONGEST_RETRY_MS),
      };
    }
    default:
      return endAll(result, reason);
  }
}

/** What holds up all of an agent's runs. */
export interface Standing {
  isOnline: boolean;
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
export function statusOf(run: Run, { isOnline, pause }: Standing, ownerName: string): Status {
  const { agent, channelId } = lastAsk(run);
  const name = `@${agent.name}`;
  const permission = run.hold?.permission;
  if (permission && !permission.decision) {
    const text = `${name} is waiting for @${ownerName} to allow a tool.`;
    return { state: 'waiting', text, isListed: permission.askedIn !== channelId };
  }
  if (run.hold) return { state: 'working', text: `${name} is working.`, isListed: false };
  if (pause) {
    const text = withReason(
      `${name} has used up its provider's quota, and will go on at ${utc(pause.until)}`,
      pause.reason,
    );
    return { state: 'waiting', text, isListed: true, resumesAt: pause.until };
  }
  if (!isOnline) {
    return { state: 'queued', text: `${name} is offline. The request is queued until it is back.`, isListed: true };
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
