import { CornerDownRight, Info, Pin } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Kind } from '../../protocol/kinds.ts';
import { messagePath } from '../../protocol/notifications.ts';
import type { MessageView } from '../../protocol/views.ts';
import { myKey } from '../relay/account.ts';
import { actions, awaitsDecision, channelOf, memberOf, nameOf } from '../relay/workspace.ts';
import { AgentTag, Avatar } from '../ui/avatar.tsx';
import { counted } from '../ui/numbers.ts';
import { Time } from '../ui/time.tsx';
import { Ask } from '../work/ask.tsx';
import { Decision } from '../work/decision.tsx';
import { Attachments } from './attachments.tsx';
import type { ChannelLink } from './channel-link.ts';
import { Code } from './code.tsx';
import { Markdown } from './markdown.tsx';
import { Editor, editing, MessageTools, threadPath } from './message-tools.tsx';
import { Reactions } from './reactions.tsx';

const LONG_TEXT = 4000;

function Folded({ text }: { text: string }): VNode {
  const [isWhole, setWhole] = useState(false);
  if (isWhole || text.length <= LONG_TEXT) return <Markdown text={text} />;
  return (
    <div class="folded">
      <Markdown text={text} />
      <button type="button" class="button" onClick={() => setWhole(true)}>
        Show all
      </button>
    </div>
  );
}

export function Content({ message }: { message: MessageView }): VNode {
  const { kind, content, attachments, deleted, approval_token, stopped_root } = message;
  if (deleted) return <p class="faint">This message was deleted.</p>;
  if (approval_token || stopped_root) return <Decision request={message} />;
  return (
    <>
      {kind === Kind.diff ? <Code text={content} language="diff" /> : <Folded text={content} />}
      {attachments && <Attachments files={attachments} />}
    </>
  );
}

export function Author({ message: { pubkey, name, mail, kind, automated } }: { message: MessageView }): VNode {
  if (kind === Kind.systemLine) return <strong>Sprout</strong>;
  const handle = memberOf(pubkey)?.name;
  return (
    <>
      <strong title={handle && `@${handle}`}>{nameOf(pubkey, name)}</strong> <AgentTag pubkey={pubkey} />
      {automated && <span class="tag">automated</span>}
      {mail && (
        <small>
          {mail.kind.replace('_', ' ')} for {nameOf(mail.to)}
          {mail.subject && `: ${mail.subject}`}
        </small>
      )}
    </>
  );
}

export const Face = ({ message: { kind, pubkey, name } }: { message: MessageView }): VNode =>
  kind === Kind.systemLine ? (
    <span class="avatar relay">
      <Info aria-hidden="true" />
    </span>
  ) : (
    <Avatar pubkey={pubkey} handle={name} />
  );

function Replies({ message, showsLatest }: { message: MessageView; showsLatest: boolean }): VNode | undefined {
  const { descendant_count, participants = [], last_reply_at, last_answer } = message.thread_summary ?? {};
  const requests = showsLatest
    ? (actions.value.data ?? []).filter((item) => item.root_event_id === message.event_id && awaitsDecision(item))
    : [];
  // The relay's line about an ask says what is shown under the ask already.
  if (
    !descendant_count ||
    (participants.length === 0 && requests.length === 0 && descendant_count <= (message.asks?.length ?? 0))
  )
    return undefined;
  // An answer that was streamed here should not vanish into the thread.
  const answer = showsLatest && last_answer && memberOf(last_answer.pubkey)?.type === 'agent' ? last_answer : undefined;
  return (
    <div class="replies">
      {answer && (
        <div class="latest-reply">
          <div class="byline">
            <strong>{nameOf(answer.pubkey)}</strong> <AgentTag pubkey={answer.pubkey} />
          </div>
          <Markdown text={answer.content} />
        </div>
      )}
      {requests.map((request) => (
        <Decision key={request.event_id} request={request} />
      ))}
      <a href={threadPath(message)}>
        {participants.slice(0, 4).map((pubkey) => (
          <Avatar key={pubkey} pubkey={pubkey} isSmall />
        ))}
        <b>{counted(descendant_count, 'reply', 'replies')}</b>
        {last_reply_at && <Time at={last_reply_at} />}
      </a>
    </div>
  );
}

interface Props {
  message: MessageView;
  link: ChannelLink;
  isInThread: boolean;
  /** Its thread is open beside it, and shows the work. */
  isOpenBeside?: boolean;
  /** It follows closely on another of its author's. */
  continues?: boolean;
  isMarked?: boolean;
  /** The runs that a later message shows, with spaces between. */
  runsBelow?: string;
}

export function Message({
  message,
  link,
  isInThread,
  isOpenBeside,
  continues,
  isMarked,
  runsBelow = '',
}: Props): VNode {
  const [isHovered, setHovered] = useState(false);
  const [isFocused, setFocused] = useState(false);
  const { event_id, seq, kind, created_at, edited_at, pinned, root_event_id, asks = [] } = message;
  const isEdited = editing.value?.eventId === event_id && editing.value.isInThread === isInThread;
  const isLine = kind === Kind.systemLine;
  // There an agent's answer is a reply that is listed at the top level too.
  const isInDm = channelOf(message.channel_id)?.channel_type === 'dm';
  const hasThread = !isInThread && (!isInDm || (message.thread_summary?.descendant_count ?? 0) > asks.length);
  const classes = [
    'message',
    continues && 'continues',
    isMarked && 'marked',
    isLine && 'line',
    isOpenBeside && 'open',
    message.mentions.includes(myKey) && memberOf(message.pubkey)?.type === 'person' && 'for-me',
  ];
  return (
    <article
      class={classes.filter(Boolean).join(' ')}
      data-seq={seq}
      tabIndex={-1}
      onPointerEnter={({ pointerType }) => setHovered(pointerType === 'mouse')}
      onPointerLeave={() => setHovered(false)}
      onFocusIn={() => setFocused(true)}
      onFocusOut={({ currentTarget, relatedTarget }) => setFocused(currentTarget.contains(relatedTarget as Node))}
    >
      {!continues && <Face message={message} />}
      <div class="message-main">
        <div class={continues ? 'unseen' : 'byline'}>
          <Author message={message} />
          <a href={messagePath(message)} tabIndex={-1}>
            <Time at={created_at} isDayKnown={!isInThread || undefined} />
          </a>
          {edited_at && <small>(edited)</small>}
          {pinned && (
            <small>
              <Pin aria-hidden="true" /> Pinned
            </small>
          )}
          {root_event_id && !isInThread && !(isInDm && memberOf(message.pubkey)?.type !== 'person') && (
            <a href={threadPath(message)}>
              <CornerDownRight aria-hidden="true" /> in a thread
            </a>
          )}
        </div>
        {isEdited ? <Editor message={message} /> : <Content message={message} />}
        {message.reactions && <Reactions message={message} />}
        {asks.map((ask) => (
          <Ask
            key={ask.agent}
            ask={ask}
            asker={message.pubkey}
            link={link}
            showsWork={!isOpenBeside && !runsBelow.includes(ask.run_id ?? '-')}
          />
        ))}
        {hasThread && <Replies message={message} showsLatest={!isOpenBeside && !isInDm} />}
      </div>
      {(isHovered || isFocused) && !isEdited && <MessageTools message={message} isInThread={isInThread} />}
    </article>
  );
}
