import { signal } from '@preact/signals';
import { useEffect, useRef } from 'preact/hooks';
import { attempt } from '../relay/calls.ts';
import { refresh } from '../relay/queries.ts';
import { channelOf } from '../relay/workspace.ts';
import { isMenuOpen } from '../ui/page.tsx';
import type { ChannelLink } from './channel-link.ts';

// Well within the time for which the relay holds a notification back.
const GLANCE_MS = 300;

const isLooking = signal(document.hasFocus());

for (const type of ['focus', 'blur', 'visibilitychange'])
  addEventListener(type, () => {
    isLooking.value = !document.hidden && document.hasFocus();
  });

/** Marks the channel as read while the person looks at its end. Gives what was unread when they came: after `seq`, up to `head`. */
export function useMarkingRead(link: ChannelLink, isAtEnd: boolean): { seq: number; head: number } {
  const { channelId: channel_id } = link;
  const [channel, seq] = [channelOf(channel_id), link.newsSeq.value];
  const onArrival = useRef<{ seq: number; head: number } | undefined>(undefined);
  if (channel && seq > 0) onArrival.current ??= { seq: channel.read_seq ?? seq, head: seq };
  const isDue =
    isAtEnd && isLooking.value && !isMenuOpen.value && channel !== undefined && seq > (channel.read_seq ?? 0);
  const latest = useRef(seq);
  latest.current = seq;
  const mark = (): Promise<void> =>
    attempt('mark_read', { channel_id, seq: latest.current }).then(() => refresh('list_channels', 'get_feed_actions'));
  useEffect(() => {
    const glance = isDue ? setTimeout(mark, GLANCE_MS) : undefined;
    return () => clearTimeout(glance);
  }, [isDue, channel?.read_seq]);
  return onArrival.current ?? { seq: 0, head: 0 };
}
