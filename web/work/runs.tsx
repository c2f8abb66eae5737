import { Activity } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { InputOf } from '../../operations/catalogue.ts';
import { type RunStatus, type RunView, runStatusSchema } from '../../protocol/views.ts';
import { usePages } from '../relay/queries.ts';
import { agents, nameOf, placeOf } from '../relay/workspace.ts';
import { Avatar } from '../ui/avatar.tsx';
import { Field } from '../ui/form.tsx';
import { compact } from '../ui/numbers.ts';
import { Page } from '../ui/page.tsx';
import { Row, Status, statusWord } from '../ui/row.tsx';
import { Empty, List } from '../ui/states.tsx';
import { Time } from '../ui/time.tsx';

export const LIST_EVERY_MS = 5000;

export function titleOfRun({ title, kind, agent, agent_name, asker }: RunView): string {
  return (
    title ??
    (kind === 'agent'
      ? `${nameOf(agent, agent_name)}, asked by ${nameOf(asker)}`
      : `A ${kind} of ${nameOf(agent, agent_name)}`)
  );
}

export function RunList({ filter }: { filter: InputOf<'list_runs'> }): VNode {
  const runs = usePages('list_runs', filter, (page) => page.runs, LIST_EVERY_MS);
  const empty = (
    <Empty icon={Activity} title={filter.status ? 'No runs match' : 'No runs yet'}>
      <p>Each time an agent is asked or a workflow fires, its run is listed here.</p>
    </Empty>
  );
  return (
    <List from={runs} empty={empty}>
      {(run) => {
        const { id, kind, agent, agent_name, channel_id, created_at, status } = run;
        const tokens = run.input_tokens + run.output_tokens;
        const detail = (
          <>
            {kind === 'agent' ? nameOf(agent, agent_name) : kind} · {placeOf(channel_id)} · <Time at={created_at} />
            {tokens > 0 && ` · ${compact(tokens)} tokens`}
          </>
        );
        return (
          <Row
            key={id}
            lead={<Avatar pubkey={agent} handle={agent_name} />}
            title={titleOfRun(run)}
            href={`/runs/${id}`}
            detail={detail}
          >
            <Status of={status} />
          </Row>
        );
      }}
    </List>
  );
}

export function Runs(): VNode {
  const [agent, setAgent] = useState('');
  const [status, setStatus] = useState('');
  return (
    <Page title="Runs">
      <div class="columns">
        <Field
          label="Agent"
          onValue={setAgent}
          options={[
            ['', 'All'],
            ...(agents.value.data ?? []).map(({ pubkey, name }): [string, string] => [pubkey, name]),
          ]}
        />
        <Field
          label="State"
          onValue={setStatus}
          options={[['', 'All'], ...runStatusSchema.options.map((each): [string, string] => [each, statusWord(each)])]}
        />
      </div>
      <RunList filter={{ agent: agent || undefined, status: (status as RunStatus) || undefined }} />
    </Page>
  );
}
