import { Plus, X } from 'lucide-preact';
import type { VNode } from 'preact';
import type { ChannelView, MemberView } from '../../protocol/views.ts';
import { go } from '../app/router.ts';
import { myKey } from '../relay/account.ts';
import { call } from '../relay/calls.ts';
import { change, refresh, usePages } from '../relay/queries.ts';
import { memberOf, nameOf, presenceOf } from '../relay/workspace.ts';
import { AgentTag, Avatar } from '../ui/avatar.tsx';
import { Button } from '../ui/button.tsx';
import { closeDialog, confirmFirst, openDialog } from '../ui/dialog.tsx';
import { Check, type Entered, Field, Form } from '../ui/form.tsx';
import { MemberPicker } from '../ui/member-picker.tsx';
import { notify } from '../ui/notices.tsx';
import { Section } from '../ui/page.tsx';
import { Row } from '../ui/row.tsx';
import { Empty, List } from '../ui/states.tsx';

type Role = MemberView['role'];

const manages = ({ role, channel_type }: ChannelView): boolean =>
  channel_type !== 'dm' && (role === 'owner' || role === 'admin');

async function admit(channel_id: string, pubkeys: string[], role?: Role): Promise<void> {
  const [failure] = (await change('add_channel_member', { channel_id, pubkeys, role })).errors;
  if (failure) throw new Error(`${nameOf(failure.pubkey)}: ${failure.error}`);
}

function MemberRow({ channel, member: { pubkey, name, role } }: { channel: ChannelView; member: MemberView }): VNode {
  const shown = nameOf(pubkey, name);
  const setRole = (select: HTMLSelectElement): Promise<void> =>
    admit(channel.id, [pubkey], select.value as Role).catch(({ message }) => {
      select.value = role;
      notify(message, true);
    });
  const mayRemove =
    channel.channel_type !== 'dm' && pubkey !== myKey && (manages(channel) || memberOf(pubkey)?.owner === myKey);
  return (
    <Row
      lead={<Avatar pubkey={pubkey} showsPresence />}
      title={
        <>
          {shown} <AgentTag pubkey={pubkey} />
        </>
      }
      detail={`@${name} · ${presenceOf(pubkey)}`}
    >
      {manages(channel) ? (
        <select aria-label={`Role of ${shown}`} value={role} onChange={({ currentTarget }) => setRole(currentTarget)}>
          {[...new Set(['owner', 'admin', 'member', role])].map((each) => (
            <option key={each}>{each}</option>
          ))}
        </select>
      ) : (
        <small>{role}</small>
      )}
      {mayRemove && (
        <Button
          label={`Remove ${shown}`}
          icon={X}
          onClick={() => change('remove_channel_member', { channel_id: channel.id, pubkey })}
        />
      )}
    </Row>
  );
}

function Members({ channel }: { channel: ChannelView }): VNode {
  const members = usePages('list_channel_members', { channel_id: channel.id }, (page) => page.members);
  const add = (): void =>
    openDialog(
      `Add to #${channel.name}`,
      <Form submit="Add" onSubmit={({ all }) => admit(channel.id, all('pubkeys')).then(closeDialog)}>
        <MemberPicker except={members.data?.map(({ pubkey }) => pubkey) ?? []} />
      </Form>,
    );
  const mayAdd = members.data && channel.channel_type !== 'dm' && channel.archived_at === null;
  return (
    <Section
      title="Members"
      actions={
        mayAdd && (
          <Button icon={Plus} onClick={add}>
            Add members
          </Button>
        )
      }
    >
      <List from={members} empty={<Empty title="Nobody has joined" />}>
        {(member) => <MemberRow key={member.pubkey} channel={channel} member={member} />}
      </List>
    </Section>
  );
}

function About({ channel }: { channel: ChannelView }): VNode {
  const { id: channel_id, name, topic, description, visibility } = channel;
  async function save({ text, given }: Entered): Promise<void> {
    const wanted = {
      name: text('name'),
      description: text('description'),
      visibility: given('private') ? 'private' : 'open',
    } as const;
    const hasChanged =
      wanted.name !== name || wanted.description !== (description ?? '') || wanted.visibility !== visibility;
    if (manages(channel) && hasChanged) await call('update_channel', { channel_id, ...wanted });
    if (text('topic') !== (topic ?? '')) await call('set_channel_topic', { channel_id, topic: text('topic') });
    await refresh();
    notify('Saved');
  }
  return (
    <Section title="About">
      <Form submit="Save" onSubmit={save}>
        <Field label="Name" name="name" required defaultValue={name} readOnly={!manages(channel)} />
        <Field label="Topic" name="topic" defaultValue={topic ?? ''} hint="Shown beside its name." />
        <Field label="Description" name="description" defaultValue={description ?? ''} readOnly={!manages(channel)} />
        {manages(channel) && (
          <Check name="private" isOn={visibility === 'private'}>
            Private: only its members can find and read it
          </Check>
        )}
      </Form>
    </Section>
  );
}

function Retention({ channel: { id: channel_id, name, retention_days } }: { channel: ChannelView }): VNode {
  async function save({ text }: Entered): Promise<void> {
    const days = Number(text('days'));
    const set = (): Promise<void> => change('set_channel_retention', { channel_id, days }).then(() => notify('Saved'));
    if (days === 0) return set();
    confirmFirst(
      `Erase old messages in #${name}?`,
      `Those older than ${days} days are erased for good, beginning now.`,
      'Erase',
      set,
    );
  }
  return (
    <Section title="Retention">
      <Form submit="Set retention" onSubmit={save}>
        <Field
          label="Days to keep messages"
          name="days"
          type="number"
          min={0}
          defaultValue={`${retention_days ?? ''}`}
          hint="Empty keeps everything."
        />
      </Form>
    </Section>
  );
}

export function ChannelDetails({ channel }: { channel: ChannelView }): VNode {
  const { id: channel_id, name, role, archived_at, visibility } = channel;
  if (channel.channel_type === 'dm') return <Members channel={channel} />;
  const andLeave = (name: 'leave_channel' | 'delete_channel') => (): Promise<void> =>
    call(name, { channel_id }).then(() => {
      go('/channels');
      return refresh();
    });
  const leave = (): unknown =>
    visibility === 'private'
      ? confirmFirst(`Leave #${name}?`, 'Only a member can add you again.', 'Leave', andLeave('leave_channel'))
      : andLeave('leave_channel')();
  const remove = (): void =>
    confirmFirst(`Delete #${name}?`, 'All its messages are erased for good.', 'Delete', andLeave('delete_channel'));
  return (
    <>
      {archived_at === null && role && <About channel={channel} />}
      <Members channel={channel} />
      {archived_at === null && role === 'owner' && <Retention channel={channel} />}
      <div class="actions">
        {role && <Button onClick={leave}>Leave</Button>}
        {manages(channel) && (
          <Button onClick={() => change(archived_at ? 'unarchive_channel' : 'archive_channel', { channel_id })}>
            {archived_at ? 'Unarchive' : 'Archive'}
          </Button>
        )}
        {role === 'owner' && (
          <Button look="danger" onClick={remove}>
            Delete the channel
          </Button>
        )}
      </div>
    </>
  );
}
