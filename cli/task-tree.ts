import type { TaskView } from '../protocol/mail.ts';
import { localTime } from './local-time.ts';

function linesOf(task: TaskView, below: Map<string | null, TaskView[]>, lead: string, indent: string): string[] {
  const { id, status, requester_name, assignee_name, title, reason, deadline_at } = task;
  const children = below.get(id) ?? [];
  const note = status === 'open' ? `due ${localTime(deadline_at)}` : reason?.replaceAll('\n', ' ');
  return [
    `${lead}${status}  @${requester_name} → @${assignee_name}  ${JSON.stringify(title)}  ${id}${note ? `  (${note})` : ''}`,
    ...children.flatMap((child) =>
      child === children.at(-1)
        ? linesOf(child, below, `${indent}└─ `, `${indent}   `)
        : linesOf(child, below, `${indent}├─ `, `${indent}│  `),
    ),
  ];
}

/** Takes them newest first, and shows them oldest first. One whose parent is not among them stands at the top. */
export function taskTree(tasks: TaskView[]): string {
  const ids = new Set(tasks.map(({ id }) => id));
  const below = Map.groupBy(tasks.toReversed(), ({ parent_id }) => (ids.has(parent_id ?? '') ? parent_id : null));
  return (below.get(null) ?? []).flatMap((task) => linesOf(task, below, '', '')).join('\n') || 'No tasks.';
}
