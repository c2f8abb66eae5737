import { Bell, CheckCheck, Inbox } from 'lucide-preact';
import type { VNode } from 'preact';
import type { FeedItem } from '../../protocol/views.ts';
import { call } from '../relay/calls.ts';
import { refresh, usePages } from '../relay/queries.ts';
import { actions, awaitsDecision, isNew } from '../relay/workspace.ts';
import { Button } from '../ui/button.tsx';
import { Page } from '../ui/page.tsx';
import { Empty, List } from '../ui/states.tsx';
import { Ask } from '../work/ask.tsx';
import { Card } from './card.tsx';

async function markAllRead(items: FeedItem[]): Promise<void> {
  const channels = new Set(items.map(({ channel_id }) => channel_id));
  await Promise.all(Array.from(channels, (channel_id) => call('mark_read', { channel_id })));
  await refresh();
}

export function NeedsYou(): VNode {
  const mentions = usePages('get_feed_mentions', { limit: 30 }, ({ items }) => items);
  const { data: toAct, error, refetch } = actions.value;
  // What waits for a decision comes first, however old it is.
  const items =
    mentions.data &&
    toAct &&
    [...toAct, ...mentions.data].sort(
      (one, other) => Number(awaitsDecision(other)) - Number(awaitsDecision(one)) || other.created_at - one.created_at,
    );
  const unread = items?.filter((item) => isNew(item) && !awaitsDecision(item)) ?? [];
  const from = {
    ...mentions,
    data: items,
    error: mentions.error ?? error,
    refetch: () => Promise.all([mentions.refetch(), refetch()]),
  };
  const empty = (
    <Empty icon={Inbox} title="Nothing needs you">
      <p>Mentions, direct messages, agents’ answers, approvals and failures arrive here.</p>
    </Empty>
  );
  const buttons = (
    <>
      {unread.length > 0 && (
        <Button icon={CheckCheck} onClick={() => markAllRead(unread)}>
          Mark all read
        </Button>
      )}
      <a class="button quiet icon" href="/settings" aria-label="Notification settings">
        <Bell aria-hidden="true" />
      </a>
    </>
  );
  return (
    <Page title="Needs you" actions={buttons}>
      <List from={from} empty={empty}>
        {(item) => (
          <Card key={item.event_id} message={item} isNew={isNew(item)}>
            {item.ending && <Ask ask={{ ...item.ending, state: item.ending.outcome }} asker={item.mentions[0] ?? ''} />}
          </Card>
        )}
      </List>
    </Page>
  );
}
