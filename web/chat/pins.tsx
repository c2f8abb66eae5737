import { Pin } from 'lucide-preact';
import type { VNode } from 'preact';
import type { ChannelView } from '../../protocol/views.ts';
import { useRead } from '../relay/queries.ts';
import { Empty, List, only } from '../ui/states.tsx';
import { Card } from './card.tsx';

export function Pins({ channel }: { channel: ChannelView }): VNode {
  const pins = only(useRead('list_pins', { channel_id: channel.id }), ({ messages }) => messages);
  const empty = (
    <Empty icon={Pin} title="Nothing is pinned">
      <p>Pin a message to keep it here for everyone.</p>
    </Empty>
  );
  return (
    <List from={pins} empty={empty}>
      {(message) => <Card key={message.event_id} message={message} />}
    </List>
  );
}
