import { signal } from '@preact/signals';
import { useEffect, useRef } from 'preact/hooks';
import { muteTopic } from '../../protocol/notifications.ts';
import { pause, untilDecided } from '../../protocol/patience.ts';
import type { ListedChannel, MessageView } from '../../protocol/views.ts';
import { address } from '../app/router.ts';
import { myKey } from '../relay/account.ts';
import { attempt } from '../relay/calls.ts';
import { refresh } from '../relay/queries.ts';
import { channelOf, memberOf, mentions, muted } from '../relay/workspace.ts';
import { isMenuOpen } from '../ui/page.tsx';
import type { ChannelLink, Reply } from './channel-link.ts';

// A channel has one read marker, for its threads too. So it is moved only past what was on the screen.

// Well within the time for which the relay holds a notification back.
const GLANCE_MS = 300;
/** About as many messages as a screen holds. */
const IN_SIGHT = 10;

const isLooking = signal(document.hasFocus());

for (const type of ['focus', 'blur', 'visibilitychange'])
  addEventListener(type, () => {
    isLooking.value = !document.hidden && document.hasFocus();
  });

interface View {
  threadId?: string;
  isAtEnd: boolean;
  shown: MessageView[];
}

/** All, short of the first reply for the person in a thread that they have not opened. An agent's shows under its ask. */
function seenInChannel(link: ChannelLink, { id, read_seq }: ListedChannel, shown: MessageView[]): number {
  const isCovered = address.value.pathname.includes('/t/') && matchMedia('(width < 1080px)').matches;
  const listed = mentions.value.data?.filter(({ channel_id }) => channel_id === id);
  if (isCovered || !listed) return 0;
  const isUnseen = ({ seq, root_event_id: root, pubkey }: Reply): boolean =>
    root !== null &&
    seq > Math.max(read_seq ?? 0, link.threadsSeen.value[root] ?? 0) &&
    !muted.value.includes(muteTopic(id, root)) &&
    !shown
      .slice(-IN_SIGHT)
      .some((message) => message.seq === seq || (message.event_id === root && memberOf(pubkey)?.type === 'agent'));
  return Math.min(
    link.newsSeq.value,
    ...[...listed, ...link.heard.filter(({ isForMe }) => isForMe)].filter(isUnseen).map(({ seq }) => seq - 1),
  );
}

/** Its end, if the channel has nothing unread but this thread. */
function seenInThread({ heard }: ChannelLink, { read_seq, unread_count }: ListedChannel, shown: MessageView[]): number {
  const unread = shown.filter(({ seq, pubkey }) => seq > (read_seq ?? 0) && pubkey !== myKey);
  const isAll =
    unread.length === unread_count &&
    heard.every(({ seq }) => seq <= (read_seq ?? 0) || unread.some((each) => each.seq === seq));
  return isAll ? (unread.at(-1)?.seq ?? 0) : 0;
}

/** Marks as read what the person looks at. Gives what was unread when they came: after `seq`, up to `head`. */
export function useMarkingRead(link: ChannelLink, { threadId, isAtEnd, shown }: View): { seq: number; head: number } {
  const { channelId: channel_id } = link;
  const [channel, head] = [channelOf(channel_id), link.newsSeq.value];
  const onArrival = useRef<{ seq: number; head: number } | undefined>(undefined);
  if (channel && head > 0) onArrival.current ??= { seq: channel.read_seq ?? head, head };
  const isSeen = isAtEnd && isLooking.value && !isMenuOpen.value;
  useEffect(() => {
    if (threadId && isSeen && (link.threadsSeen.peek()[threadId] ?? 0) < head)
      link.threadsSeen.value = { ...link.threadsSeen.peek(), [threadId]: head };
  });
  const seen = useRef(0);
  seen.current =
    !isSeen || !channel ? 0 : threadId ? seenInThread(link, channel, shown) : seenInChannel(link, channel, shown);
  const isDue = seen.current > (channel?.read_seq ?? 0);
  useEffect(() => {
    const over = new AbortController();
    async function mark(): Promise<void> {
      await pause(GLANCE_MS, over.signal);
      const seq = seen.current;
      if (over.signal.aborted || seq === 0) return;
      await untilDecided(() => attempt('mark_read', { channel_id, seq }), over.signal);
      await refresh('list_channels', 'get_feed_actions');
    }
    if (isDue) void mark();
    return () => over.abort();
  }, [isDue, channel?.read_seq]);
  return onArrival.current ?? { seq: 0, head: 0 };
}
