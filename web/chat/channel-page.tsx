import { Bell, BellOff, X } from 'lucide-preact';
import type { VNode } from 'preact';
import { useLayoutEffect, useMemo } from 'preact/hooks';
import { isMessageKind } from '../../protocol/kinds.ts';
import { muteTopic } from '../../protocol/notifications.ts';
import type { ChannelView } from '../../protocol/views.ts';
import { lastChannel, NextStep } from '../app/home.tsx';
import { address, go, queryOf } from '../app/router.ts';
import { myKey } from '../relay/account.ts';
import { change, refresh, useRead } from '../relay/queries.ts';
import { agentOf, channelOf, channels, mayAsk, muted, nameOf, othersIn, titleOf } from '../relay/workspace.ts';
import { Button } from '../ui/button.tsx';
import { Body, Header, Page, Tabs } from '../ui/page.tsx';
import { Failed } from '../ui/states.tsx';
import { Canvas } from './canvas.tsx';
import { ChannelDetails } from './channel-details.tsx';
import { ChannelIcon } from './channel-icon.tsx';
import { ChannelLink } from './channel-link.ts';
import { Conversation } from './conversation.tsx';
import { Forum } from './forum.tsx';
import { Pins } from './pins.tsx';

const UNMARKED = {};

function MuteButton({ channelId, threadId }: { channelId: string; threadId?: string }): VNode {
  const isMuted = muted.value.includes(muteTopic(channelId, threadId));
  const label = `${isMuted ? 'Unmute' : 'Mute'} this ${threadId ? 'thread' : 'channel'}`;
  return (
    <Button
      label={label}
      icon={isMuted ? BellOff : Bell}
      onClick={() => change('set_mute', { channel_id: channelId, thread_id: threadId, muted: !isMuted })}
    />
  );
}

function Beginning({ channel }: { channel: ChannelView }): VNode {
  const isDm = channel.channel_type === 'dm';
  const agent = isDm ? agentOf(othersIn(channel)[0]?.pubkey ?? '') : undefined;
  const usual = isDm ? 'Only those in this conversation can read it.' : 'Say hello, or type @ to ask an agent.';
  return (
    <div class="beginning">
      <strong>{isDm ? titleOf(channel) : `This is the start of #${channel.name}`}</strong>
      <p>
        {agent
          ? `${agent.description ?? 'An agent'} · ${mayAsk(myKey, agent) ? 'It answers whatever you write here.' : `It answers you once ${nameOf(agent.owner, agent.owner_name)} has let you ask it.`}`
          : channel.description || usual}
      </p>
    </div>
  );
}

function useLink(channelId: string): ChannelLink {
  const link = useMemo(() => new ChannelLink(channelId), [channelId]);
  useLayoutEffect(() => {
    const stop = new AbortController();
    const outdate = (): void => void refresh('get_canvas', 'list_pins', 'list_channel_members', 'get_channel_history');
    link.listeners.add({
      onLive: outdate,
      onEntry: ({ event }) => (isMessageKind(event.kind) ? void refresh('get_channel_history') : outdate()),
    });
    void link.follow(stop.signal);
    return () => stop.abort();
  }, [link]);
  return link;
}

function ThreadPanel({
  link,
  threadId,
  marked,
  isOpen,
}: {
  link: ChannelLink;
  threadId: string;
  marked: object;
  isOpen: boolean;
}): VNode {
  const close = (): void => {
    go(`/c/${link.channelId}`);
    requestAnimationFrame(() =>
      document.querySelector<HTMLElement>('.messages, .scroller')?.focus({ preventScroll: true }),
    );
  };
  return (
    <aside class="pane thread" aria-label="Thread" onKeyDown={({ key }) => key === 'Escape' && close()}>
      <div class="header">
        <h2>Thread</h2>
        <div class="actions">
          <MuteButton channelId={link.channelId} threadId={threadId} />
          <Button label="Close the thread" icon={X} onClick={close} />
        </div>
      </div>
      <Conversation link={link} threadId={threadId} marked={marked} placeholder={isOpen ? 'Reply…' : undefined} />
    </aside>
  );
}

function OpenChannel({ id, part, thread, channel }: Props & { channel: ChannelView | undefined }): VNode {
  const link = useLink(id);
  const marked = useMemo(() => ({ seq: Number(queryOf('at')) || undefined }), [address.value]);
  const [path, isArchived] = [`/c/${id}`, Boolean(channel?.archived_at)];
  const [isForum, isDm] = [channel?.channel_type === 'forum', channel?.channel_type === 'dm'];
  const title = channel ? titleOf(channel) : 'Channel';
  const actions = (
    <>
      {channel?.role === null && !isArchived && (
        <Button onClick={() => change('join_channel', { channel_id: id })}>Join the channel</Button>
      )}
      <MuteButton channelId={id} />
    </>
  );
  const Part = { canvas: Canvas, pins: Pins, details: ChannelDetails }[part ?? ''];
  return (
    <>
      <div class="pane">
        <Header
          title={title}
          lead={channel && <ChannelIcon channel={channel} />}
          detail={channel?.topic}
          actions={actions}
        />
        <Tabs
          of={[
            [isForum ? 'Posts' : 'Messages', path],
            ['Canvas', `${path}/canvas`],
            ['Pins', `${path}/pins`],
            ['Details', `${path}/details`],
          ]}
        />
        {isArchived ? (
          <p class="banner held">This channel is archived. It can be read, but not written in.</p>
        ) : (
          !part && <NextStep />
        )}
        {Part && <Body>{channel && <Part channel={channel} />}</Body>}
        {!Part && isForum && <Forum link={link} isOpen={!isArchived} />}
        {!Part && !isForum && (
          <Conversation
            link={link}
            openThread={thread}
            marked={thread ? UNMARKED : marked}
            beginning={channel && <Beginning channel={channel} />}
            placeholder={isArchived ? undefined : `Message ${isDm || !channel ? '' : '#'}${channel ? title : ''}`}
          />
        )}
      </div>
      {thread && <ThreadPanel key={thread} link={link} threadId={thread} marked={marked} isOpen={!isArchived} />}
    </>
  );
}

interface Props {
  id: string;
  part?: string;
  thread?: string;
}

export function ChannelPage(props: Props): VNode {
  const listed = channelOf(props.id);
  // It is not listed if it is very new, or if it is out of reach.
  const asked = useRead(
    'get_channel',
    { channel_id: props.id },
    { enabled: !listed && channels.value.data !== undefined },
  );
  useLayoutEffect(() => {
    if (listed) lastChannel.value = listed.id;
  }, [listed?.id]);
  if (listed || !asked.error) return <OpenChannel {...props} channel={listed ?? asked.data} />;
  return (
    <Page title="Channel">
      <Failed error={asked.error} retry={() => asked.refetch()} />
    </Page>
  );
}
