import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { InputOf } from '../../operations/catalogue.ts';
import type { TriggerView } from '../../protocol/workflows.ts';
import { go } from '../app/router.ts';
import { change } from '../relay/queries.ts';
import { agents } from '../relay/workspace.ts';
import { closeDialog } from '../ui/dialog.tsx';
import { type Entered, Field, Form } from '../ui/form.tsx';
import { ChannelField, OCCASIONS, showWebhookSecret } from './occasions.tsx';

const SCHEDULES: Record<string, [label: string, example: string]> = {
  weekly: ['Weekly', 'mon-fri 09:30'],
  interval: ['Interval', '2h'],
  cron: ['Cron', '0 9 1 * *'],
  at: ['Once', '2030-01-31T09:30'],
};

export function TriggerForm({ trigger }: { trigger?: TriggerView }): VNode {
  const when = (trigger?.when ?? { on: 'schedule' }) as Record<string, string | undefined>;
  const [on, setOn] = useState(when.on);
  const [form, setForm] = useState(Object.keys(SCHEDULES).find((name) => when[name]) ?? 'weekly');
  const [label = '', example] = SCHEDULES[form] ?? [];
  async function save({ text, given }: Entered): Promise<void> {
    const terms = {
      name: text('name'),
      on: on as InputOf<'create_trigger'>['on'],
      agent: given('agent'),
      prompt: given('prompt'),
      // An empty filter takes the old one away.
      ...(on === 'schedule'
        ? { [form]: text('schedule'), timezone: given('timezone') }
        : { filter: given('filter') ?? (when.filter && '') }),
    };
    const saved = trigger
      ? await change('update_trigger', { ...terms, trigger_id: trigger.id })
      : await change('create_trigger', { ...terms, channel_id: text('channel') });
    closeDialog();
    go(`/triggers/${saved.id}`);
    showWebhookSecret(saved);
  }
  return (
    <Form submit="Save" onSubmit={save}>
      <Field label="Name" name="name" required defaultValue={trigger?.name} />
      <Field label="When" defaultValue={on} onValue={setOn} options={Object.entries(OCCASIONS)} />
      {on === 'schedule' && (
        <div class="columns">
          <Field
            label="Kind"
            defaultValue={form}
            onValue={setForm}
            options={Object.entries(SCHEDULES).map(([name, [text]]) => [name, text])}
          />
          <Field
            key={form}
            label={label}
            name="schedule"
            type={form === 'at' ? 'datetime-local' : 'text'}
            hint={form !== 'at' && `Such as ${example}`}
            required
            placeholder={example}
            defaultValue={when[form]}
          />
          {form !== 'interval' && (
            <Field
              label="Time zone"
              name="timezone"
              defaultValue={trigger ? when.timezone : Intl.DateTimeFormat().resolvedOptions().timeZone}
            />
          )}
        </div>
      )}
      {on !== 'schedule' && on !== 'webhook' && (
        <Field
          label="Only if"
          name="filter"
          class="mono"
          placeholder='str_contains(trigger_text, "bug")'
          defaultValue={when.filter}
        />
      )}
      {!trigger?.run_id && (
        <>
          <div class="columns">
            <Field
              label="Agent"
              name="agent"
              required
              defaultValue={trigger?.agent}
              options={(agents.value.data ?? []).map(({ name }) => [name, name])}
            />
            {!trigger && <ChannelField label="Answers in" />}
          </div>
          <Field label="Prompt" name="prompt" rows={3} required defaultValue={trigger?.prompt} />
        </>
      )}
    </Form>
  );
}
