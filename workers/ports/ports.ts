import { invoke, type Operation } from '../../operations/operation.ts';
import type { Ports } from '../../operations/ports.ts';
import { checkRate } from '../../platform/rate-limit.ts';
import { workflowsAs } from '../../platform/workflows/manage.ts';
import type { Outcome } from '../../protocol/refusal.ts';
import type { Call } from '../request-context.ts';
import { agentPorts } from './agents.ts';
import { budgetPorts } from './budgets.ts';
import { channelPorts } from './channels.ts';
import { credentialPorts } from './credentials.ts';
import { filePorts } from './files.ts';
import { inboxPorts } from './inbox.ts';
import { mailPorts } from './mail.ts';
import { messagePorts } from './messages.ts';
import { resolveNames } from './names.ts';
import { peoplePorts } from './people.ts';
import { runPorts } from './runs.ts';
import { secretPorts } from './secrets.ts';
import { taskPorts } from './tasks.ts';
import { workspacePorts } from './workspace.ts';
import { publishDraft, publishSigned } from './writes.ts';

/** The catalogue's ports, on the objects and D1, for one caller. */
export function portsFor(call: Call): Ports {
  return {
    caller: call.caller.identity,
    resolve: (names) => resolveNames(call, names),
    publish: (draft) => publishDraft(call, draft),
    publishSigned: (event) => publishSigned(call, event),
    channels: channelPorts(call),
    messages: messagePorts(call),
    people: peoplePorts(call),
    files: filePorts(call),
    workspace: workspacePorts(call),
    runs: runPorts(call),
    agents: agentPorts(call),
    mail: mailPorts(call),
    tasks: taskPorts(call),
    inbox: inboxPorts(call),
    workflows: workflowsAs({ ...call, identity: call.caller.identity }),
    secrets: secretPorts(call),
    budgets: budgetPorts(call),
    credentials: credentialPorts(call),
  };
}

export async function perform(
  call: Call,
  operation: Operation,
  input: object,
): Promise<Outcome<Record<string, unknown>>> {
  const limited =
    operation.signs || operation.unmetered ? undefined : checkRate(call.env, call.caller.identity.pubkey, 'calls');
  return limited ?? invoke(operation, input, portsFor(call));
}
