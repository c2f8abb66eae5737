import { Play } from 'lucide-preact';
import type { VNode } from 'preact';
import type { WorkflowRunView, WorkflowView } from '../../protocol/workflows.ts';
import { go } from '../app/router.ts';
import { Code } from '../chat/code.tsx';
import { mine, myKey } from '../relay/account.ts';
import { call } from '../relay/calls.ts';
import { change, usePages, useRead } from '../relay/queries.ts';
import { save as store } from '../relay/stored.ts';
import { nameOf, placeOf } from '../relay/workspace.ts';
import { Button } from '../ui/button.tsx';
import { type Entered, Form } from '../ui/form.tsx';
import { notify } from '../ui/notices.tsx';
import { Page, Section } from '../ui/page.tsx';
import { Facts, Status } from '../ui/row.tsx';
import { Empty, List, Loaded } from '../ui/states.tsx';
import { Time } from '../ui/time.tsx';
import { ChannelField, DeleteButton, occasionOf, showWebhookSecret } from './occasions.tsx';
import { YamlEditor } from './yaml-editor.tsx';

const EVERY_MS = 2000;
const PARENT: [string, string] = ['Workflows', '/workflows'];

const NEW_DRAFT = mine('workflow:new');

const EXAMPLE = `name: ship it
trigger:
  on: message_posted
  filter: str_contains(trigger_text, "ship it")
steps:
  - id: approve
    action: request_approval
    from: any
    message: "Go ahead with this? {{trigger.text}}"
  - id: announce
    action: send_message
    in_thread: true
    text: Approved, and on its way.
`;

export function NewWorkflow(): VNode {
  async function create({ text }: Entered): Promise<void> {
    const workflow = await call('create_workflow', { channel_id: text('channel'), yaml_definition: text('yaml') });
    store(NEW_DRAFT, undefined);
    go(`/workflows/${workflow.id}`);
    showWebhookSecret(workflow);
  }
  return (
    <Page title="New workflow" parent={PARENT}>
      <Form submit="Save" onSubmit={create}>
        <ChannelField label="Channel" />
        <YamlEditor initial={EXAMPLE} draft={NEW_DRAFT} />
        <small>
          Actions: send_message, send_dm, add_reaction, set_channel_topic, call_webhook, delay, request_approval and
          ask_agent.
        </small>
      </Form>
    </Page>
  );
}

function RunRow({ run, isOpen }: { run: WorkflowRunView; isOpen: boolean }): VNode {
  const { id, status, created_at, execution_trace, error_message } = run;
  return (
    <li class="row">
      <details open={isOpen || undefined} class="trace">
        <summary>
          <Status of={status} /> <Time at={created_at} /> <small class="clipped">{error_message}</small>
        </summary>
        <ol>
          {execution_trace.map(({ step_id, status, output = {}, error }) => (
            <li key={step_id}>
              <Status of={status} /> <code>{step_id}</code>
              <small>
                {error ??
                  Object.entries(output)
                    .flatMap(([name, value]) => (name.endsWith('_id') || value === '' ? [] : `${name}: ${value}`))
                    .join(' · ')}
              </small>
            </li>
          ))}
        </ol>
        <a href={`/runs/${id}`}>Open the run</a>
      </details>
    </li>
  );
}

function Definition({ workflow }: { workflow: WorkflowView }): VNode {
  const { id: workflow_id, name, status, trigger, channel_id, owner_pubkey, yaml_definition } = workflow;
  const runs = usePages('get_workflow_runs', { workflow_id }, (page) => page.runs, EVERY_MS);
  async function save({ text }: Entered): Promise<void> {
    showWebhookSecret(await change('update_workflow', { workflow_id, yaml_definition: text('yaml') }));
    notify('Saved');
  }
  return (
    <>
      <Facts
        of={{
          State: <Status of={status} />,
          Fires: occasionOf(trigger),
          Channel: <a href={`/c/${channel_id}`}>{placeOf(channel_id)}</a>,
          Author: nameOf(owner_pubkey),
        }}
      />
      <Section title="Definition">
        {owner_pubkey === myKey ? (
          <Form submit="Save" onSubmit={save}>
            <YamlEditor initial={yaml_definition} draft={mine(`workflow:${workflow_id}`)} />
          </Form>
        ) : (
          <Code text={yaml_definition} language="yaml" />
        )}
      </Section>
      <Section title="Runs">
        <List from={runs} empty={<Empty title="It has not run yet" />}>
          {(run) => <RunRow key={run.id} run={run} isOpen={run === runs.data?.[0]} />}
        </List>
      </Section>
      <div class="actions">
        <Button
          onClick={() =>
            change('update_workflow', { workflow_id, status: status === 'active' ? 'disabled' : 'active' })
          }
        >
          {status === 'active' ? 'Disable' : 'Enable'}
        </Button>
        <DeleteButton name={name} list="/workflows" remove={() => call('delete_workflow', { workflow_id })} />
      </div>
    </>
  );
}

export function Workflow({ id: workflow_id }: { id: string }): VNode {
  const reading = useRead('get_workflow', { workflow_id });
  const run = reading.data?.owner_pubkey === myKey && (
    <Button icon={Play} onClick={() => change('trigger_workflow', { workflow_id })}>
      Run now
    </Button>
  );
  return (
    <Page title={reading.data?.name ?? 'Workflow'} parent={PARENT} actions={run}>
      <Loaded from={reading}>{(workflow) => <Definition workflow={workflow} />}</Loaded>
    </Page>
  );
}
