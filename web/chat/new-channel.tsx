import { go } from '../app/router.ts';
import { myKey } from '../relay/account.ts';
import { change } from '../relay/queries.ts';
import { channels } from '../relay/workspace.ts';
import { closeDialog, openDialog } from '../ui/dialog.tsx';
import { Check, type Entered, Field, Form } from '../ui/form.tsx';
import { MemberPicker } from '../ui/member-picker.tsx';

async function create({ text, given }: Entered): Promise<void> {
  const { id } = await change('create_channel', {
    name: text('name').trim().replace(/^#/, ''),
    description: given('description'),
    visibility: given('private') ? 'private' : 'open',
    channel_type: given('forum') ? 'forum' : 'stream',
  });
  closeDialog();
  go(`/c/${id}`);
}

export function openNewChannel(): void {
  openDialog(
    'New channel',
    <Form submit="Create" onSubmit={create}>
      <Field label="Name" name="name" required defaultValue={channels.value.data?.length ? '' : 'general'} />
      <Field label="Description" name="description" placeholder="What it is for" />
      <Check name="private">Private: only its members can find and read it</Check>
      <Check name="forum">Forum: posts with votes and comments</Check>
    </Form>,
  );
}

export async function goToDm(pubkeys: string[]): Promise<void> {
  if (pubkeys.length === 0) throw new Error('Choose someone to write to.');
  const { channel_id } = await change('open_dm', { pubkeys });
  closeDialog();
  go(`/c/${channel_id}`);
}

export function openNewDm(): void {
  openDialog(
    'New direct message',
    <Form submit="Open" onSubmit={({ all }) => goToDm(all('pubkeys'))}>
      <MemberPicker except={[myKey]} />
    </Form>,
  );
}
