import Table from 'cli-table3';
import type { Operation } from '../operations/operation.ts';
import type { MessageView } from '../protocol/views.ts';

type Fields = Record<string, unknown>;

const BORDER_PARTS = ['top', 'bottom'].flatMap((edge) => [edge, `${edge}-mid`, `${edge}-left`, `${edge}-right`]);
const NO_BORDERS = Object.fromEntries(
  [...BORDER_PARTS, 'left', 'left-mid', 'mid', 'mid-mid', 'right', 'right-mid'].map((part) => [part, '']),
);

/** What others wrote must not steer the reader's terminal. */
export function printable(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(/[^\P{Cc}\n\t]/gu, '\uFFFD');
}

// Swedish formats a local time as ISO 8601 does.
const localTime = (seconds: number): string => new Date(seconds * 1000).toLocaleString('sv');

function cell(name: string, value: unknown): string {
  if (value === null || value === undefined) return '-';
  if (typeof value === 'number' && name.endsWith('_at')) return localTime(value);
  if (Array.isArray(value)) return value.map((item) => cell('', item)).join(', ') || '-';
  return printable(typeof value === 'object' ? JSON.stringify(value) : String(value));
}

function table(rows: string[][]): string {
  const style = { 'padding-left': 0, 'padding-right': 0, head: [], border: [] };
  const laidOut = new Table({ chars: { ...NO_BORDERS, middle: '  ' }, style });
  laidOut.push(...rows);
  return laidOut.toString().replace(/ +$/gm, '');
}

export function transcript(messages: MessageView[]): string {
  const blocks = messages.map(({ created_at, name, pubkey, event_id, content, depth }) => {
    const indent = depth > 0 ? '    ' : '';
    const heading = `${indent}${name ?? pubkey.slice(0, 8)}  ${localTime(created_at)}  ${event_id}`;
    return `${heading}\n${content.replace(/^/gm, `${indent}  `)}`;
  });
  return blocks.join('\n\n') || 'No messages.';
}

function body({ list, columns }: Operation, output: Fields): string {
  if ('replies' in output) return transcript([output.root, ...(output.replies as [])] as MessageView[]);
  if (!list) return table(Object.entries(output).map(([name, value]) => [name, cell(name, value)]));
  const items = output[list] as Fields[];
  if (!columns) return transcript(items.toReversed() as MessageView[]);
  if (items.length === 0) return `No ${list}.`;
  const rows = items.map((item) => columns.map((name) => cell(name, item[name])));
  return table([columns.map((name) => name.toUpperCase()), ...rows]);
}

/** An operation's output, for a person. */
export function render(operation: Operation, output: Fields): string {
  const more = output.next_cursor ? `\n\nFor more, add --cursor ${JSON.stringify(output.next_cursor)}` : '';
  return body(operation, output) + more;
}
