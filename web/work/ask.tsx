import { RotateCcw, Square } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { AskStanding } from '../../protocol/agent-lines.ts';
import type { Step } from '../../protocol/steps.ts';
import type { ChannelLink } from '../chat/channel-link.ts';
import type { LiveTurn } from '../chat/live-turn.ts';
import { Markdown } from '../chat/markdown.tsx';
import { myKey } from '../relay/account.ts';
import { call } from '../relay/calls.ts';
import { change, useRead } from '../relay/queries.ts';
import { agentOf, mayAsk, memberOf, nameOf } from '../relay/workspace.ts';
import { Button } from '../ui/button.tsx';
import { Status } from '../ui/row.tsx';
import { Loaded } from '../ui/states.tsx';
import { Steps } from './steps.tsx';

function summaryOf(steps: Step[]): string {
  const plan = steps.findLast((step) => step.type === 'plan')?.entries ?? [];
  const calling = steps.findLast((step) => step.type === 'tool' && ['pending', 'in_progress'].includes(step.status));
  const current = plan.find(({ status }) => status === 'in_progress');
  if (current) return `Step ${plan.indexOf(current) + 1} of ${plan.length}: ${current.content}`;
  return calling?.type === 'tool' ? `Using ${calling.name}` : 'Steps';
}

/** What is stored, for the steps that went by before the page was open, and over it what has been streamed. */
function Work({ runId, live }: { runId: string; live: LiveTurn | undefined }): VNode {
  return (
    <Loaded from={useRead('get_run', { run_id: runId }, { every: (run) => run?.completed_at === null && 3000 })}>
      {({ transcript }) => {
        const streamed = live?.steps ?? [];
        const earlier = transcript.filter(
          ({ attempt, number }) => attempt !== live?.attempt || !streamed.some((step) => step.number === number),
        );
        const steps = [...earlier, ...streamed].filter(({ type }) => type !== 'text');
        return (
          <>
            {steps.length > 0 ? <Steps steps={steps} /> : <small>No plan and no tool calls.</small>}
            <a href={`/runs/${runId}`}>Open the run</a>
          </>
        );
      }}
    </Loaded>
  );
}

interface Props {
  ask: AskStanding;
  asker: string;
  link?: ChannelLink;
  showsWork?: boolean;
}

/** Where one message stands with one agent. */
export function Ask({ ask: { agent, state, run_id, text }, asker, link, showsWork }: Props): VNode {
  const [isUnfolded, setUnfolded] = useState(false);
  const isOpen = state === 'queued' || state === 'working' || state === 'waiting';
  const live = isOpen && showsWork && run_id ? link?.turnOf(run_id).value : undefined;
  const words = state === 'queued' ? undefined : live?.steps.findLast((step) => step.type === 'text')?.text;
  const known = agentOf(agent);
  const isMine = known?.owner === myKey;
  const isShutOut = isMine && state === 'refused' && memberOf(asker)?.type === 'person' && !mayAsk(asker, known);
  const mayAct = run_id !== null && (asker === myKey || isMine);
  const isUsual = state === 'answered' || state === 'working';
  return (
    <div class="ask">
      <div class="ask-line">
        <Status of={state} />
        {isUsual ? nameOf(agent) : <Markdown text={text} />}
        {isShutOut && (
          <Button onClick={() => change('update_agent', { agent, allow: [asker] })}>Let {nameOf(asker)} ask it</Button>
        )}
        {isMine && (state === 'failed' || state === 'refused') && <a href={`/agents/${agent}`}>Its settings</a>}
        {run_id && showsWork && (
          <button type="button" class="fold" aria-expanded={isUnfolded} onClick={() => setUnfolded(!isUnfolded)}>
            <span class="clipped">{summaryOf(live?.steps ?? [])}</span>
          </button>
        )}
        {mayAct && isOpen && (
          <Button icon={Square} onClick={() => call('cancel_run', { run_id })}>
            Stop
          </Button>
        )}
        {mayAct && ['failed', 'cancelled', 'refused'].includes(state) && (
          <Button icon={RotateCcw} onClick={() => change('retry_run', { run_id })}>
            Retry
          </Button>
        )}
      </div>
      {isUnfolded && run_id && showsWork && (
        <div class="work">
          <Work key={state} runId={run_id} live={live} />
        </div>
      )}
      {words && (
        <div class="stream" aria-busy="true">
          <Markdown text={words} />
        </div>
      )}
    </div>
  );
}
