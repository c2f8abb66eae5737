import { signal } from '@preact/signals';
import { Link, MessageSquare, Pencil, Pin, PinOff, SmilePlus, Trash } from 'lucide-preact';
import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Kind } from '../../protocol/kinds.ts';
import { messagePath } from '../../protocol/notifications.ts';
import type { MessageView } from '../../protocol/views.ts';
import { go } from '../app/router.ts';
import { myKey } from '../relay/account.ts';
import { call } from '../relay/calls.ts';
import { channelOf } from '../relay/workspace.ts';
import { Button } from '../ui/button.tsx';
import { copy } from '../ui/copyable.tsx';
import { confirmFirst } from '../ui/dialog.tsx';
import { Form } from '../ui/form.tsx';
import { MentionBox } from './mention-box.tsx';
import { openEmojiPicker } from './reactions.tsx';

/** By its view, since a thread's root can be on the screen twice. */
export const editing = signal<{ eventId: string; isInThread: boolean } | undefined>();

export const threadPath = ({ channel_id, root_event_id, event_id }: MessageView): string =>
  `/c/${channel_id}/t/${root_event_id ?? event_id}`;

export function MessageTools({ message, isInThread }: { message: MessageView; isInThread: boolean }): VNode {
  const { event_id, pubkey, pinned, channel_id } = message;
  const channel = channelOf(channel_id);
  const isOpen = message.kind !== Kind.systemLine && !message.deleted && channel?.archived_at === null;
  const mayDelete = pubkey === myKey || channel?.role === 'owner' || channel?.role === 'admin';
  const remove = (): void =>
    confirmFirst('Delete this message?', 'It is erased for good. Replies to it stay.', 'Delete', () =>
      call('delete_message', { event_id }),
    );
  return (
    <div class="tools" role="toolbar" aria-label="Message">
      {isOpen && <Button label="Add a reaction" icon={SmilePlus} onClick={() => openEmojiPicker(message)} />}
      {!isInThread && <Button label="Reply in thread" icon={MessageSquare} onClick={() => go(threadPath(message))} />}
      {isOpen && pubkey === myKey && (
        <Button label="Edit" icon={Pencil} onClick={() => (editing.value = { eventId: event_id, isInThread })} />
      )}
      {isOpen && (
        <Button
          label={pinned ? 'Unpin' : 'Pin'}
          icon={pinned ? PinOff : Pin}
          onClick={() => call(pinned ? 'unpin_message' : 'pin_message', { event_id })}
        />
      )}
      <Button label="Copy a link" icon={Link} onClick={() => copy(location.origin + messagePath(message))} />
      {isOpen && mayDelete && <Button label="Delete" icon={Trash} onClick={remove} />}
    </div>
  );
}

export function Editor({ message: { event_id, content } }: { message: MessageView }): VNode {
  const [text, setText] = useState(content);
  const box = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    box.current?.focus();
    box.current?.setSelectionRange(content.length, content.length);
  }, []);
  function close(): void {
    box.current?.closest('.pane')?.querySelector<HTMLElement>('.composer textarea')?.focus();
    editing.value = undefined;
  }
  async function save(): Promise<void> {
    if (text !== content) await call('edit_message', { event_id, content: text });
    close();
  }
  function onKey(event: KeyboardEvent): void {
    if (event.key !== 'Escape') return;
    event.stopPropagation();
    close();
  }
  return (
    <Form submit="Save" onSubmit={save} beside={<Button onClick={close}>Cancel</Button>}>
      <div class="composer-box">
        <MentionBox
          box={box}
          aria-label="Edit the message"
          text={text}
          onText={setText}
          onEnter={() => box.current?.form?.requestSubmit()}
          onKey={onKey}
        />
      </div>
    </Form>
  );
}
