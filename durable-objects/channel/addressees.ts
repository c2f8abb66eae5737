import type { Change } from '../../core/admission.ts';
import { askId } from '../../core/asks.ts';
import { commandIn } from '../../core/commands.ts';
import type { Submission } from '../../platform/object-apis.ts';
import { agentLineOf } from '../../protocol/agent-lines.ts';
import { conversationOf } from '../../protocol/harness.ts';
import { isMessageKind, Kind } from '../../protocol/kinds.ts';
import type { Room } from './room.ts';
import type { PendingMessage } from './wakes.ts';

type Addressees = Pick<PendingMessage, 'asked' | 'overhearing' | 'command'>;

/** In a DM of more than two, a message that is aimed at someone there is not for the others. */
function dmPartners({ roster }: Room, aimedAt: string[]): string[] {
  const participants = roster.state?.participant_pubkeys ?? [];
  return participants.length > 2 && aimedAt.some((pubkey) => participants.includes(pubkey)) ? [] : participants;
}

/** A person also asks by replying to an agent or by writing in its DM, and can give it commands. */
function ofPerson(room: Room, { event }: Submission, { message }: Change, mentioned: string[]): Addressees {
  const parent = message?.parent ? room.log.byId(message.parent) : undefined;
  const line = parent?.kind === Kind.systemLine ? agentLineOf(JSON.parse(parent.json)) : undefined;
  const aimedAt = parent?.cause && isMessageKind(parent.kind) ? [...mentioned, parent.actor] : mentioned;
  const name = commandIn(event.content);
  const token = line?.type === 'approval_request' ? line.approval_token : undefined;
  const atWork = message?.root ? room.leases.agentsAtWork(conversationOf(room.id, message.root)) : [];
  // A command that names an agent is for that one alone.
  const bystanders = line && name ? [line.agent] : name && aimedAt.length > 0 ? [] : atWork;
  return {
    asked: [...aimedAt, ...dmPartners(room, line ? [...aimedAt, line.agent] : aimedAt)],
    overhearing: bystanders,
    command: name && { name, token, isAmbiguous: !line && aimedAt.length === 0 },
  };
}

/** Those whom a stored event may be meant for. It leaves out whoever is known to be no agent to wake. */
export function addresseesOf(room: Room, submission: Submission, change: Change): Addressees {
  const { writer, answers, spares = [], mail, automation } = submission;
  if (mail) return { asked: [mail.to], overhearing: [] };
  const { pubkeys: mentioned = [], messageId = '' } = change.mentions ?? {};
  if (automation) return { asked: mentioned, overhearing: [] };
  const found: Addressees =
    writer.type === 'person' && change.message
      ? ofPerson(room, submission, change, mentioned)
      : { asked: mentioned, overhearing: [] };
  if (found.asked.length + found.overhearing.length === 0) return found;
  // The sender of mail hears of the answer by its ending.
  const answered = (answers?.asks ?? []).flatMap(({ asker, mail: ofAsk, returned }) =>
    asker.type === 'person' || (ofAsk && !returned) ? asker.pubkey : [],
  );
  const noAgents = new Set([writer.pubkey, ...answered, ...spares, ...room.wakes.knownPeople]);
  // An edit asks only those who have not been asked by this message before.
  const isNew = (pubkey: string): boolean => Boolean(change.message) || !room.asks.endingOf(askId(messageId, pubkey));
  const asked = [...new Set(found.asked)].filter((pubkey) => !noAgents.has(pubkey) && isNew(pubkey));
  const overhearing = found.overhearing.filter((pubkey) => !asked.includes(pubkey));
  const reachesSeveral = asked.length + overhearing.length > 1;
  const command = found.command && { ...found.command, isAmbiguous: found.command.isAmbiguous && reachesSeveral };
  return { asked, overhearing, command };
}
