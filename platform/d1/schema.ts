import { sql } from 'drizzle-orm';
import { index, integer, primaryKey, sqliteTable, text } from 'drizzle-orm/sqlite-core';
import type { Ask } from '../../core/asks.ts';
import type { ChannelState } from '../../core/channel-state.ts';
import type { Task } from '../../core/tasks.ts';
import type { Definition } from '../../core/workflows/definition.ts';
import type { Workflow } from '../../core/workflows/firings.ts';
import type { Ending } from '../../protocol/agent-lines.ts';
import type { AuditAction } from '../../protocol/audit.ts';
import type { ChainState } from '../../protocol/budgets.ts';
import type { Role } from '../../protocol/channel-events.ts';
import type { Hosting } from '../../protocol/hosting.ts';
import type { AgentSettings, Identity, Scope } from '../../protocol/identity.ts';
import type { Step, Usage } from '../../protocol/steps.ts';
import type { Cause, InviteView, RunStatus, RunView } from '../../protocol/views.ts';
import type { TraceEntry } from '../../protocol/workflows.ts';
import type { Effect } from './effects.ts';

// After a change here, run `npm run generate`. Times are Unix seconds.

export const identities = sqliteTable(
  'identities',
  {
    pubkey: text().primaryKey(),
    name: text().notNull().unique(),
    type: text().$type<Identity['type']>().notNull(),
    owner: text(),
    scopes: text({ mode: 'json' }).$type<Scope[]>().notNull(),
    /** Null for a key that came from outside. */
    minted_by: text(),
    invite_id: text(),
    /** Of an agent. */
    settings: text({ mode: 'json' }).$type<AgentSettings>(),
    created_at: integer().notNull(),
    disabled_at: integer(),
  },
  (table) => [index('identities_by_owner').on(table.owner), index('identities_by_invite').on(table.invite_id)],
);

/** Apart from the identity, which every request reads. */
export const personas = sqliteTable('personas', { agent: text().primaryKey(), persona: text().notNull() });

export const hostings = sqliteTable('hostings', {
  agent: text().primaryKey(),
  hosting: text({ mode: 'json' }).$type<Hosting>().notNull(),
  /** Its own key and its provider's, and the headers of its MCP servers, encrypted under the relay's key. */
  sealed: text().notNull(),
});

export const memories = sqliteTable(
  'memories',
  {
    agent: text().notNull(),
    /** Empty for a file that is offered everywhere. */
    channel_id: text().notNull(),
    path: text().notNull(),
    size: integer().notNull(),
    first_line: text().notNull(),
    updated_at: integer().notNull(),
    content: text().notNull(),
  },
  (table) => [primaryKey({ columns: [table.agent, table.channel_id, table.path] })],
);

/** The turns of hosted agents that are at work or next in line, in the order in which they came. */
export const hostedTurns = sqliteTable('hosted_turns', {
  position: integer().primaryKey(),
  run_id: text().notNull().unique(),
  agent: text().notNull(),
});

export const tokens = sqliteTable(
  'tokens',
  {
    id: text().primaryKey(),
    hash: text().notNull().unique(),
    pubkey: text().notNull(),
    /** Null does not narrow the identity's scopes, whatever they become. */
    scopes: text({ mode: 'json' }).$type<Scope[]>(),
    /** The identity's secret key, encrypted under the token. Erased on revocation. */
    sealed_key: text(),
    created_at: integer().notNull(),
    revoked_at: integer(),
  },
  (table) => [index('tokens_by_identity').on(table.pubkey)],
);

/** An invite's uses are the identities that name it. */
export const invites = sqliteTable('invites', {
  invite_id: text().primaryKey(),
  hash: text().notNull().unique(),
  role: text().$type<InviteView['role']>().notNull(),
  created_by: text().notNull(),
  max_uses: integer().notNull(),
  expires_at: integer().notNull(),
});

export const audit = sqliteTable('audit', {
  position: integer().primaryKey(),
  id: text().notNull().unique(),
  actor: text().notNull(),
  action: text().$type<AuditAction>().notNull(),
  subject: text(),
  detail: text(),
  created_at: integer().notNull(),
});

/** One row: how many OAuth clients have registered on the latest day on which any did. */
export const registrationCount = sqliteTable('registration_count', {
  id: integer().primaryKey(),
  day: integer().notNull(),
  count: integer().notNull(),
});

