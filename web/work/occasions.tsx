import type { VNode } from 'preact';
import { go } from '../app/router.ts';
import { channels } from '../relay/workspace.ts';
import { Button } from '../ui/button.tsx';
import { Copyable } from '../ui/copyable.tsx';
import { confirmFirst, openDialog } from '../ui/dialog.tsx';
import { Field } from '../ui/form.tsx';

// What workflows and triggers have in common.

export const OCCASIONS: Record<string, string> = {
  schedule: 'On a schedule',
  message_posted: 'When a message is posted',
  reaction_added: 'When a reaction is added',
  diff_posted: 'When a diff is posted',
  canvas_changed: 'When the canvas changes',
  webhook: 'When a webhook is called',
  run_completed: 'When a run ends',
};

export function occasionOf({ on, cron, interval, weekly, at, timezone }: Record<string, unknown>): string {
  if (on !== 'schedule') return OCCASIONS[String(on)] ?? 'By hand';
  return interval
    ? `Every ${interval}`
    : `${weekly ?? (cron ? `Cron ${cron}` : `Once, at ${at}`)} (${timezone ?? 'UTC'})`;
}

export function showWebhookSecret({ id, webhook_secret }: { id: string; webhook_secret?: string }): void {
  if (!webhook_secret) return;
  openDialog(
    'Its webhook',
    <div class="form">
      <p>The secret is shown only now. Calling this fires it:</p>
      <Copyable
        name="the command"
        text={`curl ${location.origin}/hooks/${id} -H 'X-Webhook-Secret: ${webhook_secret}' -d '{}'`}
      />
    </div>,
  );
}

export function DeleteButton({
  name,
  list,
  remove,
}: {
  name: string;
  list: string;
  remove(): Promise<unknown>;
}): VNode {
  const ask = (): void =>
    confirmFirst(`Delete ${name}?`, 'It will not fire again.', 'Delete', () => remove().then(() => go(list)));
  return (
    <Button look="danger" onClick={ask}>
      Delete
    </Button>
  );
}

export function ChannelField({ label }: { label: string }): VNode {
  const open = (channels.value.data ?? []).filter(
    ({ channel_type, archived_at }) => channel_type !== 'dm' && archived_at === null,
  );
  return (
    <Field
      label={label}
      name="channel"
      required
      options={open.map(({ id, name }) => [id, `#${name}`])}
      hint={open.length === 0 && 'Create a channel first.'}
    />
  );
}
