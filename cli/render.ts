import Table from 'cli-table3';
import type { OperationName, OutputOf } from '../operations/catalogue.ts';
import type { Attachment } from '../protocol/attachments.ts';
import type { InboxItem } from '../protocol/mail.ts';
import type { FeedItem, MessageView, TranscriptStep } from '../protocol/views.ts';
import { localTime } from './local-time.ts';
import type { Outline } from './outline.ts';
import { taskTree } from './task-tree.ts';

type Fields = Record<string, unknown>;

const BORDER_PARTS = ['top', 'bottom'].flatMap((edge) => [edge, `${edge}-mid`, `${edge}-left`, `${edge}-right`]);
const NO_BORDERS = Object.fromEntries(
  [...BORDER_PARTS, 'left', 'left-mid', 'mid', 'mid-mid', 'right', 'right-mid'].map((part) => [part, '']),
);

/** What others wrote must not steer the reader's terminal. */
export function printable(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(/[^\P{Cc}\n\t]/gu, '\uFFFD');
}

function cell(name: string, value: unknown): string {
  if (value === null || value === undefined) return '-';
  if (typeof value === 'number' && name.endsWith('_at')) return localTime(value);
  if (Array.isArray(value)) return value.map((item) => cell('', item)).join(', ') || '-';
  if (typeof value !== 'object') return printable(String(value));
  return 'pubkey' in value && 'name' in value ? String(value.name ?? value.pubkey) : printable(JSON.stringify(value));
}

function table(rows: string[][]): string {
  const style = { 'padding-left': 0, 'padding-right': 0, head: [], border: [] };
  const laidOut = new Table({ chars: { ...NO_BORDERS, middle: '  ' }, style });
  laidOut.push(...rows);
  return laidOut.toString().replace(/ +$/gm, '');
}

type Shown = Pick<MessageView, 'created_at' | 'name' | 'pubkey' | 'event_id' | 'content' | 'depth'> & Partial<FeedItem>;

const fileNote = ({ name, sha256 }: Attachment): string => `[file ${name ?? ''} ${sha256}]`;

function notesOn({
  attachments = [],
  reactions = [],
  votes,
  pinned,
  edited_at,
  thread_summary,
  ...more
}: Shown): string[] {
  const { asks = [], tool, approval_token, mail } = more;
  const marks = [
    mail && `${mail.kind}${mail.subject ? ` ${JSON.stringify(mail.subject)}` : ''}`,
    mail?.priority === 'urgent' && 'urgent',
    mail?.trusted === false && 'untrusted',
    ...reactions.map(({ emoji, count }) => `${emoji} ${count}`),
    votes && `score ${votes.score}`,
    pinned && 'pinned',
    edited_at && 'edited',
    thread_summary?.descendant_count && `replies: ${thread_summary.descendant_count}`,
  ].filter(Boolean);
  return [
    ...attachments.map(fileNote),
    ...asks.filter(({ state }) => ['queued', 'working', 'waiting'].includes(state)).map(({ text }) => `[${text}]`),
    ...(tool
      ? [
          tool.title ?? '',
          tool.input ?? '',
          `[sprout decide-permission ${approval_token} allow_once|allow_always|deny]`,
        ]
      : []),
    ...(approval_token?.split('.').length === 2 ? [`[sprout workflows grant|deny ${approval_token}]`] : []),
    ...(marks.length > 0 ? [`[${marks.join(', ')}]`] : []),
  ];
}

export function transcript(messages: Shown[]): string {
  const blocks = messages.map((message) => {
    const { created_at, name, pubkey, event_id, content, depth, deleted, channel_name } = message;
    const indent = depth > 0 && !channel_name ? '    ' : '';
    const heading = [channel_name && `#${channel_name}`, name ?? pubkey.slice(0, 8), localTime(created_at), event_id];
    const lines = [deleted ? '[deleted]' : content, ...notesOn(message)].filter(Boolean).join('\n');
    return `${indent}${heading.filter(Boolean).join('  ')}\n${lines.replace(/^/gm, `${indent}  `)}`;
  });
  return blocks.join('\n\n') || 'No messages.';
}

function listing(items: Fields[], columns: string[], noun: string): string {
  if (items.length === 0) return `No ${noun}.`;
  return table([
    columns.map((name) => name.toUpperCase()),
    ...items.map((item) => columns.map((name) => cell(name, item[name]))),
  ]);
}

