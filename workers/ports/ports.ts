import type { Ports } from '../../operations/ports.ts';
import { getRun, listRuns } from '../../platform/d1/runs.ts';
import { RUN_HEADER } from '../../protocol/harness.ts';
import { refuse } from '../../protocol/refusal.ts';
import type { Call } from '../request-context.ts';
import { channelPorts } from './channels.ts';
import { credentialPorts } from './credentials.ts';
import { resolveNames } from './names.ts';
import { publishDraft, publishSigned } from './writes.ts';

function runPorts({ env, objects, caller: { identity }, binding }: Call): Ports['runs'] {
  return {
    list: (request) => listRuns(env, identity.pubkey, request),
    get: (runId) => getRun(env, identity.pubkey, runId),
    async report(report) {
      if (identity.type === 'agent' && binding) {
        return objects.agent(identity.pubkey, (agent) => agent.report(binding.lease, report));
      }
      return refuse('forbidden', 'only an agent that holds a lease can report a turn', `Send its ${RUN_HEADER} header`);
    },
  };
}

/** The catalogue's ports, on the objects and D1, for one caller. */
export function portsFor(call: Call): Ports {
  return {
    caller: call.caller.identity,
    resolve: (names) => resolveNames(call, names),
    publish: (draft) => publishDraft(call, draft),
    publishSigned: (event) => publishSigned(call, event),
    channels: channelPorts(call),
    runs: runPorts(call),
    credentials: credentialPorts(call),
  };
}
