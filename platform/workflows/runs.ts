import type { Firing } from '../../core/workflows/firings.ts';
import { checkScope, type Identity } from '../../protocol/identity.ts';
import { isUuid } from '../../protocol/keys.ts';
import { isRefusal, type Outcome, RELAY_FAULT, refuse } from '../../protocol/refusal.ts';
import type { Decided, Started } from '../../protocol/workflows.ts';
import type { Runners } from '../runners.ts';

export async function startRun(runners: Runners, firing: Firing): Promise<Outcome<Started>> {
  const started = await runners.call(firing.id, 'start', firing);
  return isRefusal(started)
    ? started
    : { run_id: firing.id, workflow_id: firing.workflowId, status: started?.status ?? 'queued' };
}

export async function decideApproval(
  runners: Runners,
  decider: Identity,
  token: string,
  isApproved: boolean,
  note?: string,
): Promise<Outcome<Decided>> {
  const [runner = '', stepId = ''] = token.split('.');
  if (decider.type !== 'person')
    return refuse('forbidden', 'only people can decide an approval', 'Ask your owner to do it');
  if (!isUuid(runner))
    return refuse('not_found', 'this is no approval_token', 'get_feed_actions lists those that wait for you');
  const verdict = { person: { pubkey: decider.pubkey, name: decider.name }, isApproved, note };
  const decided =
    checkScope(decider, 'jobs:write') ?? (await runners.call(runner, 'decide', stepId, verdict)) ?? RELAY_FAULT;
  return isRefusal(decided)
    ? decided
    : { token, status: isApproved ? 'granted' : 'denied', run_id: decided.runId, workflow_id: decided.workflowId };
}
