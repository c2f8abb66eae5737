import { personsCause } from '../../core/causes.ts';
import type { Definition } from '../../core/workflows/definition.ts';
import { channelsOf, isOpenToOthers, scopesNeededBy, type Workflow } from '../../core/workflows/firings.ts';
import { fieldsOf } from '../../core/workflows/scope.ts';
import type { Ports } from '../../operations/ports.ts';
import { nowSeconds } from '../../protocol/event.ts';
import { checkScope } from '../../protocol/identity.ts';
import { derivedUuid, sha256Hex } from '../../protocol/keys.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { isRefusal, type Outcome, quoted, type Refusal, refuse, unknownChannel } from '../../protocol/refusal.ts';
import type { WorkflowView } from '../../protocol/workflows.ts';
import type { Effect } from '../d1/effects.ts';
import { listWorkflowRuns } from '../d1/workflow-runs.ts';
import { commitWorkflow, findWorkflow, listWorkflows } from '../d1/workflows.ts';
import { drainOrQueue } from '../effects.ts';
import { checkRate } from '../rate-limit.ts';
import { newToken, tokenHash } from '../token-seal.ts';
import { announceWorkflow } from './changes.ts';
import { type Acting, readDefinition } from './definitions.ts';
import { decideApproval, startRun } from './runs.ts';

const NOT_SAVED = refuse(
  'conflict',
  `the workflow was changed meanwhile, or its channel has ${LIMITS.workflowsPerChannel} already`,
  'Read it again, or delete another',
);
const NOT_YOURS = refuse(
  'forbidden',
  'a workflow acts as its author, so only they can change it',
  'An owner of its channel can disable or delete it',
);

const NOT_BY_HAND = refuse(
  'forbidden',
  'this workflow has a filter or calls out, so only its author can run it by hand',
  'Use its trigger',
);

function viewOf({
  id,
  name,
  author,
  channel_id,
  is_enabled,
  definition,
  source,
  created_at,
  updated_at,
}: Workflow): WorkflowView {
  const status = is_enabled ? 'active' : 'disabled';
  return {
    id,
    name,
    owner_pubkey: author,
    channel_id,
    status,
    trigger: definition.trigger,
    definition,
    yaml_definition: source,
    created_at,
    updated_at,
  };
}

async function find(
  { env, identity }: Acting,
  id: string,
): Promise<Outcome<{ workflow: Workflow; mayRemove: boolean }>> {
  const { pubkey } = identity;
  const found = await findWorkflow(env, pubkey, id);
  if (!found) return refuse('not_found', `workflow ${quoted(id)} not found`, 'Use list_workflows to find its id');
  const { is_managed, position: _position, ...workflow } = found;
  return { workflow, mayRemove: workflow.author === pubkey || Boolean(is_managed) };
}

async function commit(
  { env, objects, identity }: Acting,
  before: Workflow | undefined,
  after: Workflow | undefined,
): Promise<Refusal | undefined> {
  const needed = after?.is_enabled ? scopesNeededBy(after.definition) : [];
  const missing = needed.map((scope) => checkScope(identity, scope)).find(Boolean);
  if (missing) return missing;
  const pending = await commitWorkflow(env, before, after);
  await drainOrQueue(env, pending, (effect) =>
    announceWorkflow(env, objects, effect as Extract<Effect, { type: 'workflow' }>),
  );
  return pending.length > 0 ? undefined : NOT_SAVED;
}

const channelNamedBy = ({ trigger }: Definition): string | undefined =>
  'channel_id' in trigger ? trigger.channel_id : undefined;

