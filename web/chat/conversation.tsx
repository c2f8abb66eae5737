import { ArrowDown } from 'lucide-preact';
import { type ComponentChildren, Fragment, type TargetedKeyboardEvent, type VNode } from 'preact';
import { useLayoutEffect, useMemo } from 'preact/hooks';
import { nowSeconds } from '../../protocol/event.ts';
import { Kind } from '../../protocol/kinds.ts';
import type { MessageView } from '../../protocol/views.ts';
import { myKey } from '../relay/account.ts';
import { agentOf } from '../relay/workspace.ts';
import { Button } from '../ui/button.tsx';
import { Failed, Waiting } from '../ui/states.tsx';
import { dayOf } from '../ui/time.tsx';
import type { ChannelLink } from './channel-link.ts';
import { Composer } from './composer.tsx';
import { Message } from './message.tsx';
import { editing } from './message-tools.tsx';
import { openTimelines } from './outbox.ts';
import { PendingMessages } from './pending.tsx';
import { useMarkingRead } from './reading.ts';
import { useScrolling } from './scrolling.ts';
import { Timeline } from './timeline.ts';

const CLOSE_SECONDS = 300;

const isPlain = ({ kind, pinned, mail, asks, thread_summary }: MessageView): boolean =>
  kind !== Kind.systemLine && !pinned && !mail && !asks && !thread_summary;

const leadsTo = (above: MessageView | undefined, pubkey: string, at: number): boolean =>
  above !== undefined && isPlain(above) && above.pubkey === pubkey && at - above.created_at < CLOSE_SECONDS;

/** The agent that the person is talking with, if the last word is between the two. */
function partnerIn(messages: MessageView[]): string | undefined {
  const { pubkey = '', mentions = [], asks } = messages.findLast(({ kind }) => kind !== Kind.systemLine) ?? {};
  return pubkey === myKey ? asks?.[0]?.agent : agentOf(pubkey) && mentions.includes(myKey) ? pubkey : undefined;
}

/** The arrow keys go from message to message, whose buttons Tab then reaches. */
function stepThrough(event: TargetedKeyboardEvent<HTMLElement>): void {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const rows = [...event.currentTarget.querySelectorAll<HTMLElement>('[data-seq]')];
  const target = event.target as HTMLElement;
  const at = target.matches('textarea, pre') ? -1 : rows.findIndex((row) => row.contains(target));
  if (!step || (at < 0 && event.target !== event.currentTarget)) return;
  event.preventDefault();
  (at < 0 ? rows.at(-1) : rows[at + step])?.focus();
}

interface Props {
  link: ChannelLink;
  threadId?: string;
  /** The thread that is open beside it. */
  openThread?: string;
  /** A new object for each time that the person goes to a message. */
  marked: { seq?: number };
  /** Shown above the first message. */
  beginning?: ComponentChildren;
  /** Without it there is no composer. */
  placeholder?: string;
}

/** A channel's top level or one thread, with its composer. */
export function Conversation({ link, threadId, openThread, marked, beginning, placeholder }: Props): VNode {
  const timeline = useMemo(() => new Timeline(link.channelId, threadId), [link, threadId]);
  useLayoutEffect(() => {
    if (marked.seq !== undefined || !timeline.held.peek()) void timeline.open(marked.seq);
  }, [timeline, marked]);
  useLayoutEffect(() => {
    link.listeners.add(timeline);
    openTimelines.add(timeline);
    return () => {
      link.listeners.delete(timeline);
      openTimelines.delete(timeline);
      timeline.close();
    };
  }, [timeline]);
  const scroller = useScrolling(timeline, marked);
  const [held, error, isFollowing, isInThread] = [
    timeline.held.value,
    timeline.error.value,
    timeline.isFollowing.value,
    threadId !== undefined,
  ];
  const readBefore = useMarkingRead(link, {
    threadId,
    isAtEnd: held !== undefined && !held.hasNewer && isFollowing,
    shown: held?.messages ?? [],
  });
  const { root, hasOlder, hasNewer } = held ?? {};
  const all = [...(root && !hasOlder ? [root] : []), ...(held?.messages ?? [])];
  // The relay's line about an ask says what is shown under the ask already.
  const standings = new Set(all.flatMap(({ event_id, asks = [] }) => asks.map(({ text }) => event_id + text)));
  const messages = all.filter(
    ({ kind, parent_event_id, content }) => kind !== Kind.systemLine || !standings.has(parent_event_id + content),
  );
  const firstNew = isInThread
    ? undefined
    : messages.find(({ seq, pubkey }) => seq > readBefore.seq && seq <= readBefore.head && pubkey !== myKey);
  const lastWithRun = new Map(
    messages.flatMap((message) => message.asks?.map(({ run_id }) => [run_id, message] as const) ?? []),
  );

  function toEnd(): void {
    timeline.isFollowing.value = true;
    if (hasNewer) void timeline.open();
  }

  function editLast(): void {
    const own = messages.findLast(({ pubkey, deleted }) => pubkey === myKey && !deleted);
    editing.value = own && { eventId: own.event_id, isInThread };
  }

  function rowOf(message: MessageView, place: number): VNode {
    const { event_id, seq, pubkey, created_at, asks, root_event_id } = message;
    const above = messages[place - 1];
    const day = !isInThread && (above ? dayOf(above.created_at) !== dayOf(created_at) : !hasOlder) && dayOf(created_at);
    const isApart =
      day ||
      message.edited_at ||
      message.automated ||
      above?.automated ||
      message === firstNew ||
      message.pinned ||
      message.mail ||
      above === root ||
      (root_event_id && !isInThread);
    return (
      <Fragment key={event_id}>
        {day && <p class="divider">{day}</p>}
        {message === firstNew && <p class="divider new">New</p>}
        <Message
          message={message}
          link={link}
          isInThread={isInThread}
          isOpenBeside={event_id === openThread}
          continues={!isApart && message.kind !== Kind.systemLine && leadsTo(above, pubkey, created_at)}
          isMarked={seq === marked.seq}
          runsBelow={asks?.flatMap(({ run_id }) => (lastWithRun.get(run_id) === message ? [] : run_id)).join(' ')}
        />
        {message === root && <p class="divider">{messages.length > 1 ? 'Replies' : 'No replies yet'}</p>}
      </Fragment>
    );
  }

  return (
    <>
      <div
        class="messages"
        ref={scroller}
        role="log"
        aria-live="off"
        aria-label={isInThread ? 'Replies' : 'Messages'}
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls
        tabIndex={0}
        onKeyDown={stepThrough}
      >
        <div>
          {!held && (error ? <Failed error={error} retry={() => timeline.open(marked.seq)} /> : <Waiting />)}
          {held && (hasOlder ? <p class="divider">Loading earlier messages…</p> : beginning)}
          {messages.map(rowOf)}
          <PendingMessages
            channelId={link.channelId}
            threadId={threadId}
            isShown={(id) => timeline.has(id)}
            continues={messages.at(-1) !== root && leadsTo(messages.at(-1), myKey, nowSeconds())}
          />
        </div>
      </div>
      <div class="to-end">
        {held && !isFollowing && (
          <Button icon={ArrowDown} onClick={toEnd}>
            Latest
          </Button>
        )}
      </div>
      {placeholder && (
        <Composer
          link={link}
          threadId={threadId}
          placeholder={placeholder}
          partner={isInThread ? partnerIn(messages) : undefined}
          onSent={toEnd}
          onEditLast={editLast}
        />
      )}
    </>
  );
}
