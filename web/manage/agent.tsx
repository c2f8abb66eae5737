import { MessageSquare, Pause, Play } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { InputOf } from '../../operations/catalogue.ts';
import type { AgentView } from '../../protocol/views.ts';
import { go } from '../app/router.ts';
import { goToDm } from '../chat/new-channel.tsx';
import { myKey } from '../relay/account.ts';
import { call } from '../relay/calls.ts';
import { change, refresh, useRead } from '../relay/queries.ts';
import { agentOf, agents, nameOf } from '../relay/workspace.ts';
import { Button } from '../ui/button.tsx';
import { confirmFirst } from '../ui/dialog.tsx';
import { Check, type Entered, Field, Form } from '../ui/form.tsx';
import { MemberPicker } from '../ui/member-picker.tsx';
import { notify } from '../ui/notices.tsx';
import { Page, Section } from '../ui/page.tsx';
import { Facts, Status } from '../ui/row.tsx';
import { Empty, Loaded } from '../ui/states.tsx';
import { RunList } from '../work/runs.tsx';
import { stateOf } from './agents.tsx';
import { Memory } from './memory.tsx';
import { accessIn, ModelFields } from './model-fields.tsx';

type Gate = AgentView['respond_to'];
type Props = { agent: AgentView };

const GATES: Record<Gate, string> = {
  owner: 'Only its owner',
  allowlist: 'Its owner and chosen members',
  members: 'Everyone in the workspace',
};
const NO_CAP = -1;

const saving =
  ({ pubkey }: AgentView, changesIn: (entered: Entered) => Partial<InputOf<'update_agent'>>) =>
  async (entered: Entered): Promise<void> => {
    await change('update_agent', { ...changesIn(entered), agent: pubkey });
    notify('Saved');
  };

function Character({ agent }: Props): VNode {
  return (
    <Loaded from={useRead('get_persona', { agent: agent.pubkey })}>
      {({ persona }) => (
        <Form
          submit="Save the persona"
          onSubmit={saving(agent, ({ text }) => ({ description: text('description'), persona: text('persona') }))}
        >
          <Field
            label="Description"
            name="description"
            defaultValue={agent.description ?? ''}
            hint="People and other agents see this."
          />
          <Field label="Persona" name="persona" rows={5} defaultValue={persona ?? ''} />
        </Form>
      )}
    </Loaded>
  );
}

function Model({ agent }: Props): VNode {
  const save = saving(agent, (entered) => ({
    ...accessIn(entered),
    base_url: entered.text('base_url').trim(),
    model: entered.text('model'),
    network: Boolean(entered.given('network')),
  }));
  return (
    <Loaded from={useRead('get_hosting', { agent: agent.pubkey })}>
      {(hosting) => (
        <Form submit="Save the model" onSubmit={save}>
          <ModelFields agent={agent.pubkey} hosting={hosting} />
          <Check name="network" isOn={hosting.network}>
            Its code may fetch from the web
          </Check>
        </Form>
      )}
    </Loaded>
  );
}

function Access({ agent }: Props): VNode {
  const [gate, setGate] = useState<string>(agent.respond_to);
  const allowed = agent.allowlist.map(({ pubkey }) => pubkey);
  const save = saving(agent, ({ all }) => ({
    respond_to: gate as Gate,
    ...(gate === 'allowlist' && {
      allow: all('pubkeys'),
      disallow: allowed.filter((pubkey) => !all('pubkeys').includes(pubkey)),
    }),
  }));
  return (
    <Form submit="Save who may ask" onSubmit={save}>
      <Field
        label="Who may ask it"
        defaultValue={gate}
        onValue={setGate}
        options={Object.entries(GATES)}
        hint="Whoever may ask it can get it to use its tools, and to repeat what it can read."
      />
      {gate === 'allowlist' && <MemberPicker except={[myKey, agent.pubkey]} chosen={allowed} />}
    </Form>
  );
}

function Budget({ agent }: Props): VNode {
  const save = saving(agent, ({ given }) => ({
    daily_runs: Number(given('runs') ?? NO_CAP),
    daily_tokens: Number(given('tokens') ?? NO_CAP),
  }));
  return (
    <Form submit="Save the budget" onSubmit={save}>
      <div class="columns">
        <Field
          label="Runs a day"
          name="runs"
          type="number"
          min={0}
          placeholder="No cap"
          defaultValue={String(agent.daily_runs ?? '')}
        />
        <Field
          label="Tokens a day"
          name="tokens"
          type="number"
          min={0}
          placeholder="No cap"
          defaultValue={String(agent.daily_tokens ?? '')}
        />
      </div>
    </Form>
  );
}

function Overview({ agent }: Props): VNode {
  const { pubkey, name, owner, owner_name, hosted, respond_to, description } = agent;
  const remove = (): void =>
    confirmFirst(
      `Delete @${name}?`,
      'Its memory, triggers and workflows go with it, for good. Its messages stay.',
      'Delete',
      async () => {
        await call('delete_agent', { agent: pubkey });
        go('/agents');
        await refresh();
      },
    );
  return (
    <>
      <Facts
        of={{
          State: <Status of={stateOf(agent)} />,
          Runs: hosted ? 'On the relay' : 'On a machine',
          Owner: nameOf(owner, owner_name),
          Answers: GATES[respond_to],
        }}
      />
      {owner === myKey && !hosted && !agent.online && (
        <p class="faint">
          Asks wait until you run its <code>sprout-acp</code> command again. Its key is in that command alone: if it is
          lost, add an agent under a new name.
        </p>
      )}
      {owner === myKey ? (
        <>
          <Section title="Persona">
            <Character agent={agent} />
          </Section>
          {hosted && (
            <Section title="Model">
              <Model agent={agent} />
            </Section>
          )}
          <Section title="Access">
            <Access agent={agent} />
          </Section>
          <Section title="Budget">
            <Budget agent={agent} />
          </Section>
          <div class="actions">
            <Button look="danger" onClick={remove}>
              Delete the agent
            </Button>
          </div>
        </>
      ) : (
        <p>{description}</p>
      )}
    </>
  );
}

export function Agent({ id, part }: { id: string; part?: string }): VNode {
  const [agent, path] = [agentOf(id), `/agents/${id}`];
  const [isMine, isPaused] = [agent?.owner === myKey, agent?.hosted === 'paused'];
  const actions = agent && (
    <>
      {isMine && agent.hosted && (
        <Button
          icon={isPaused ? Play : Pause}
          onClick={() => change('update_agent', { agent: id, status: isPaused ? 'active' : 'paused' })}
        >
          {isPaused ? 'Resume' : 'Pause'}
        </Button>
      )}
      <Button label={`Write to ${agent.name}`} icon={MessageSquare} onClick={() => goToDm([id])} />
    </>
  );
  const tabs: [string, string][] = [
    ['Overview', path],
    ['Runs', `${path}/runs`],
  ];
  if (isMine) tabs.push(['Memory', `${path}/memory`]);
  return (
    <Page title={agent?.name ?? 'Agent'} parent={['Agents', '/agents']} actions={actions} tabs={tabs}>
      <Loaded from={agents.value}>
        {() => {
          if (!agent) return <Empty title="There is no such agent" />;
          return part === 'runs' ? (
            <RunList filter={{ agent: id }} />
          ) : part ? (
            <Memory agent={id} />
          ) : (
            <Overview agent={agent} />
          );
        }}
      </Loaded>
    </Page>
  );
}
