import { Compass, Plus, Search, Settings, X } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { ListedChannel } from '../../protocol/views.ts';
import { ChannelIcon } from '../chat/channel-icon.tsx';
import { openNewChannel, openNewDm } from '../chat/new-channel.tsx';
import { myKey } from '../relay/account.ts';
import { channels, muted, nameOf, needsYouCount, self, titleOf } from '../relay/workspace.ts';
import { Avatar } from '../ui/avatar.tsx';
import { Button } from '../ui/button.tsx';
import { counted } from '../ui/numbers.ts';
import { isMenuOpen } from '../ui/page.tsx';
import { Loaded } from '../ui/states.tsx';
import { PLACES } from './places.ts';
import { address } from './router.ts';
import { openSwitcher } from './switcher.tsx';

/** In a workspace with more, the sidebar has only those that one has joined. */
const FEW_CHANNELS = 20;
const RECENT_DMS = 15;

interface ItemProps {
  path: string;
  icon: ComponentChildren;
  name: string;
  mentions?: number;
  unread?: number;
  isMuted?: boolean;
}

function Item({ path, icon, name, mentions = 0, unread = 0, isMuted }: ItemProps): VNode {
  const count = isMuted ? 0 : mentions || unread;
  const news = [
    unread > 0 && `${unread} unread`,
    mentions > 0 && `${counted(mentions, 'message')} for you`,
    isMuted && 'muted',
  ];
  const isHere = `${address.value.pathname}/`.startsWith(`${path}/`);
  return (
    <li>
      <a
        href={path}
        class={isMuted ? 'muted' : count > 0 ? 'unread' : ''}
        aria-current={isHere ? 'page' : undefined}
        aria-description={news.filter(Boolean).join(', ') || undefined}
      >
        {icon}
        <span>{name}</span>
        {count > 0 && (
          <b class={mentions > 0 ? 'count urgent' : 'count'} aria-hidden="true">
            {count > 99 ? '99+' : count}
          </b>
        )}
      </a>
    </li>
  );
}

function ChannelItem({ channel }: { channel: ListedChannel }): VNode {
  const { id, unread_count, mention_count } = channel;
  return (
    <Item
      path={`/c/${id}`}
      icon={<ChannelIcon channel={channel} />}
      name={titleOf(channel)}
      unread={unread_count}
      mentions={mention_count}
      isMuted={muted.value.includes(id)}
    />
  );
}

function Conversations({ all }: { all: ListedChannel[] }): VNode {
  const active = all.filter(({ channel_type, archived_at }) => channel_type !== 'dm' && archived_at === null);
  const shown = active
    .filter(({ role, mention_count }) => role !== null || mention_count > 0 || active.length <= FEW_CHANNELS)
    .sort((one, other) => one.name.localeCompare(other.name));
  const latest = ({ last_message_at, created_at }: ListedChannel): number => last_message_at ?? created_at;
  const dms = all
    .filter(({ channel_type }) => channel_type === 'dm')
    .sort((one, other) => latest(other) - latest(one))
    .filter(({ unread_count }, place) => place < RECENT_DMS || unread_count > 0);
  return (
    <>
      <div class="group">
        <h2>Channels</h2>
        <Button label="New channel" icon={Plus} onClick={openNewChannel} />
      </div>
      <ul>
        {shown.map((channel) => (
          <ChannelItem key={channel.id} channel={channel} />
        ))}
        <Item path="/channels" icon={<Compass aria-hidden="true" />} name="Browse channels" />
      </ul>
      <div class="group">
        <h2>Direct messages</h2>
        <Button label="New direct message" icon={Plus} onClick={openNewDm} />
      </div>
      {dms.length === 0 && <small>None yet</small>}
      <ul>
        {dms.map((channel) => (
          <ChannelItem key={channel.id} channel={channel} />
        ))}
      </ul>
    </>
  );
}

export function Sidebar(): VNode {
  const element = useRef<HTMLElement>(null);
  const isOpen = isMenuOpen.value;
  useEffect(() => {
    if (isOpen) element.current?.focus();
  }, [isOpen]);
  const close = (): void => {
    isMenuOpen.value = false;
  };
  return (
    <nav
      class="sidebar"
      aria-label="Workspace"
      ref={element}
      tabIndex={-1}
      onKeyDown={({ key }) => key === 'Escape' && close()}
    >
      <div class="brand">
        <img src="/icon.svg" alt="" width="22" height="22" />
        <strong>Sprout Edge</strong>
        <span class="menu-button">
          <Button label="Close the menu" icon={X} onClick={close} />
        </span>
      </div>
      <button type="button" class="find" onClick={openSwitcher} aria-keyshortcuts="Control+K Meta+K">
        <Search aria-hidden="true" /> Search or jump <kbd>{/Mac|iP/.test(navigator.platform) ? '⌘K' : 'Ctrl K'}</kbd>
      </button>
      <div class="sidebar-lists">
        <ul>
          {PLACES.map(([name, path, Icon]) => (
            <Item
              key={path}
              path={path}
              name={name}
              icon={<Icon aria-hidden="true" />}
              mentions={path === '/needs-you' ? needsYouCount.value : 0}
            />
          ))}
        </ul>
        <Loaded from={channels.value}>{(all) => <Conversations all={all} />}</Loaded>
      </div>
      <a class="me" href="/settings" aria-current={address.value.pathname === '/settings' ? 'page' : undefined}>
        <Avatar pubkey={myKey} handle={self.value.data?.name} isSmall showsPresence />
        <span>{nameOf(myKey, self.value.data?.name ?? '')}</span>
        <Settings role="img" aria-label="Settings" />
      </a>
    </nav>
  );
}
