import type { VNode } from 'preact';
import { myKey } from '../relay/account.ts';
import { nameOf } from '../relay/workspace.ts';
import { Avatar } from '../ui/avatar.tsx';
import { Button } from '../ui/button.tsx';
import { Attachments } from './attachments.tsx';
import { offerDraft } from './drafts.ts';
import { Markdown } from './markdown.tsx';
import { discard, type Pending, pending, sendAgain } from './outbox.ts';

function takeBack(message: Pending): void {
  offerDraft(message.threadId ?? message.channelId, message.text, message.files);
  discard(message);
}

interface Props {
  channelId: string;
  threadId?: string;
  isShown(eventId: string): boolean;
  /** The message above is the person's own, and recent. */
  continues?: boolean;
}

export function PendingMessages({ channelId, threadId, isShown, continues }: Props): VNode[] {
  const here = pending.value.filter(
    (each) => each.channelId === channelId && each.threadId === threadId && !each.eventIds.some(isShown),
  );
  return here.map((message, place) => {
    const follows = continues || place > 0;
    return (
      <article key={message.key} class={follows ? 'message pending continues' : 'message pending'}>
        {!follows && <Avatar pubkey={myKey} />}
        <div class="message-main">
          {!follows && (
            <div class="byline">
              <strong>{nameOf(myKey, 'You')}</strong>
            </div>
          )}
          <Markdown text={message.text} />
          {message.files.length > 0 && <Attachments files={message.files} />}
          {message.problem ? (
            <div class="actions">
              <p class="problem" role="alert">
                Not sent. {message.problem}
              </p>
              <Button onClick={() => sendAgain(message)}>Try again</Button>
              <Button onClick={() => takeBack(message)}>Edit</Button>
              <Button onClick={() => discard(message)}>Discard</Button>
            </div>
          ) : (
            <small class="sending">Sending…</small>
          )}
        </div>
      </article>
    );
  });
}
