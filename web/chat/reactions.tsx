import type { VNode } from 'preact';
import type { MessageView } from '../../protocol/views.ts';
import { myKey } from '../relay/account.ts';
import { call } from '../relay/calls.ts';
import { nameOf } from '../relay/workspace.ts';
import { Button } from '../ui/button.tsx';
import { closeDialog, openDialog } from '../ui/dialog.tsx';
import { Field, Form } from '../ui/form.tsx';

const COMMON = '👍 👎 ❤️ 🎉 😄 😮 😢 🙏 👀 ✅ ❌ 🚀 🔥 💯 🤔 👏 🌱 💡 ⚠️ 🐛 🙌 ☕ ⏳ 📌'.split(' ');

export function openEmojiPicker({ event_id }: MessageView): void {
  const react = (emoji: string): Promise<void> => call('add_reaction', { event_id, emoji }).then(closeDialog);
  openDialog(
    'Add a reaction',
    <>
      <div class="emojis">
        {COMMON.map((emoji) => (
          <Button key={emoji} look="quiet" onClick={() => react(emoji)}>
            {emoji}
          </Button>
        ))}
      </div>
      <Form submit="React" onSubmit={({ text }) => react(text('emoji'))}>
        <Field label="Or any other" name="emoji" required />
      </Form>
    </>,
  );
}

export function Reactions({ message: { event_id, reactions = [] } }: { message: MessageView }): VNode {
  // A message lists only the first who reacted, so one's own may be there unseen.
  async function toggle(emoji: string, isMine: boolean): Promise<void> {
    if (isMine || !(await call('add_reaction', { event_id, emoji })).added)
      await call('remove_reaction', { event_id, emoji });
  }
  return (
    <div class="reactions">
      {reactions.map(({ emoji, count, users }) => (
        <Button
          key={emoji}
          aria-pressed={users.includes(myKey)}
          title={users.map((user) => nameOf(user)).join(', ')}
          onClick={() => toggle(emoji, users.includes(myKey))}
        >
          {emoji} {count}
        </Button>
      ))}
    </div>
  );
}
