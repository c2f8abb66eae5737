import { Circle, CircleCheck, CircleDot, CircleMinus, CircleX, Wrench } from 'lucide-preact';
import type { VNode } from 'preact';
import type { Step } from '../../protocol/steps.ts';
import { Code } from '../chat/code.tsx';
import { Markdown } from '../chat/markdown.tsx';
import { Status } from '../ui/row.tsx';

const MARKS = {
  pending: Circle,
  in_progress: CircleDot,
  completed: CircleCheck,
  failed: CircleX,
  skipped: CircleMinus,
};

function Plan({ entries }: Extract<Step, { type: 'plan' }>): VNode {
  return (
    <ol class="plan" aria-label="Plan">
      {entries.map(({ content, status }) => {
        const Mark = MARKS[status];
        return (
          <li key={content} class={status}>
            <Mark role="img" aria-label={status.replace('_', ' ')} /> {content}
          </li>
        );
      })}
    </ol>
  );
}

function ToolCall({ name, title, input, output, status }: Extract<Step, { type: 'tool' }>): VNode {
  const line = (
    <>
      <Wrench aria-hidden="true" /> <code>{name}</code> <small class="clipped">{title !== name && title}</small>{' '}
      <Status of={status} />
    </>
  );
  if (!input && !output) return <div class="call">{line}</div>;
  return (
    <details>
      <summary class="call">{line}</summary>
      {input && <Code text={input} language="json" />}
      {output && <Code text={output} />}
    </details>
  );
}

/** Of several plans, only the latest still holds. */
export function Steps({ steps }: { steps: Step[] }): VNode {
  const plan = steps.findLast(({ type }) => type === 'plan');
  return (
    <div class="steps">
      {plan?.type === 'plan' && <Plan {...plan} />}
      {steps.map((step) =>
        step.type === 'text' ? (
          <Markdown key={step} text={step.text} />
        ) : (
          step.type === 'tool' && !(plan && step.name === 'plan') && <ToolCall key={step.number} {...step} />
        ),
      )}
    </div>
  );
}
