import { approvalToken } from '../../core/approvals.ts';
import type { Ask, Place } from '../../core/asks.ts';
import { type Command, DECISIONS } from '../../core/commands.ts';
import { conversationOfAsk, lastAsk } from '../../core/runs.ts';
import type { Decision } from '../../protocol/harness.ts';
import { isDmId } from '../../protocol/keys.ts';
import { conclude } from './endings.ts';
import { tell } from './harnesses.ts';
import { hostedStateOf } from './hosting.ts';
import type { Parts } from './parts.ts';
import { decide, openRequestOf } from './permissions.ts';

interface Obeyed {
  /** An agent that only overheard the command says nothing unless no other line shows what came of it. */
  isNews: boolean;
  text: string;
}

/** At a channel's top level, a command is about all of its conversations. */
const isForWholeChannel = ({ channelId, eventId, threadId }: Ask): boolean => eventId === threadId || isDmId(channelId);

const rotationKey = (scope: string): string => `rotated:${scope}`;

export function epochOf({ kv }: Parts, { channelId, threadId }: Place): number {
  return Math.max(...[channelId, threadId].map((scope) => kv.get<number>(rotationKey(scope)) ?? 0));
}

async function cancel(parts: Parts, ask: Ask): Promise<Obeyed> {
  const { inbox } = parts;
  const inReach =
    isForWholeChannel(ask) && !isDmId(ask.channelId)
      ? [...inbox.inPhase('held'), ...inbox.inPhase('parked')].filter((run) => lastAsk(run).channelId === ask.channelId)
      : inbox.askedIn(conversationOfAsk(ask));
  // Wakes can come out of order, and a command is not about what was asked after it.
  const runs = inReach.filter(({ items }) => items.some((item) => item.ask.seq < ask.seq));
  for (const run of runs) await conclude(parts, run, { result: 'cancelled', reason: `@${ask.asker.name} stopped it` });
  return { isNews: false, text: runs.length > 0 ? 'has stopped' : 'has nothing to stop here' };
}

function rotate({ kv }: Parts, ask: Ask): Obeyed {
  kv.put(rotationKey(isForWholeChannel(ask) ? ask.channelId : ask.threadId), ask.seq);
  return { isNews: true, text: 'will begin its next turn here in a new session' };
}

function shutDown(parts: Parts): Obeyed {
  if (hostedStateOf(parts))
    return { isNews: true, text: 'is hosted. Pause it with `sprout agents update NAME --status paused`' };
  const ready = parts.harnesses.ready();
  for (const { socket } of ready) tell(socket, { type: 'shutdown' });
  return { isNews: ready.length > 0, text: ready.length > 0 ? 'is shutting down' : 'is offline already' };
}

async function answerRequest(
  parts: Parts,
  ask: Ask,
  decision: Decision,
  { token: repliedTo, isAmbiguous }: Command,
): Promise<Obeyed> {
  const tokens = parts.inbox.inPhase('held').flatMap((run) => {
    const request = openRequestOf(run);
    const isHere =
      request?.askedIn === ask.channelId && (isForWholeChannel(ask) || lastAsk(run).threadId === ask.threadId);
    // A decision can come late, and is not about a request that its writer had not seen.
    return request && isHere && request.openedAt <= ask.askedAt ? approvalToken(run, request) : [];
  });
  if (!repliedTo && tokens.length > (isAmbiguous ? 0 : 1))
    return { isNews: true, text: 'cannot tell which request you mean. Reply to the request itself' };
  const isDecided = await decide(parts, repliedTo ?? tokens[0] ?? '', decision);
  return { isNews: false, text: isDecided ? 'has your decision' : 'is not waiting for permission here' };
}

/** Carries out one of the owner's commands, and says what came of it. */
export async function obey(parts: Parts, ask: Ask, command: Command): Promise<Obeyed> {
  const { name } = command;
  const { isNews, text } = await (name === 'cancel' || name === 'rotate' || name === 'shutdown'
    ? { cancel, rotate, shutdown: shutDown }[name](parts, ask)
    : answerRequest(parts, ask, DECISIONS[name], command));
  return { isNews, text: `@${ask.agent.name} ${text}.` };
}
