import type { Change } from '../../core/admission.ts';
import { chainCommandIn, commandIn } from '../../core/commands.ts';
import type { ApprovalCommand, ChainCommand, Submission } from '../../platform/object-apis.ts';
import { Address } from '../../protocol/addresses.ts';
import { agentLineOf } from '../../protocol/agent-lines.ts';
import { isDmId } from '../../protocol/keys.ts';
import type { Room } from './room.ts';

// What a person says to one of the relay's lines.

const wordsOfPerson = ({ event, writer, automation }: Submission, { message }: Change): string =>
  writer.type === 'person' && message && !automation ? event.content : '';

/** A person's `!continue` or `!stop` is about the chain whose line it replies to, or else the latest in its conversation. */
export function chainCommandOf(room: Room, submission: Submission, change: Change): ChainCommand | undefined {
  const decision = chainCommandIn(wordsOfPerson(submission, change));
  if (!decision) return undefined;
  const [{ event, writer }, { message }] = [submission, change];
  const threadId = message?.root ?? event.id;
  const lines = room.log.allUnder(Address.chains);
  const row =
    lines.find(({ id }) => id === message?.parent) ??
    lines.findLast(({ root }) => root === threadId || isDmId(room.id));
  const line = row && agentLineOf(JSON.parse(row.json));
  if (line?.type !== 'chain') return undefined;
  return {
    root: line.root,
    stop: line.stop,
    agent: line.agent,
    decision,
    person: writer.pubkey,
    eventId: event.id,
    threadId,
  };
}

/** A person's `!allow` or `!deny` in reply to a workflow's request for approval. */
export function approvalCommandOf(room: Room, submission: Submission, change: Change): ApprovalCommand | undefined {
  const { parent, root } = change.message ?? {};
  const name = parent ? commandIn(wordsOfPerson(submission, change)) : undefined;
  const row = name === 'allow' || name === 'deny' ? room.log.byId(parent as string) : undefined;
  const line = row && agentLineOf(JSON.parse(row.json));
  if (line?.type !== 'approval_request' || !line.run_id) return undefined;
  const { event, writer } = submission;
  return {
    token: line.approval_token,
    isApproved: name === 'allow',
    person: writer.pubkey,
    agent: line.agent,
    eventId: event.id,
    threadId: root as string,
  };
}