/** Each uploader has a copy, so that neither uploading nor deleting a file tells anything about someone else's. */
export const files = sqliteTable(
  'files',
  {
    sha256: text().notNull(),
    uploader: text().notNull(),
    /** Its name in the store that keeps its bytes. */
    object: text().notNull(),
    name: text(),
    type: text().notNull(),
    size: integer().notNull(),
    uploaded: integer().notNull(),
  },
  (table) => [primaryKey({ columns: [table.sha256, table.uploader] })],
);

/** The bytes of uploads, on a relay without R2. */
export const smallFiles = sqliteTable('small_files', { object: text().primaryKey(), base64: text().notNull() });

/** NIP-98 signatures that have been used, until they would be stale anyway. */
export const spentSignatures = sqliteTable('spent_signatures', {
  sig: text().primaryKey(),
  expires_at: integer().notNull(),
});

export const channels = sqliteTable(
  'channels',
  {
    id: text().primaryKey(),
    name_key: text().notNull(),
    channel_type: text().$type<ChannelState['channel_type']>().notNull(),
    visibility: text().$type<ChannelState['visibility']>().notNull(),
    state: text({ mode: 'json' }).$type<ChannelState>().notNull(),
    /** The place in the channel's log that this row and its memberships reflect. */
    seq: integer().notNull(),
  },
  (table) => [
    index('channels_by_name').on(table.name_key, table.id),
    index('open_channels').on(table.id).where(sql`visibility = 'open'`),
  ],
);

export const memberships = sqliteTable(
  'memberships',
  {
    pubkey: text().notNull(),
    channel_id: text().notNull(),
    /** Null once the member has gone. */
    role: text().$type<Role>(),
    seq: integer().notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.pubkey, table.channel_id] }),
    index('owners_by_channel').on(table.channel_id).where(sql`role = 'owner'`),
  ],
);

export const runs = sqliteTable(
  'runs',
  {
    position: integer().primaryKey(),
    id: text().notNull().unique(),
    status: text().$type<RunStatus>().notNull(),
    outcome: text().$type<Ending['outcome']>(),
    agent: text().notNull(),
    channel_id: text().notNull(),
    asker: text().notNull(),
    ask_event_id: text().notNull(),
    root_event_id: text().notNull(),
    answer_event_id: text(),
    asks: text({ mode: 'json' }).$type<Ask[]>().notNull(),
    status_text: text(),
    resumes_at: integer(),
    /** By attempt, so that reporting it again changes nothing. */
    usage: text({ mode: 'json' }).$type<Record<string, Usage>>(),
    cause: text({ mode: 'json' }).$type<Cause>().notNull(),
    /** The root that the run is charged to. */
    cause_root: text().notNull(),
    /** The agent that began the chain, if no person did. */
    starter: text(),
    attempts: integer().notNull().default(0),
    /** How many have been charged to that root. */
    turns: integer().notNull().default(1),
    result: text(),
    kind: text().$type<RunView['kind']>().notNull(),
    title: text(),
    parent_id: text(),
    continued_as: text(),
    /** The name of the `Runner` of a workflow or a script. */
    runner: text(),
    workflow_id: text(),
    /** Those that a reader of it must be able to read, besides its own. */
    channels: text({ mode: 'json' }).$type<string[]>(),
    trace: text({ mode: 'json' }).$type<TraceEntry[]>(),
    error_message: text(),
    created_at: integer().notNull(),
    started_at: integer(),
    completed_at: integer(),
  },
  (table) => [
    index('runs_by_agent').on(table.agent),
    index('runs_by_channel').on(table.channel_id),
    index('runs_by_workflow').on(table.workflow_id).where(sql`workflow_id is not null`),
    index('pooled_runs').on(table.status).where(sql`runner is not null and status in ('queued', 'running')`),
    index('runs_by_status').on(table.status).where(sql`status != 'succeeded'`),
    index('scripts_by_author').on(table.kind, table.agent).where(sql`kind = 'script'`),
    index('failed_runs').on(table.completed_at).where(sql`status = 'failed'`),
    index('runs_by_parent').on(table.parent_id).where(sql`parent_id is not null`),
    index('runs_by_root').on(table.cause_root),
    index('runs_by_starter').on(table.starter, table.created_at).where(sql`starter is not null`),
  ],
);

export const runSteps = sqliteTable(
  'run_steps',
  {
    run_id: text().notNull(),
    attempt: integer().notNull(),
    number: integer().notNull(),
    step: text({ mode: 'json' }).$type<Step>().notNull(),
  },
  (table) => [primaryKey({ columns: [table.run_id, table.attempt, table.number] })],
);

