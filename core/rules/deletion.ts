import { manages } from '../../protocol/channel-events.ts';
import { type NostrEvent, tagValues } from '../../protocol/event.ts';
import { isMessageKind, Kind } from '../../protocol/kinds.ts';
import { isRefusal, type Outcome, refuse, unknownMessage } from '../../protocol/refusal.ts';
import { type Held, type Holdings, inActiveChannel, type Rule } from '../admission.ts';

const MARKS: number[] = [Kind.reaction, Kind.vote, Kind.pin];
const RELAY_RECORDS: number[] = [Kind.revocation, Kind.addedNotice, Kind.removedNotice];

function findTarget(event: NostrEvent, holdings: Holdings): Outcome<Held> {
  const [ids, addresses] = [tagValues(event, 'e'), tagValues(event, 'a')];
  const [id] = ids;
  const [address = ''] = addresses;
  // NIP-09 clients name an addressable event both ways.
  if (ids.length > 1 || addresses.length > 1 || ids.length + addresses.length === 0) {
    return refuse('invalid_input', 'a deletion needs exactly one e tag or one a tag', 'Send one for each event');
  }
  const target = id === undefined ? holdings.at(address) : holdings.find(id);
  const isSpared = id === undefined && (target?.created_at ?? 0) > event.created_at;
  return target && !isSpared ? target : unknownMessage(id ?? address);
}

export const deleteFromChannel = inActiveChannel('messages:write', ({ event, actor }, channel) => {
  const target = findTarget(event, channel.holdings);
  if (isRefusal(target)) return target;
  const isMessage = isMessageKind(target.kind);
  if (!isMessage && !MARKS.includes(target.kind)) {
    return refuse('invalid_input', 'only messages, reactions, votes and pins can be deleted', 'Name one of those');
  }
  // A pin is the channel's, not its author's.
  if (target.actor === actor || target.kind === Kind.pin) return { erases: target };
  if (!manages(channel.roleOf(actor))) {
    return refuse(
      'forbidden',
      "only its author and the channel's owners and admins can delete this",
      'Ask one of them',
    );
  }
  return { erases: target, lines: isMessage ? [{ type: 'message_deleted', target: target.id }] : [] };
});

/** NIP-09. A gift wrap's signer is nobody, so NIP-59 lets its recipient delete it. */
export const deleteEvent: Rule = {
  ...deleteFromChannel,
  needs: 'target',
  inWorkspace({ event, actor }, { holdings }) {
    const target = findTarget(event, holdings);
    if (isRefusal(target)) return target;
    if (target.audience !== null && target.audience !== actor) return unknownMessage(target.id);
    const isOwn = target.kind === Kind.giftWrap || target.actor === actor;
    if (!isOwn || target.kind === Kind.deletion || RELAY_RECORDS.includes(target.kind)) {
      return refuse('forbidden', 'you can delete only what you wrote, and not a deletion', 'Name an event of your own');
    }
    const change = { erases: target, audience: target.audience ?? undefined };
    return target.kind === Kind.profile ? { ...change, nip05Name: null } : change;
  },
};
