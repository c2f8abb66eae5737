import { type NostrEvent, tagValue } from '../../protocol/event.ts';
import { parseFilters } from '../../protocol/filter.ts';
import { checkScope } from '../../protocol/identity.ts';
import { asUuid, derivedUuid, sha256Hex } from '../../protocol/keys.ts';
import { Kind } from '../../protocol/kinds.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { isTooDeep, TOO_DEEP } from '../../protocol/nesting.ts';
import { isRefusal, type Outcome, parseJson, refuse } from '../../protocol/refusal.ts';
import type { Receipt } from '../../protocol/views.ts';
import type { Acting } from '../ports/call.ts';
import { workflowPorts } from '../ports/workflows.ts';

// Nostr's way to workflows. These events are commands, and what is stored is the relay's record of each workflow.

const COMMANDS = new Set<number>([Kind.workflow, Kind.runWorkflow, Kind.grantApproval, Kind.denyApproval]);

const NO_CHANNEL = refuse('invalid_input', 'a workflow needs an h tag', "Put its channel's id in it");
const NO_INPUTS = refuse(
  'invalid_input',
  'the content must be a JSON object of inputs',
  'Correct it, or leave it empty',
);

export const isWorkflowCommand = (event: NostrEvent): boolean =>
  COMMANDS.has(event.kind) ||
  (event.kind === Kind.deletion && Boolean(tagValue(event, 'a')?.startsWith(`${Kind.workflow}:`)));

/** A `d` that is no UUID is a name among its author's own workflows. */
const idOf = ({ caller: { identity } }: Acting, name = ''): string =>
  asUuid(name) ?? derivedUuid('workflow', identity.pubkey, name);

async function save(acting: Acting, event: NostrEvent): Promise<Outcome<object>> {
  const [workflows, id, channelId] = [
    workflowPorts(acting),
    idOf(acting, tagValue(event, 'd')),
    asUuid(tagValue(event, 'h') ?? ''),
  ];
  if (!channelId) return NO_CHANNEL;
  const isNew = isRefusal(await workflows.get(id));
  const saved = await (isNew
    ? workflows.create(channelId, event.content, { id })
    : workflows.update(id, event.content, undefined));
  return isRefusal(saved) ? saved : { workflow_id: id, webhook_secret: saved.webhook_secret };
}

function run(acting: Acting, event: NostrEvent): Promise<Outcome<object>> | Outcome<object> {
  const inputs = parseJson(event.content || '{}', 'inputs');
  if (isRefusal(inputs) || !(inputs.value instanceof Object) || Array.isArray(inputs.value)) return NO_INPUTS;
  if (isTooDeep(inputs.value)) return refuse('too_large', `malformed inputs: ${TOO_DEEP}`, 'Flatten them');
  return workflowPorts(acting).trigger(idOf(acting, tagValue(event, 'd')), inputs.value, event.id);
}

/** Its `d` is the hash of the token, as is that of the request's line. */
async function decide(acting: Acting, event: NostrEvent): Promise<Outcome<object>> {
  const hash = tagValue(event, 'd') ?? '';
  const filters = parseFilters([{ kinds: [Kind.systemLine], '#d': [hash], limit: 1 }]);
  const stored = isRefusal(filters)
    ? filters
    : await acting.objects.index((index) => index.query(filters, acting.caller.identity.pubkey));
  if (isRefusal(stored)) return stored;
  const token: string = stored.lines && JSON.parse(JSON.parse(stored.lines).content).approval_token;
  if (sha256Hex(token) !== hash)
    return refuse('not_found', 'no open approval has a token with this hash', 'It may have been decided');
  return workflowPorts(acting).decide(
    token,
    event.kind === Kind.grantApproval,
    event.content.slice(0, LIMITS.descriptionLength) || undefined,
  );
}

async function obey(acting: Acting, event: NostrEvent): Promise<Outcome<object>> {
  if (event.kind === Kind.workflow) return save(acting, event);
  if (event.kind === Kind.runWorkflow) return run(acting, event);
  if (event.kind !== Kind.deletion) return decide(acting, event);
  const workflow_id = idOf(acting, tagValue(event, 'a')?.split(':').slice(2).join(':'));
  return (await workflowPorts(acting).remove(workflow_id)) ?? { workflow_id };
}

export async function obeyWorkflowCommand(acting: Acting, event: NostrEvent): Promise<Outcome<Receipt>> {
  const response = checkScope(acting.caller.identity, 'jobs:write') ?? (await obey(acting, event));
  if (isRefusal(response)) return response;
  const unplaced = { channel_id: null, seq: 0, parent_event_id: null, root_event_id: null, depth: 0, duplicate: false };
  return { ...unplaced, event_id: event.id, created_at: event.created_at, response: { ...response } };
}
