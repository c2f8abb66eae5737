import { Hash, Lock, MessagesSquare, Users } from 'lucide-preact';
import type { VNode } from 'preact';
import type { ChannelView } from '../../protocol/views.ts';
import { othersIn } from '../relay/workspace.ts';
import { Avatar } from '../ui/avatar.tsx';

export function ChannelIcon({ channel }: { channel: ChannelView }): VNode {
  const { channel_type, visibility } = channel;
  const [other, ...more] = othersIn(channel);
  if (other && more.length === 0) return <Avatar pubkey={other.pubkey} handle={other.name} isSmall showsPresence />;
  const Icon =
    channel_type === 'dm' ? Users : visibility === 'private' ? Lock : channel_type === 'forum' ? MessagesSquare : Hash;
  return <Icon aria-hidden="true" />;
}
