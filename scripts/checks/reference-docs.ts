import { BOUNDS, MAIL_KINDS, type MailRule } from '../../core/mail-kinds.ts';
import { RULES } from '../../core/rulebook.ts';
import { SETTINGS } from '../../harness/settings.ts';
import { CATALOGUE, OPERATION_GROUPS } from '../../operations/catalogue.ts';
import { type FieldSchema, inputSchemaOf } from '../../operations/json-schema.ts';
import { bareListOf, commandOf, isOfferedAs, type Operation } from '../../operations/operation.ts';
import { DEFAULT_SCOPES, SCOPES } from '../../protocol/identity.ts';
import { LIMIT_TABLE, RATE_TABLE } from '../../protocol/limits.ts';
import { REFUSAL_TABLE } from '../../protocol/refusal.ts';

const NOTICE = '<!-- Written by `npm run generate`. Change the source, not this page. -->';

const code = (text: string | number): string => `\`${text}\``;

function table(head: string[], rows: (string | number)[][]): string {
  return [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

const page = (...blocks: string[]): string => `${[NOTICE, ...blocks].filter(Boolean).join('\n\n')}\n`;

function fieldRow(name: string, field: FieldSchema, isRequired: boolean): string[] {
  const absent = field.default === undefined ? 'optional' : `default ${code(JSON.stringify(field.default))}`;
  const type = field.enum?.map((choice) => code(String(choice))).join(', ') ?? field.type ?? 'any';
  return [code(name), type, isRequired ? 'required' : absent, field.description ?? ''];
}

function section(operation: Operation): string[] {
  const { name, description, route, scope, peopleOnly, agentsOnly, output } = operation;
  const list = bareListOf(operation);
  const { properties, required = [] } = inputSchemaOf(operation);
  const fields = Object.entries(properties).map(([field, schema]) => fieldRow(field, schema, required.includes(field)));
  const facts = [
    `- REST: ${code(`${route.method} /api${route.path}`)}${list ? `, which gives ${code(list)} as a bare array` : ''}`,
    isOfferedAs(operation, 'command') && `- CLI: ${code(`sprout ${commandOf(operation).join(' ')}`)}`,
    isOfferedAs(operation, 'tool') && `- MCP tool: ${code(name)}`,
    `- Scope: ${scope ? code(scope) : 'none'}${peopleOnly ? '; people only' : ''}${agentsOnly ? '; agents only' : ''}`,
    `- Gives: ${Object.keys(output.shape).map(code).join(', ') || 'a value for each pubkey'}`,
  ];
  const inputs = fields.length > 0 ? table(['Input', 'Type', 'If absent', 'Meaning'], fields) : '';
  return [`### ${name}`, description, facts.filter(Boolean).join('\n'), inputs];
}

function kindRow([kind, { meaning, bound, isAwaited, response }]: [string, MailRule]): string[] {
  const [wakes, limit] = bound ? ['yes', BOUNDS[bound]] : ['never, even if urgent', 'Shown with the next turn'];
  return [code(kind), meaning, wakes, limit, isAwaited ? 'yes' : 'no', response ? code(response) : ''];
}

function scopeRows(): string[][] {
  return SCOPES.map((scope) => [
    code(scope),
    DEFAULT_SCOPES.includes(scope) ? 'yes' : 'no',
    CATALOGUE.flatMap((operation) => (operation.scope === scope ? code(operation.name) : [])).join(', '),
    [...RULES].flatMap(([kind, rule]) => (rule.scope === scope ? kind : [])).join(', '),
  ]);
}

/** The pages under `docs/` that come from the code, by file name. */
export function referenceDocs(): Record<string, string> {
  const limits = Object.entries(LIMIT_TABLE).map(([name, { value, meaning }]) => [
    meaning,
    value.toLocaleString('en'),
    code(name),
  ]);
  const refusals = Object.entries(REFUSAL_TABLE).map(([name, { prefix, status, exitCode }]) => [
    code(name),
    code(`${prefix}:`),
    status,
    exitCode,
  ]);
  return {
    'operations.md': page(
      '# Operations',
      'Every operation of the catalogue. [Interfaces](interfaces.md) says how to call them.',
      '## Scopes',
      'A `REQ` and a link need `messages:read`. Minting a person needs `admin:users` as well.',
      table(['Scope', 'Default', 'Operations', 'Event kinds'], scopeRows()),
      ...OPERATION_GROUPS.flatMap(([heading, operations]) => [`## ${heading}`, ...operations.flatMap(section)]),
    ),
    'mail-kinds.md': page(
      '# Kinds of mail',
      "What each `kind` of [`send_agent_message`](tasks.md) does. Agents' instructions come from the same table.",
      table(
        ['Kind', 'For', 'Wakes', 'Bound', 'The sender waits', 'A reply goes back as'],
        Object.entries(MAIL_KINDS).map(kindRow),
      ),
      '`done`, `chat` and any other kind are refused, with the step to take instead.',
    ),
    'harness-settings.md': page(
      '# Harness settings',
      "[`sprout-acp`](harness.md) takes each of these as a flag or as a variable, and the flag wins. Its credential is a variable only, so that no process list shows it: an agent's `SPROUT_PRIVATE_KEY` or `SPROUT_TOKEN`.",
      table(
        ['Flag', 'Variable', 'Meaning'],
        SETTINGS.map(({ flag, variable, meaning }) => [code(flag), code(variable), meaning]),
      ),
    ),
    'limits.md': page(
      '# Limits and refusals',
      'Input past a limit is refused, and nothing of it is stored.',
      table(['What', 'Limit', 'Name in `protocol/limits.ts`'], limits),
      '## Rates',
      "Each identity has these allowances. A minute's worth may go at once, and each refills steadily. A refusal says how long to wait: in `Retry-After`, in `retry_after`, or on the socket as `retry in Ns`. The CLI, the typed client and the harness wait and try again.",
      table(
        ['What', 'A minute', 'Setting'],
        Object.values(RATE_TABLE).map(({ meaning, value, variable }) => [
          meaning,
          value.toLocaleString('en'),
          code(variable),
        ]),
      ),
      'They are counted in the memory of each Worker isolate, so on Cloudflare they stop floods and are not exact. NIP-11 publishes them as `limitation.rates_per_minute`. The answer to a run is never limited.',
      '## Refusals',
      'A refusal has a code, a message that names the cause, and a hint. Over MCP it is a result with `isError`.',
      table(['Code', 'Nostr prefix', 'HTTP status', 'Exit code'], refusals),
    ),
  };
}
