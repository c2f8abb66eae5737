import { Hash, Plus } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { change } from '../relay/queries.ts';
import { channels } from '../relay/workspace.ts';
import { Button } from '../ui/button.tsx';
import { Field } from '../ui/form.tsx';
import { counted } from '../ui/numbers.ts';
import { Page } from '../ui/page.tsx';
import { Row, Status } from '../ui/row.tsx';
import { Empty, List, only } from '../ui/states.tsx';
import { ChannelIcon } from './channel-icon.tsx';
import { openNewChannel } from './new-channel.tsx';

export function Browse(): VNode {
  const [typed, setTyped] = useState('');
  const found = only(channels.value, (all) =>
    all
      .filter(
        ({ channel_type, name, description }) =>
          channel_type !== 'dm' && `${name} ${description ?? ''}`.toLowerCase().includes(typed.trim().toLowerCase()),
      )
      .sort(
        (one, other) =>
          Number(one.archived_at !== null) - Number(other.archived_at !== null) || one.name.localeCompare(other.name),
      ),
  );
  const empty = (
    <Empty icon={Hash} title={typed ? 'No channel matches' : 'No channels yet'}>
      <p>Anyone can make one.</p>
    </Empty>
  );
  return (
    <Page
      title="Channels"
      actions={
        <Button look="primary" icon={Plus} onClick={openNewChannel}>
          Create
        </Button>
      }
    >
      <Field label="Find a channel" type="search" onValue={setTyped} />
      <List from={found} empty={empty}>
        {(channel) => {
          const { id, name, role, archived_at, member_count, description } = channel;
          return (
            <Row
              key={id}
              lead={<ChannelIcon channel={channel} />}
              title={name}
              href={`/c/${id}`}
              detail={[counted(member_count, 'member'), description].filter(Boolean).join(' · ')}
            >
              {archived_at !== null ? (
                <Status of="archived" />
              ) : role ? (
                <small>Joined</small>
              ) : (
                <Button aria-label={`Join ${name}`} onClick={() => change('join_channel', { channel_id: id })}>
                  Join
                </Button>
              )}
            </Row>
          );
        }}
      </List>
    </Page>
  );
}
