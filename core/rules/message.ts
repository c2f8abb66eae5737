import { z } from 'zod';
import { hex64Schema, type NostrEvent, tagValue, tagValues } from '../../protocol/event.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { claimedThread } from '../../protocol/message-events.ts';
import { isRefusal, type Outcome, parseWith, quoted, type Refusal, refuse } from '../../protocol/refusal.ts';
import { type ChannelFacts, inVisibleChannel, type ThreadPlace } from '../admission.ts';

const TOP_LEVEL: ThreadPlace = { parent: null, root: null, depth: 0 };
const mentionsSchema = z.array(hex64Schema).max(LIMITS.mentionsPerMessage);

export function unknownMessage(eventId: string): Refusal {
  return refuse(
    'not_found',
    `message ${quoted(eventId)} not found in this channel`,
    'Use get_channel_history to find its event_id',
  );
}

/** The place of a reply to `parent`. A thread at the depth limit takes its further replies at the root. */
export function replyTarget(parent: string, place: ThreadPlace): { parent: string; root: string } {
  const root = place.root ?? parent;
  return { parent: place.depth < LIMITS.threadDepth ? parent : root, root };
}

function placeInThread(event: NostrEvent, channel: ChannelFacts): Outcome<ThreadPlace> {
  const claimed = claimedThread(event);
  if (claimed.parent === undefined) return TOP_LEVEL;
  const parent = channel.placeOf(claimed.parent);
  if (!parent) return unknownMessage(claimed.parent);
  const root = parent.root ?? claimed.parent;
  if (claimed.root !== undefined && claimed.root !== root) {
    return refuse('invalid_input', "the root tag does not name the parent's thread", `Use ${root} as the root`);
  }
  if (parent.depth >= LIMITS.threadDepth) {
    return refuse('too_large', `a thread is at most ${LIMITS.threadDepth} replies deep`, 'Reply to its root');
  }
  return { parent: claimed.parent, root, depth: parent.depth + 1 };
}

export const postMessage = inVisibleChannel('messages:write', ({ event }, channel) => {
  const mentions = parseWith(mentionsSchema, tagValues(event, 'p'), 'mentions');
  if (isRefusal(mentions)) return mentions;
  const place = placeInThread(event, channel);
  if (isRefusal(place)) return place;
  return { message: { ...place, mentions, topLevel: place.depth === 0 || tagValue(event, 'broadcast') === '1' } };
});
