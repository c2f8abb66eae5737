import type { Firing } from '../../core/workflows/firings.ts';
import { checkScope, type Identity } from '../../protocol/identity.ts';
import { isUuid } from '../../protocol/keys.ts';
import { isRefusal, type Outcome, refuse } from '../../protocol/refusal.ts';
import type { Decided, Started } from '../../protocol/workflows.ts';
import type { Objects } from '../objects.ts';

export async function startRun(objects: Objects, firing: Firing): Promise<Outcome<Started>> {
  const started = await objects.runner(firing.id, (runner) => runner.start(firing));
  return isRefusal(started) ? started : { run_id: firing.id, workflow_id: firing.workflowId, ...started };
}

export async function decideApproval(
  objects: Objects,
  decider: Identity,
  token: string,
  isApproved: boolean,
  note?: string,
): Promise<Outcome<Decided>> {
  const [runId = '', stepId = ''] = token.split('.');
  if (decider.type !== 'person')
    return refuse('forbidden', 'only people can decide an approval', 'Ask your owner to do it');
  if (!isUuid(runId))
    return refuse('not_found', 'this is no approval_token', 'get_feed_actions lists those that wait for you');
  const verdict = { person: { pubkey: decider.pubkey, name: decider.name }, isApproved, note };
  const decided =
    checkScope(decider, 'jobs:write') ?? (await objects.runner(runId, (runner) => runner.decide(stepId, verdict)));
  return isRefusal(decided)
    ? decided
    : { token, status: isApproved ? 'granted' : 'denied', run_id: runId, workflow_id: decided.workflowId };
}
