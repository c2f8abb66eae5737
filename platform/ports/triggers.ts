import { changedTerms, parseTerms, type Terms, termsOf, triggerView } from '../../core/workflows/triggers.ts';
import type { Ports } from '../../operations/ports.ts';
import { isRefusal, type Outcome, refuse } from '../../protocol/refusal.ts';
import type { FiringView, TriggerView, WorkflowRunView } from '../../protocol/workflows.ts';
import { listWorkflowRuns } from '../d1/workflow-runs.ts';
import { listWorkflows } from '../d1/workflows.ts';
import { findChannel, resolveDefinition } from '../workflows/definitions.ts';
import { type Revision, type Saved, WorkflowStore } from '../workflows/store.ts';
import type { Acting } from './call.ts';

const shown = (saved: Outcome<Saved>): Outcome<TriggerView> =>
  isRefusal(saved) ? saved : { ...triggerView(saved.workflow, Date.now()), webhook_secret: saved.webhook_secret };

function firingOf({
  id,
  status,
  execution_trace: [step],
  created_at,
  completed_at,
  ...run
}: WorkflowRunView): FiringView {
  const answer_event_id = String(step?.output?.event_id ?? '') || null;
  return {
    run_id: id,
    status,
    answer_event_id,
    error_message: step?.error ?? run.error_message,
    created_at,
    completed_at,
  };
}

async function revisionOf(acting: Acting, { when, ...terms }: Terms, channelId: string): Promise<Outcome<Revision>> {
  const watched =
    when.channel_id === undefined
      ? undefined
      : await findChannel(acting, acting.caller.identity.pubkey, when.channel_id);
  if (isRefusal(watched)) return watched;
  const resolved = { ...terms, when: watched ? { ...when, channel_id: watched } : when };
  const definition = await resolveDefinition(acting, parseTerms(resolved, channelId));
  if (isRefusal(definition)) return definition;
  const [step] = definition.steps;
  if (
    step?.action === 'ask_agent' &&
    !(await acting.objects.channel(channelId, (channel) => channel.meetingPlace([step.agent])))
  )
    return refuse('forbidden', `${terms.agent} cannot write in the trigger's channel`, 'Add it to the channel');
  return { source: JSON.stringify(terms), definition };
}

export function triggerPorts(acting: Acting): Ports['triggers'] {
  const { env, caller } = acting;
  const store = new WorkflowStore(acting, 'trigger');
  return {
    async create(channelId, terms, key) {
      const revision = await revisionOf(acting, terms, channelId);
      return isRefusal(revision) ? revision : shown(await store.create(store.idFor(key), channelId, revision));
    },
    async list(request) {
      const page = await listWorkflows(env, caller.identity.pubkey, 'trigger', request);
      return { ...page, items: page.items.map((workflow) => triggerView(workflow, Date.now())) };
    },
    async get(id, request) {
      const trigger = shown(await store.find(id));
      if (isRefusal(trigger)) return trigger;
      const { items, next_cursor } = await listWorkflowRuns(env, caller.identity.pubkey, id, request);
      return { ...trigger, firings: items.map(firingOf), next_cursor };
    },
    async update(id, change, isEnabled) {
      const found = await store.find(id);
      if (isRefusal(found)) return found;
      if (!change) return shown(await store.setEnabled(found, Boolean(isEnabled)));
      const { workflow, isOwn } = found;
      const revision = isOwn
        ? await revisionOf(acting, changedTerms(termsOf(workflow), change), workflow.channel_id)
        : store.notYours;
      return isRefusal(revision) ? revision : shown(await store.replace(found, { ...revision, isEnabled }));
    },
    remove: (id) => store.remove(id),
    fire: (id, payload, key) => store.fire(id, payload, key),
  };
}
