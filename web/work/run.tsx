import { RotateCcw, Square } from 'lucide-preact';
import type { VNode } from 'preact';
import type { TaskView } from '../../protocol/mail.ts';
import type { RunView } from '../../protocol/views.ts';
import { go } from '../app/router.ts';
import { Code } from '../chat/code.tsx';
import { Markdown } from '../chat/markdown.tsx';
import { myKey } from '../relay/account.ts';
import { change, usePages, useRead } from '../relay/queries.ts';
import { agentOf, nameOf, placeOf } from '../relay/workspace.ts';
import { Button } from '../ui/button.tsx';
import { Page, Section } from '../ui/page.tsx';
import { Facts, Status } from '../ui/row.tsx';
import { Loaded } from '../ui/states.tsx';
import { durationOf, Time } from '../ui/time.tsx';
import { titleOfRun } from './runs.tsx';
import { Steps } from './steps.tsx';

const EVERY_MS = 2000;

const pace = (run: RunView | undefined): number | undefined => (run?.completed_at === null ? EVERY_MS : undefined);

function Branches({ parent, tasks }: { parent: RunView; tasks: TaskView[] }): VNode | false {
  const children = usePages('list_runs', { parent_id: parent.id }, ({ runs }) => runs, pace(parent));
  return (
    children.data?.length !== 0 && (
      <ul>
        <Loaded from={children}>
          {(runs) => runs.toReversed().map((run) => <Branch key={run.id} run={run} tasks={tasks} above={parent} />)}
        </Loaded>
      </ul>
    )
  );
}

function Branch({ run, tasks, above }: { run: RunView; tasks: TaskView[]; above?: RunView }): VNode {
  const task = tasks.find(({ id }) => id === run.cause.task && id !== above?.cause.task);
  return (
    <li>
      <div class="branch">
        <Status of={task && task.status !== 'open' ? task.status : run.status} />
        <a href={`/runs/${run.id}`} aria-current={above ? undefined : 'page'}>
          {task?.title ?? titleOfRun(run)}
        </a>
        <small>
          {task ? 'task for' : run.kind === 'agent' ? '' : `${run.kind} of`} {nameOf(run.agent, run.agent_name)}
          {task?.reason && ` · ${task.reason}`}
        </small>
      </div>
      <Branches key={run.status} parent={run} tasks={tasks} />
    </li>
  );
}

function Tree({ run }: { run: RunView }): VNode {
  const { data } = useRead('list_tasks', { root: run.cause.root, limit: 500 }, { every: () => pace(run) ?? false });
  return (
    <Section title="Tasks and child runs">
      <ul class="tree">
        <Branch run={run} tasks={data?.tasks ?? []} />
      </ul>
    </Section>
  );
}

function Transcript({ run }: { run: RunView }): VNode {
  const pages = usePages('get_run', { run_id: run.id }, ({ transcript }) => transcript, pace(run));
  return (
    <Section title="Transcript">
      <Loaded from={pages}>
        {(steps) =>
          steps.length === 0 ? (
            <p class="faint">No steps are recorded.</p>
          ) : (
            Array.from(
              Map.groupBy(steps, ({ attempt }) => attempt),
              ([attempt, some]) => (
                <div key={attempt} class="panel">
                  {run.attempts > 1 && <small>Turn {attempt}</small>}
                  <Steps steps={some} />
                </div>
              ),
            )
          )
        }
      </Loaded>
      {pages.more && <Button onClick={pages.more}>Show more</Button>}
    </Section>
  );
}

/** Nothing if it has been deleted. */
function Request({ eventId }: { eventId: string }): VNode | undefined {
  const { data } = useRead('get_event', { event_id: eventId });
  return (
    data && (
      <Section title="Request">
        <div class="panel">
          <Markdown text={data.content} />
        </div>
      </Section>
    )
  );
}

function Actions({ run: { id: run_id, status, completed_at, asker, agent, kind } }: { run: RunView }): VNode | false {
  if (![asker, agent, agentOf(agent)?.owner].includes(myKey)) return false;
  if (completed_at === null)
    return (
      <Button icon={Square} onClick={() => change('cancel_run', { run_id })}>
        Stop
      </Button>
    );
  const retry = async (): Promise<void> => go(`/runs/${(await change('retry_run', { run_id })).id}`);
  return (
    status !== 'succeeded' &&
    kind === 'agent' && (
      <Button icon={RotateCcw} onClick={retry}>
        Retry
      </Button>
    )
  );
}

function Report({ run }: { run: RunView }): VNode {
  const {
    status,
    status_text,
    error_message,
    channel_id,
    root_event_id,
    created_at,
    started_at,
    completed_at,
    input_tokens,
    output_tokens,
    kind,
    result,
  } = run;
  const source = run.workflow_id && <a href={`/${kind}s/${run.workflow_id}`}>Its {kind}</a>;
  return (
    <>
      <Facts
        of={{
          State: <Status of={status} />,
          [kind === 'agent' ? 'Agent' : 'Author']: nameOf(run.agent, run.agent_name),
          'Asked by': kind === 'agent' && nameOf(run.asker),
          Where: <a href={`/c/${channel_id}${kind === 'agent' ? `/t/${root_event_id}` : ''}`}>{placeOf(channel_id)}</a>,
          Began: <Time at={created_at} />,
          Took: completed_at !== null && durationOf(completed_at - (started_at ?? created_at)),
          Tokens:
            input_tokens + output_tokens > 0 &&
            `${input_tokens.toLocaleString()} in, ${output_tokens.toLocaleString()} out`,
          From: run.parent_id ? <a href={`/runs/${run.parent_id}`}>Its parent run</a> : source,
        }}
      />
      {error_message ? <p class="problem">{error_message}</p> : status_text && <p class="faint">{status_text}</p>}
      {kind === 'script' && result && (
        <Section title="Result">
          <Code text={result} language="json" />
        </Section>
      )}
      {kind === 'agent' && <Request eventId={run.ask_event_id} />}
      <Tree key={`tree ${status}`} run={run} />
      <Transcript key={status} run={run} />
    </>
  );
}

export function Run({ id }: { id: string }): VNode {
  const reading = useRead('get_run', { run_id: id, limit: 1 }, { every: (run) => pace(run) ?? false });
  const run = reading.data;
  return (
    <Page title={run ? titleOfRun(run) : 'Run'} parent={['Runs', '/runs']} actions={run && <Actions run={run} />}>
      <Loaded from={reading}>{(found) => <Report run={found} />}</Loaded>
    </Page>
  );
}
