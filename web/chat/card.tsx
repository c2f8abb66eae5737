import type { ComponentChildren, VNode } from 'preact';
import { messagePath } from '../../protocol/notifications.ts';
import type { MessageView } from '../../protocol/views.ts';
import { channelOf, placeOf } from '../relay/workspace.ts';
import { Time } from '../ui/time.tsx';
import { Author, Content, Face } from './message.tsx';

/** A message in a list, which leads to its place. */
export function Card({
  message,
  isNew,
  children,
}: {
  message: MessageView;
  isNew?: boolean;
  children?: ComponentChildren;
}): VNode {
  const isDm = channelOf(message.channel_id)?.channel_type === 'dm';
  return (
    <li class={isNew ? 'row card is-new' : 'row card'}>
      <Face message={message} />
      <div class="message-main">
        <div class="byline">
          {isNew && <span class="unseen">New.</span>}
          <Author message={message} />
          <a class="row-title" href={messagePath(message)}>
            {isDm ? 'Direct message' : placeOf(message.channel_id)} · <Time at={message.created_at} />
          </a>
        </div>
        <div class="excerpt">{children ?? <Content message={message} />}</div>
      </div>
    </li>
  );
}
