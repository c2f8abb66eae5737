import { Play, Plus, Timer } from 'lucide-preact';
import type { VNode } from 'preact';
import type { TriggerView } from '../../protocol/workflows.ts';
import { myKey } from '../relay/account.ts';
import { call } from '../relay/calls.ts';
import { change, usePages, useRead } from '../relay/queries.ts';
import { nameOf, placeOf } from '../relay/workspace.ts';
import { Button } from '../ui/button.tsx';
import { openDialog } from '../ui/dialog.tsx';
import { Page, Section } from '../ui/page.tsx';
import { Facts, Row, Status } from '../ui/row.tsx';
import { Empty, List, Loaded } from '../ui/states.tsx';
import { Time } from '../ui/time.tsx';
import { DeleteButton, occasionOf } from './occasions.tsx';
import { LIST_EVERY_MS } from './runs.tsx';
import { TriggerForm } from './trigger-form.tsx';

const Next = ({ at }: { at: number }): VNode => <Time at={at} isDayKnown={false} />;

export function Triggers(): VNode {
  const triggers = usePages('list_triggers', {}, (page) => page.triggers);
  const empty = (
    <Empty icon={Timer} title="No triggers yet">
      <p>
        A trigger asks an agent by itself: on a schedule, or when something happens. You can also ask an agent to set
        one up.
      </p>
    </Empty>
  );
  const add = (
    <Button look="primary" icon={Plus} onClick={() => openDialog('New trigger', <TriggerForm />)}>
      New trigger
    </Button>
  );
  return (
    <Page title="Triggers" actions={add}>
      <List from={triggers} empty={empty}>
        {({ id, name, when, channel_id, status, next_due_at }) => (
          <Row
            key={id}
            title={name}
            href={`/triggers/${id}`}
            detail={
              <>
                {occasionOf(when)} · {placeOf(channel_id)}
                {next_due_at && (
                  <>
                    {' '}
                    · next <Next at={next_due_at} />
                  </>
                )}
              </>
            }
          >
            <Status of={status} />
          </Row>
        )}
      </List>
    </Page>
  );
}

function Terms({ trigger }: { trigger: TriggerView }): VNode {
  const { id: trigger_id, name, status, when, next_due_at, agent, prompt, signal, channel_id, owner_pubkey } = trigger;
  const firings = usePages('get_trigger', { trigger_id }, (page) => page.firings, LIST_EVERY_MS);
  return (
    <>
      <Facts
        of={{
          State: <Status of={status} />,
          Fires: occasionOf(when),
          Next: next_due_at && <Next at={next_due_at} />,
          'Only if': typeof when.filter === 'string' && <code>{when.filter}</code>,
          Asks: agent && `@${agent}`,
          Signals: signal,
          Channel: <a href={`/c/${channel_id}`}>{placeOf(channel_id)}</a>,
          Author: nameOf(owner_pubkey),
        }}
      />
      {prompt && (
        <Section title="Prompt">
          <p class="panel verbatim">{prompt}</p>
        </Section>
      )}
      <Section title="Past firings">
        <List from={firings} empty={<Empty title="It has not fired yet" />}>
          {({ run_id, status, created_at, error_message }) => (
            <Row
              key={run_id}
              title={<Time at={created_at} isDayKnown={false} />}
              href={`/runs/${run_id}`}
              detail={error_message}
            >
              <Status of={status} />
            </Row>
          )}
        </List>
      </Section>
      <div class="actions">
        {owner_pubkey === myKey && (
          <Button onClick={() => openDialog(`Change ${name}`, <TriggerForm trigger={trigger} />)}>Change</Button>
        )}
        {status !== 'finished' && (
          <Button
            onClick={() => change('update_trigger', { trigger_id, status: status === 'active' ? 'paused' : 'active' })}
          >
            {status === 'active' ? 'Pause' : 'Resume'}
          </Button>
        )}
        <DeleteButton name={name} list="/triggers" remove={() => call('delete_trigger', { trigger_id })} />
      </div>
    </>
  );
}

export function Trigger({ id: trigger_id }: { id: string }): VNode {
  const reading = useRead('get_trigger', { trigger_id, limit: 1 }, { every: () => LIST_EVERY_MS });
  const fire = reading.data?.owner_pubkey === myKey && (
    <Button icon={Play} onClick={() => change('fire_trigger', { trigger_id })}>
      Fire now
    </Button>
  );
  return (
    <Page title={reading.data?.name ?? 'Trigger'} parent={['Triggers', '/triggers']} actions={fire}>
      <Loaded from={reading}>{(trigger) => <Terms trigger={trigger} />}</Loaded>
    </Page>
  );
}
