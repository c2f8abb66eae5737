import type { MailRequest } from '../../core/sending.ts';
import { findMeetingPlace, type MeetingPlace } from '../../platform/meeting-place.ts';
import { type Outcome, refuse } from '../../protocol/refusal.ts';
import type { Parts } from './parts.ts';
import type { Sender } from './sender.ts';

/** A task begins a thread. Other mail goes on in the thread that it is about. */
export async function addressOf(
  { objects }: Parts,
  request: MailRequest,
  sender: Sender,
): Promise<Outcome<MeetingPlace>> {
  const { from, to, kind, channelId: named } = request;
  const { subject, referred, origin, question } = sender;
  const ofTask =
    subject && referred?.taskId !== subject.id
      ? { channelId: subject.channel_id, eventId: subject.message_id }
      : undefined;
  const about = question ?? ofTask ?? referred ?? origin;
  const channelId = named ?? about?.channelId;
  const eventId = kind !== 'task' && channelId === about?.channelId ? about?.eventId : undefined;
  const place = await findMeetingPlace(objects, from, to, channelId, eventId);
  if (named === undefined || !place.opening) return place;
  const message = `you and @${to.name} cannot both write in that channel, or it does not exist`;
  return refuse('forbidden', message, 'Leave out channel_id');
}
