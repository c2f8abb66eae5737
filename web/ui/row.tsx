import type { ComponentChildren, VNode } from 'preact';

interface Props {
  lead?: ComponentChildren;
  title: ComponentChildren;
  /** All of the row leads there. */
  href?: string;
  detail?: ComponentChildren;
  children?: ComponentChildren;
}

export function Row({ lead, title, href, detail, children }: Props): VNode {
  return (
    <li class="row">
      {lead}
      <div class="row-text">
        {href ? (
          <a class="row-title" href={href}>
            {title}
          </a>
        ) : (
          <span class="row-title">{title}</span>
        )}
        {detail && <small>{detail}</small>}
      </div>
      {children && <div class="actions">{children}</div>}
    </li>
  );
}

const TONES: Record<string, string[]> = {
  good: ['answered', 'resolved', 'succeeded', 'completed', 'done', 'active', 'online'],
  busy: ['working', 'running', 'in_progress', 'open'],
  held: ['waiting', 'paused', 'stopped'],
  bad: ['failed', 'refused', 'denied', 'expired'],
};

const WORDS: Record<string, string> = {
  answered: 'done',
  resolved: 'done',
  succeeded: 'done',
  completed: 'done',
  running: 'working',
  in_progress: 'working',
};

export const statusWord = (status: string): string => WORDS[status] ?? status;

export function Status({ of }: { of: string }): VNode {
  const tone = Object.keys(TONES).find((name) => TONES[name]?.includes(of)) ?? '';
  return <span class={`status ${tone}`}>{statusWord(of)}</span>;
}

export function Facts({ of }: { of: Record<string, ComponentChildren> }): VNode {
  return (
    <dl class="facts">
      {Object.entries(of).map(([name, value]) =>
        value ? (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ) : null,
      )}
    </dl>
  );
}