function stepText(step: TranscriptStep): string {
  if (step.type === 'text') return step.text;
  if (step.type === 'plan') return step.entries.map(({ status, content }) => `[plan, ${status}] ${content}`).join('\n');
  const details = [step.title, step.input, step.output]
    .filter(Boolean)
    .map((detail) => `\n${detail?.replace(/^/gm, '  ')}`);
  return `[${step.name}, ${step.status}]${details.join('')}`;
}

function itemText({
  state,
  kind,
  from,
  priority,
  trusted,
  id,
  task_id,
  subject,
  body: text,
  attachments = [],
}: InboxItem): string {
  const heading = [state, kind, `@${from}`, priority !== 'normal' && priority, !trusted && 'untrusted', id];
  const lines = [subject, text, ...attachments.map(fileNote), task_id && `[task ${task_id}]`];
  return `${heading.filter(Boolean).join('  ')}\n${lines.filter(Boolean).join('\n').replace(/^/gm, '  ')}`;
}

const fieldTable = (fields: Fields): string =>
  table(Object.entries(fields).map(([field, value]) => [field, cell(field, value)]));

const LAYOUTS: { [Name in OperationName]?: (output: OutputOf<Name>) => string } = {
  get_thread: ({ root, replies }) => transcript([{ ...root, thread_summary: undefined }, ...replies]),
  get_run: ({ transcript: steps, next_cursor: _cursor, ...run }) =>
    [
      fieldTable(run),
      ...steps.map(
        (step, position) =>
          (step.attempt === steps[position - 1]?.attempt ? '' : `ATTEMPT ${step.attempt}\n\n`) + stepText(step),
      ),
    ].join('\n\n'),
  get_trigger: ({ firings, next_cursor: _cursor, ...trigger }) =>
    `${fieldTable(trigger)}\n\n${listing(firings, ['created_at', 'status', 'run_id', 'error_message'], 'firings')}`,
  read_agent_memory: ({ content }) => content,
  list_tasks: ({ tasks }) => taskTree(tasks),
  get_usage: ({ since, agents, roots }) =>
    [
      `Since ${localTime(since)}`,
      listing(agents, ['name', 'runs', 'daily_runs', 'input_tokens', 'output_tokens', 'daily_tokens'], 'runs'),
      ...(roots.length > 0
        ? [listing(roots, ['started_by', 'state', 'runs', 'input_tokens', 'output_tokens', 'root'], 'roots')]
        : []),
    ].join('\n\n'),
  check_inbox: ({ items, more }) =>
    [...items.map(itemText), ...(more ? ['There are more.'] : [])].join('\n\n') || 'No items.',
  read_inbox_item: ({ body: text, ...item }) => `${fieldTable(item)}\n\n${text}`,
  get_canvas: ({ content, revision }) => (content === null ? 'No canvas.' : `${content}\n\n[revision ${revision}]`),
  get_feed: ({ feed }) =>
    Object.entries(feed)
      .flatMap(([type, items]) => (items.length > 0 ? `${type.toUpperCase()}\n\n${transcript(items)}` : []))
      .join('\n\n') || 'No messages.',
  search: ({ hits, channels }) =>
    [
      ...channels.map(({ channel_name, channel_id }) => `Channel #${channel_name}  ${channel_id}`),
      transcript(hits.map((hit) => ({ ...hit, content: hit.snippet }))),
    ].join('\n\n'),
  get_users_batch: ({ profiles, missing }) =>
    [
      listing(Object.values(profiles), ['name', 'display_name', 'nip05_handle', 'pubkey'], 'profiles'),
      ...missing.map((reference) => `Not found: ${reference}`),
    ].join('\n'),
  read_attachment: ({ text, type, next_offset }) =>
    (text ?? `This is ${type}, not text. Save it with "sprout download".`) +
    (text === undefined || next_offset === null ? '' : `\n\nFor more, add --offset ${next_offset}`),
};

function body({ name, list, columns }: Outline, output: Fields): string {
  const layout = LAYOUTS[name] as ((output: Fields) => string) | undefined;
  if (layout) return layout(output);
  if (!list) return fieldTable(output);
  const items = output[list] as Fields[];
  if (columns) return listing(items, columns, list);
  const messages = items as MessageView[];
  // A conversation reads from the top down, whichever way it was paged.
  return transcript(list === 'messages' ? messages.toSorted((one, other) => one.seq - other.seq) : messages);
}

/** An operation's output, for a person. */
export function render(outline: Outline, output: Fields): string {
  const more = output.next_cursor ? `\n\nFor more, add --cursor ${JSON.stringify(output.next_cursor)}` : '';
  return body(outline, output) + more;
}
