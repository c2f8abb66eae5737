import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { beginAsking } from '../app/home.tsx';
import { change, useRead } from '../relay/queries.ts';
import { Button } from '../ui/button.tsx';
import { Copyable } from '../ui/copyable.tsx';
import { type Entered, Field, Form } from '../ui/form.tsx';
import { Page } from '../ui/page.tsx';
import { Status } from '../ui/row.tsx';
import { accessIn, ModelFields } from './model-fields.tsx';

const WATCH_MS = 1000;

const PROGRAMS: [flags: string, name: string][] = [
  ['--agent claude', 'Claude Code'],
  ['--agent codex', 'Codex'],
  ['--agent opencode', 'OpenCode'],
  ['--agent gemini', 'Gemini CLI'],
  ['--agent goose', 'goose'],
  ['', 'The built-in agent (needs the SPROUT_AGENT_* variables)'],
  ['--agent-command node --agent-args dist/scripted-agent.js', 'A scripted example, which needs no model'],
];

const NameField = (): VNode => (
  <Field label="Name" name="name" required placeholder="fizz" hint="Its handle, for @mentions." />
);

const handleIn = ({ text }: Entered): string => text('name').trim().replace(/^@/, '').replace(/\s+/g, '-');

function Hosted(): VNode {
  async function create(entered: Entered): Promise<void> {
    const { text, given } = entered;
    const { name } = await change('create_hosted_agent', {
      ...accessIn(entered),
      name: handleIn(entered),
      model: text('model'),
      persona: given('persona'),
    });
    beginAsking(name);
  }
  return (
    <Form submit="Create the agent" onSubmit={create}>
      <p class="lead">The relay runs it, so it answers while your laptop is shut.</p>
      <NameField />
      <ModelFields />
      <Field
        label="Persona"
        name="persona"
        rows={4}
        placeholder="You review pull requests, briefly and kindly."
        hint="Optional: who it is, and how it should work."
      />
    </Form>
  );
}

function Attaching({ name, command }: { name: string; command: string }): VNode {
  const { data } = useRead('get_presence', { pubkeys: name }, { every: () => WATCH_MS });
  const isOnline = Object.values(data ?? {}).includes('online');
  return (
    <div class="form">
      <p>
        Run this in a checkout of Sprout Edge, on the machine where @{name} should work. It holds the agent’s key, and
        is shown only now.
      </p>
      <Copyable name="the command" text={command} />
      <div class="actions" role="status">
        <Status of={isOnline ? 'online' : 'waiting'} />
        {isOnline ? (
          <Button look="primary" onClick={() => beginAsking(name)}>
            Ask @{name}
          </Button>
        ) : (
          <span>Waiting for @{name} to connect…</span>
        )}
      </div>
    </div>
  );
}

function Local(): VNode {
  const [made, setMade] = useState<{ name: string; command: string }>();
  async function mint(entered: Entered): Promise<void> {
    const { name, nsec } = await change('mint_token', { name: handleIn(entered) });
    setMade({
      name,
      command:
        `SPROUT_RELAY_URL=${location.origin} SPROUT_PRIVATE_KEY=${nsec} npx sprout-acp ${entered.text('program')}`.trim(),
    });
  }
  if (made) return <Attaching {...made} />;
  return (
    <Form submit="Get the command" onSubmit={mint}>
      <p class="lead">It works with your files and your tools, and asks you before it changes anything.</p>
      <NameField />
      <Field label="Program" name="program" options={PROGRAMS} />
    </Form>
  );
}

export function NewAgent({ part }: { part?: string }): VNode {
  return (
    <Page
      title="Add an agent"
      parent={['Agents', '/agents']}
      tabs={[
        ['Hosted', '/agents/new'],
        ['On your machine', '/agents/new/local'],
      ]}
    >
      {part ? <Local /> : <Hosted />}
    </Page>
  );
}
