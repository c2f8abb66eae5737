import { backoffMs } from '../protocol/backoff.ts';
import { conversationOf, type Decision, type Lease, type TurnReport } from '../protocol/harness.ts';
import type { Gate } from '../protocol/identity.ts';
import { LIMITS } from '../protocol/limits.ts';
import type { ToolUse } from '../protocol/steps.ts';
import type { Cause } from '../protocol/views.ts';
import { type Ask, answered, type Ended, end, type Place } from './asks.ts';
import { admits } from './gate.ts';

/** An ask in an agent's inbox. */
export interface Item {
  ask: Ask;
  clearance: Gate;
  /** Its number, if it came while its run was being worked on. The turn may or may not have taken it. */
  steer?: number;
  /** It goes above the item that began its run. */
  isStacked?: boolean;
  /** A turn that has finished was given it. */
  isHeard?: boolean;
  /** The agent has ended it by a tool, in the turn that is running. */
  isEnded?: boolean;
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
  /** The ids of the notes that went with the offer. */
  notes: string[];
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
  /** D1 has it, and has charged its next turn to its root. */
  isCharged: boolean;
  /** The number of its chain's stop, while it waits for a person to let that go on. */
  stop?: number;
  /** The turns that it has outlasted. */
  turns: number;
  reminders: number;
  /** Its tasks, questions and children that have not come back, each as its askers are told of it. */
  awaits: { id: string; label: string; isChild?: boolean }[];
  children?: { key: string; isAwaited: boolean }[];
  /** The agents whose answers and results have come into it. */
  answerers: string[];
  /** The start of the final text of the last turn that it outlasted. */
  lastWords?: string;
  isRetry?: boolean;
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

export const inOrder = (items: Item[]): Item[] =>
  items.map(({ steer: _steer, ...item }) => item).sort((one, other) => one.ask.seq - other.ask.seq);

export function newRun({ ask, clearance }: Item): Run {
  const counts = { attempt: 0, failures: 0, notBefore: 0, turns: 0, reminders: 0 };
  return { ...counts, id: ask.id, items: [{ ask, clearance }], isCharged: false, awaits: [], answerers: [] };
}

/** The same run with its steers as plain asks, ready for another attempt. */
export const unheld = (run: Run): Run => ({ ...run, items: inOrder(run.items), hold: undefined, isRetry: true });

/** The one that began the run. */
export const firstItem = ({ id, items }: Run): Item => items.find(({ ask }) => ask.id === id) as Item;

export const firstAsk = (run: Run): Ask => firstItem(run).ask;

export const leaseOf = ({ id, attempt }: Run): Lease => ({ run_id: id, number: attempt });

/** The ask that decides the run's conversation. */
export const lastAsk = ({ items }: Run): Ask => (items.at(-1) as Item).ask;

/** The one that needs the wider gate, or else the later. */
export const outermost = (earlier: Voice | undefined, later: Voice): Voice =>
  earlier && !admits(later.clearance, earlier.clearance) ? earlier : later;

/** Those whom the run's final text must not wake. */
export const answerersOf = ({ answerers, items }: Run): string[] => [
  ...answerers,
  ...items.flatMap(({ ask }) => ask.returned?.from.pubkey ?? []),
];

export const voiceOf = ({ items, overheard }: Run): Voice =>
  outermost(overheard, items.map(({ ask, clearance }) => ({ cause: ask.cause, clearance })).reduce(outermost));

/**
 * What a run's writes are stamped with. A colleague's words must not pass another agent's gate under the owner's name,
 * and nobody's words take the run out of its task.
 */
export function causeOf(run: Run): Cause {
  const { cause } = voiceOf(run);
  const task = firstAsk(run).cause.task ?? cause.task;
  return task === undefined ? cause : { ...cause, task };
}

export const conversationOfAsk = ({ channelId, threadId, conversation }: Place): string =>
  conversation ?? conversationOf(channelId, threadId);

export function sessionOf(run: Run): Place {
  const { channelId, threadId, conversation } = firstAsk(run).mail?.session ?? lastAsk(run);
  return { channelId, threadId, conversation };
}

/** Top-level asks with the same key go together. */
export const batchOf = (ask: Ask): string | null =>
  ask.eventId === ask.threadId && !ask.mail ? `${ask.channelId}:${ask.asker.pubkey}` : null;

export function hasRoomFor({ items }: Run, ask: Ask): boolean {
  const size = items.reduce((sum, item) => sum + item.ask.size, ask.size);
  return items.length < LIMITS.asksPerRun && size <= LIMITS.promptBytes;
}

/** Whether a turn that took `steered` steers has been given the item. */
export const isTaken = ({ steer = 0 }: Item, steered = Number.POSITIVE_INFINITY): boolean => steer <= steered;

export const asksTaken = ({ items }: Run, steered?: number): Ask[] =>
  items.filter((item) => isTaken(item, steered)).map(({ ask }) => ask);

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
