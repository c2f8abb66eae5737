import { parseWorkflow } from '../../core/workflows/parse.ts';
import type { Ports } from '../../operations/ports.ts';
import { isRefusal, type Outcome } from '../../protocol/refusal.ts';
import type { WorkflowView } from '../../protocol/workflows.ts';
import { listWorkflowRuns } from '../d1/workflow-runs.ts';
import { listWorkflows } from '../d1/workflows.ts';
import { resolveDefinition } from '../workflows/definitions.ts';
import { decideApproval } from '../workflows/runs.ts';
import { channelNamedBy, type Saved, WorkflowStore } from '../workflows/store.ts';
import type { Acting } from './call.ts';

function viewOf({ workflow, webhook_secret }: Saved): WorkflowView {
  const { id, name, author, channel_id, is_enabled, definition, source, created_at, updated_at } = workflow;
  return {
    id,
    name,
    owner_pubkey: author,
    channel_id,
    status: is_enabled ? 'active' : 'disabled',
    trigger: definition.trigger,
    definition,
    yaml_definition: source,
    created_at,
    updated_at,
    webhook_secret,
  };
}

const shown = (saved: Outcome<Saved>): Outcome<WorkflowView> => (isRefusal(saved) ? saved : viewOf(saved));

export function workflowPorts(acting: Acting): Ports['workflows'] {
  const { env, runners, caller } = acting;
  const store = new WorkflowStore(acting, 'workflow');
  const read = (source: string) => resolveDefinition(acting, parseWorkflow(source));
  return {
    async check(source) {
      const definition = await read(source);
      return isRefusal(definition)
        ? definition
        : { name: definition.name, channel_id: channelNamedBy(definition) ?? null };
    },
    async create(channelId, source, { key, id = store.idFor(key) }) {
      const definition = await read(source);
      return isRefusal(definition) ? definition : shown(await store.create(id, channelId, { source, definition }));
    },
    async list(request) {
      const page = await listWorkflows(env, caller.identity.pubkey, 'workflow', request);
      return { ...page, items: page.items.map((workflow) => viewOf({ workflow })) };
    },
    get: async (id) => shown(await store.find(id)),
    async update(id, source, isEnabled) {
      const found = await store.find(id);
      if (isRefusal(found)) return found;
      if (source === undefined) return shown(await store.setEnabled(found, Boolean(isEnabled)));
      const definition = found.isOwn ? await read(source) : store.notYours;
      return isRefusal(definition) ? definition : shown(await store.replace(found, { source, definition, isEnabled }));
    },
    remove: (id) => store.remove(id),
    trigger: (id, inputs, key) => store.fire(id, inputs, key),
    async runs(id, request) {
      const found = await store.find(id);
      return isRefusal(found) ? found : listWorkflowRuns(env, caller.identity.pubkey, id, request);
    },
    decide: (token, isApproved, note) => decideApproval(runners, caller.identity, token, isApproved, note),
  };
}
