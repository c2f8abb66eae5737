import type { Gate } from '../protocol/identity.ts';
import { sha256Hex } from '../protocol/keys.ts';
import type { Priority, Terms } from '../protocol/mail.ts';
import { type Ask, askId, type Ended, type Place } from './asks.ts';
import { ruleOf } from './mail-kinds.ts';

/** Where an agent stood when it sent mail. What comes of the mail goes back there. */
export interface Origin extends Place, Pick<Ask, 'eventId' | 'seq' | 'agent' | 'asker' | 'cause'> {
  /** The run that it was working on, if any. */
  runId?: string;
  session?: Place;
  clearance: Gate;
}

/** What an ask has besides, if it is mail. */
export interface Mail {
  /** Of what was sent. A task has the id of its mail. */
  id: string;
  kind: string;
  priority: Priority;
  subject?: string;
  taskId?: string;
  terms?: Terms;
  origin?: Origin;
  /** The conversation whose session takes it, if that is not its own. */
  session?: Place;
  /** It comes from the assignee of the recipient's own task, and so needs no place inside the gate. */
  isSolicited?: boolean;
}

/** Marks an ask that brings something back to an agent. Such an ask stands at the origin, and has its asker and cause. */
export interface Returned {
  from: Ask['asker'];
  itemId: string;
  /** Where the message `itemId` is. */
  source?: Pick<Place, 'channelId'>;
  /** Takes the message's place where there is none, or it cannot be read. */
  text: string;
}

export const partyOf = ({ pubkey, name }: Pick<Ask['agent'], 'pubkey' | 'name'>): Ask['asker'] => ({
  pubkey,
  name,
  type: 'agent',
});

/** For an item that has no message. */
export const derivedItemId = (...parts: string[]): string => sha256Hex(JSON.stringify(parts));

export const itemIdOf = ({ returned, eventId }: Ask): string => returned?.itemId ?? eventId;

export const senderOf = ({ returned, asker }: Ask): Ask['asker'] => returned?.from ?? asker;

export const isTask = ({ mail }: Ask): boolean => mail?.kind === 'task';

export const isAnswer = ({ mail, returned }: Ask): boolean => Boolean(returned ?? ruleOf(mail?.kind)?.isAnswer);

export const isAwaited = ({ mail }: Ask): boolean => Boolean(ruleOf(mail?.kind)?.isAwaited);

export function returnTo(origin: Origin, mail: Pick<Mail, 'id' | 'kind'> & Partial<Mail>, returned: Returned): Ask {
  const { runId: _runId, clearance: _clearance, session, ...standing } = origin;
  const { id, kind, subject, taskId } = mail;
  return {
    ...standing,
    id: askId(returned.itemId, origin.agent.pubkey),
    askedAt: Date.now(),
    size: 0,
    mail: { id, kind, subject, taskId, priority: 'normal', origin, session },
    returned,
  };
}

/** Whether an ending is news for the workflow or the agent that asked: a response, or the end of its hope for one. */
export function concernsSender({ ask, ending }: Ended): boolean {
  if (ask.returned || ask.awaitedBy) return !ask.returned;
  return ending.outcome === 'answered' ? ruleOf(ask.mail?.kind)?.response !== undefined : isAwaited(ask);
}

/** What the sender of some mail is told of its ending. */
export function responseTo({ ask, ending }: Ended): Ask {
  const mail = ask.mail as Mail;
  const { answer_event_id: answerId, text } = ending;
  const from = partyOf(ask.agent);
  return answerId
    ? returnTo(
        mail.origin as Origin,
        { ...mail, kind: ruleOf(mail.kind)?.response ?? 'answer' },
        { from, itemId: answerId, source: { channelId: ask.channelId }, text: UNREADABLE },
      )
    : returnTo(mail.origin as Origin, { ...mail, kind: 'unanswered' }, { from, itemId: derivedItemId(ask.id), text });
}

const CHILD_KINDS = {
  answered: 'child_result',
  resolved: 'child_result',
  refused: 'child_failed',
  failed: 'child_failed',
  cancelled: 'child_failed',
};

export const isOfChild = ({ mail, returned }: Ask): boolean => Boolean(returned && mail?.kind.startsWith('child_'));

/** What an agent is told of the end of a child that it has waited for. */
export function newsOfChild(origin: Origin, { ask, ending }: Ended): Ask {
  const { answer_event_id: answerId, outcome, text } = ending;
  const mail = { id: ask.id, kind: CHILD_KINDS[outcome], subject: ask.awaitedBy?.title };
  const content = answerId
    ? { itemId: answerId, source: { channelId: ask.channelId }, text: UNREADABLE }
    : { itemId: derivedItemId(ask.id), text };
  return returnTo(origin, mail, { from: partyOf(ask.agent), ...content });
}

export const UNREADABLE = '(This message was deleted, or you can no longer read its channel.)';

/** Housekeeping for a peer. It stands nowhere, since nothing can be said in reply. */
export function presenceNotice(
  agent: Ask['agent'],
  peer: string,
  kind: 'attached' | 'detached',
  instance: string,
): Ask {
  const [from, itemId] = [partyOf(agent), derivedItemId(kind, agent.pubkey, instance)];
  const nowhere = { channelId: '', threadId: '', eventId: '', seq: 0, cause: { root: '', person: null, path: [] } };
  const origin = { ...nowhere, agent: { ...agent, pubkey: peer }, asker: from, clearance: 'owner' as const };
  return returnTo(origin, { id: itemId, kind }, { from, itemId, text: `@${agent.name}'s harness has ${kind}.` });
}