/** Only those that have stopped at a limit, or that a person has stopped. */
export const chains = sqliteTable('chains', {
  root: text().primaryKey(),
  state: text().$type<ChainState>().notNull(),
  stops: integer().notNull(),
  /** Null until a person has let it go on. */
  run_limit: integer(),
  /** By its latest stop. */
  first_held: text({ mode: 'json' }).$type<Ask>(),
  /** The agents and the workflows' runs that it has held up, each with the identity behind it. */
  holders: text({ mode: 'json' }).$type<Record<string, string>>().notNull(),
});

export const tasks = sqliteTable(
  'tasks',
  {
    position: integer().primaryKey(),
    id: text().notNull().unique(),
    status: text().$type<Task['status']>().notNull(),
    title: text().notNull(),
    requester: text().notNull(),
    assignee: text().notNull(),
    assignee_identity: text({ mode: 'json' }).$type<Ask['agent']>().notNull(),
    origin: text({ mode: 'json' }).$type<Task['origin']>().notNull(),
    cause: text({ mode: 'json' }).$type<Cause>().notNull(),
    lineage: text({ mode: 'json' }).$type<string[]>().notNull(),
    chain: text({ mode: 'json' }).$type<string[]>().notNull(),
    slot: text().notNull(),
    replies: text({ mode: 'json' }).$type<string[]>().notNull(),
    output_schema: text({ mode: 'json' }).$type<Record<string, unknown>>(),
    channel_id: text().notNull(),
    message_id: text().notNull(),
    result_message_id: text(),
    reason: text(),
    ended_by: text(),
    deadline_at: integer().notNull(),
    created_at: integer().notNull(),
    ended_at: integer(),
  },
  (table) => [
    index('open_tasks_by_requester').on(table.requester).where(sql`status = 'open'`),
    index('open_tasks_by_assignee').on(table.assignee).where(sql`status = 'open'`),
    index('tasks_by_requester').on(table.requester),
    index('tasks_by_assignee').on(table.assignee),
    index('tasks_by_status').on(table.status).where(sql`status != 'done'`),
    index('tasks_by_root').on(sql`cause ->> 'root'`),
    index('tasks_by_channel').on(table.channel_id),
    index('tasks_by_message').on(table.channel_id, table.message_id),
  ],
);

export const workflows = sqliteTable(
  'workflows',
  {
    position: integer().primaryKey(),
    id: text().notNull().unique(),
    form: text().$type<Workflow['form']>().notNull(),
    author: text().notNull(),
    channel_id: text().notNull(),
    name: text().notNull(),
    source: text().notNull(),
    definition: text({ mode: 'json' }).$type<Definition>().notNull(),
    is_enabled: integer({ mode: 'boolean' }).notNull(),
    watched_id: text().notNull(),
    secret_hash: text(),
    scheduled_at: integer().notNull(),
    revision: integer().notNull(),
    created_at: integer().notNull(),
    updated_at: integer().notNull(),
  },
  (table) => [
    index('workflows_by_channel').on(table.channel_id),
    index('workflows_by_author').on(table.author),
    index('workflows_by_watch').on(table.watched_id),
    index('completion_watchers').on(table.is_enabled).where(sql`definition ->> '$.trigger.on' = 'run_completed'`),
  ],
);

export const secrets = sqliteTable(
  'secrets',
  {
    owner: text().notNull(),
    name: text().notNull(),
    /** Encrypted under the relay's key. */
    sealed: text().notNull(),
    hosts: text({ mode: 'json' }).$type<string[]>().notNull(),
    updated_at: integer().notNull(),
  },
  (table) => [primaryKey({ columns: [table.owner, table.name] })],
);

/** Work that a committed change still owes to the objects. */
export const effects = sqliteTable('effects', {
  id: text().primaryKey(),
  effect: text({ mode: 'json' }).$type<Effect>().notNull(),
  tried_at: integer().notNull(),
});

/** Messages that the Queue gave up on. */
export const deadLetters = sqliteTable(
  'dead_letters',
  { id: text().primaryKey(), received_at: integer().notNull() },
  (table) => [index('dead_letters_by_time').on(table.received_at)],
);

/** The export that is under way, and the import that this workspace came by. */
export const transfers = sqliteTable('transfers', {
  kind: text().$type<'export' | 'import'>().primaryKey(),
  id: text().notNull(),
  steps: integer().notNull().default(0),
  is_complete: integer({ mode: 'boolean' }).notNull().default(false),
  touched_at: integer().notNull(),
});

/** The objects that may keep a snapshot for an export. */
export const markedObjects = sqliteTable(
  'marked_objects',
  { export_id: text().notNull(), object: text().notNull() },
  (table) => [primaryKey({ columns: [table.export_id, table.object] })],
);
