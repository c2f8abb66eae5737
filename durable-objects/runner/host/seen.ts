import type { Session } from '../../../agent/session.ts';
import { SEEN_KEPT } from '../../../agent/turns/prompt.ts';

// What a hosted session knows of its conversation in the channel.

export const seenBy = ({ shelf }: Session): string[] => shelf.get('seen') ?? [];

export function see(session: Session, eventIds: string[]): void {
  session.shelf.put('seen', [...new Set([...seenBy(session), ...eventIds])].slice(-SEEN_KEPT));
}

/** The call that has posted in the conversation. What was posted before a new request is no answer to that. */
export function notePost({ shelf }: Session, callKey: string | undefined): void {
  if (callKey === undefined) shelf.delete('posted');
  else shelf.put('posted', callKey);
}

/** Such a post is the turn's answer. */
export function hasPostedLast(session: Session): boolean {
  const key = session.shelf.get<string>('posted');
  for (let serial = session.facts.next - 1; key !== undefined && serial >= session.facts.first; serial--) {
    const calls = session.callsOf(serial);
    if (calls.length > 0) return calls.some((call) => call.key === key);
  }
  return false;
}
