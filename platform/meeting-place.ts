import type { Ask } from '../core/asks.ts';
import { draftDm } from '../protocol/channel-events.ts';
import type { Draft } from '../protocol/event.ts';
import { dmId } from '../protocol/keys.ts';
import type { ReplyTarget } from '../protocol/message-events.ts';
import type { Objects } from './objects.ts';

export interface MeetingPlace {
  channelId: string;
  replyTo?: ReplyTarget;
  /** Opens it, if it is a DM that may not be open yet. */
  opening?: Draft;
}

/** The given place if both agents can write there, and else a DM of the two and their owners. */
export async function findMeetingPlace(
  objects: Objects,
  from: Ask['agent'],
  to: Ask['agent'],
  channelId: string | undefined,
  eventId: string | undefined,
): Promise<MeetingPlace> {
  const found =
    channelId &&
    (await objects.channel(channelId, (channel) => channel.meetingPlace([from.pubkey, to.pubkey], eventId)));
  if (found) return { channelId, ...found };
  const others = [...new Set([to.pubkey, from.owner, to.owner])];
  return { channelId: dmId([from.pubkey, ...others]), opening: draftDm(others) };
}
