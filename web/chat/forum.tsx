import { ChevronDown, ChevronUp, MessagesSquare } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Kind } from '../../protocol/kinds.ts';
import type { MessageView } from '../../protocol/views.ts';
import { mine } from '../relay/account.ts';
import { call } from '../relay/calls.ts';
import { usePages } from '../relay/queries.ts';
import { load, save } from '../relay/stored.ts';
import { nameOf } from '../relay/workspace.ts';
import { Button } from '../ui/button.tsx';
import { counted } from '../ui/numbers.ts';
import { Body } from '../ui/page.tsx';
import { Row } from '../ui/row.tsx';
import { Empty, List } from '../ui/states.tsx';
import { Time } from '../ui/time.tsx';
import type { ChannelLink } from './channel-link.ts';
import { Composer } from './composer.tsx';
import { threadPath } from './message-tools.tsx';
import { PendingMessages } from './pending.tsx';
import { useMarkingRead } from './reading.ts';

type Vote = 'up' | 'down';

function Votes({ post: { event_id, votes } }: { post: MessageView }): VNode {
  // A message shows only the tally.
  const name = mine(`vote:${event_id}`);
  const [own, setOwn] = useState(() => load<Vote>(name));
  async function cast(vote: Vote): Promise<void> {
    const next = vote === own ? undefined : vote;
    await call('vote', { event_id, vote: next ?? 'none' });
    save(name, next);
    setOwn(next);
  }
  return (
    <div class="votes">
      <Button label="Vote up" icon={ChevronUp} aria-pressed={own === 'up'} onClick={() => cast('up')} />
      <b>{votes?.score ?? 0}</b>
      <Button label="Vote down" icon={ChevronDown} aria-pressed={own === 'down'} onClick={() => cast('down')} />
    </div>
  );
}

function Post({ post }: { post: MessageView }): VNode {
  const [title, ...rest] = post.content.trim().split(/\n+/);
  const detail = (
    <>
      {rest.length > 0 && <span class="summary">{rest.join(' ')}</span>}
      {nameOf(post.pubkey, post.name)} · <Time at={post.created_at} /> ·{' '}
      {counted(post.thread_summary?.descendant_count ?? 0, 'comment')}
    </>
  );
  return (
    <Row
      lead={<Votes post={post} />}
      href={threadPath(post)}
      title={title?.replace(/^#+ /, '') || (post.deleted ? 'Deleted' : 'A file')}
      detail={detail}
    />
  );
}

export function Forum({ link, isOpen }: { link: ChannelLink; isOpen: boolean }): VNode {
  const { channelId } = link;
  const posts = usePages(
    'get_channel_history',
    { channel_id: channelId, top_level: true, with_threads: true, limit: 30 },
    ({ messages }) => messages.filter(({ kind, depth }) => kind !== Kind.systemLine && depth === 0),
  );
  useMarkingRead(link, { isAtEnd: posts.data !== undefined, shown: [] });
  const empty = (
    <Empty icon={MessagesSquare} title="No posts yet">
      <p>Write the first one below. Its first line is its title.</p>
    </Empty>
  );
  return (
    <>
      <Body>
        <PendingMessages
          channelId={channelId}
          isShown={(id) => posts.data?.some(({ event_id }) => event_id === id) ?? false}
        />
        <List from={posts} empty={empty}>
          {(post) => <Post key={post.event_id} post={post} />}
        </List>
      </Body>
      {isOpen && <Composer link={link} placeholder="New post, title first" />}
    </>
  );
}