/** `base` has what a definition does not decide. */
async function save(
  acting: Acting,
  base: Pick<Workflow, 'id' | 'author' | 'channel_id' | 'secret_hash' | 'revision' | 'created_at'>,
  source: string,
  before?: Workflow,
  isEnabled?: boolean,
): Promise<Outcome<WorkflowView>> {
  const definition = await readDefinition(acting, source);
  if (isRefusal(definition)) return definition;
  const hasWebhook = definition.trigger.on === 'webhook';
  const webhook_secret = hasWebhook && !base.secret_hash ? newToken() : undefined;
  const workflow = {
    ...base,
    name: definition.name,
    source,
    definition,
    is_enabled:
      isEnabled ?? (before?.definition.enabled === definition.enabled ? before.is_enabled : definition.enabled),
    watched_id: channelNamedBy(definition) ?? base.channel_id,
    secret_hash: hasWebhook ? (base.secret_hash ?? tokenHash(webhook_secret as string)) : null,
    updated_at: nowSeconds(),
  };
  return (await commit(acting, before, workflow)) ?? { ...viewOf(workflow), webhook_secret };
}

export function workflowsAs(acting: Acting): Ports['workflows'] {
  const { env, objects, identity, binding } = acting;
  const { pubkey } = identity;
  return {
    async check(source) {
      const definition = await readDefinition(acting, source);
      return isRefusal(definition)
        ? definition
        : { name: definition.name, channel_id: channelNamedBy(definition) ?? null };
    },
    async create(channel_id, source, id = crypto.randomUUID()) {
      if (!(await objects.channel(channel_id, (channel) => channel.meetingPlace([pubkey]))))
        return unknownChannel(channel_id);
      return save(
        acting,
        {
          id,
          author: pubkey,
          channel_id,
          secret_hash: null,
          revision: 0,
          created_at: nowSeconds(),
        },
        source,
      );
    },
    async list(request) {
      const page = await listWorkflows(env, pubkey, request);
      return { ...page, items: page.items.map(viewOf) };
    },
    async get(id) {
      const found = await find(acting, id);
      return isRefusal(found) ? found : viewOf(found.workflow);
    },
    async update(id, source, isEnabled) {
      const found = await find(acting, id);
      if (isRefusal(found)) return found;
      const { workflow, mayRemove } = found;
      if (workflow.author !== pubkey && !(mayRemove && source === undefined && !isEnabled)) return NOT_YOURS;
      if (source !== undefined) return save(acting, workflow, source, workflow, isEnabled);
      const after = { ...workflow, is_enabled: Boolean(isEnabled), updated_at: nowSeconds() };
      return (await commit(acting, workflow, after)) ?? viewOf(after);
    },
    async remove(id) {
      const found = await find(acting, id);
      if (isRefusal(found)) return found;
      return found.mayRemove ? commit(acting, found.workflow, undefined) : NOT_YOURS;
    },
    async trigger(workflowId, inputs, key = crypto.randomUUID()) {
      const found = checkRate(env, pubkey, 'messages') ?? (await find(acting, workflowId));
      if (isRefusal(found)) return found;
      if (found.workflow.author !== pubkey && !isOpenToOthers(found.workflow.definition)) return NOT_BY_HAND;
      const heads = await Promise.all(
        channelsOf(found.workflow).map((id) => objects.channel(id, (channel) => channel.head(pubkey))),
      );
      if (heads.some(isRefusal))
        return refuse('forbidden', 'this workflow touches a channel that you cannot read', 'Ask its author to run it');
      const id = derivedUuid('by hand', workflowId, pubkey, key);
      const root = sha256Hex(id);
      const cause =
        identity.type === 'agent'
          ? await objects.agent(pubkey, (agent) => agent.causeOfCall(root, binding))
          : personsCause(root, pubkey);
      return isRefusal(cause)
        ? cause
        : startRun(objects, { id, workflowId, cause, fields: { ...fieldsOf(inputs), author: pubkey } });
    },
    async runs(id, request) {
      const found = await find(acting, id);
      return isRefusal(found) ? found : listWorkflowRuns(env, pubkey, id, request);
    },
    decide: (token, isApproved, note) => decideApproval(objects, identity, token, isApproved, note),
  };
}
