import type { Ports } from '../../operations/ports.ts';
import { agentPorts } from './agents.ts';
import type { Call } from './call.ts';
import { channelPorts } from './channels.ts';
import { filePorts } from './files.ts';
import { inboxPorts } from './inbox.ts';
import { mailPorts } from './mail.ts';
import { memoryPorts } from './memory.ts';
import { messagePorts } from './messages.ts';
import { resolveNames } from './names.ts';
import { peoplePorts } from './people.ts';
import { runPorts } from './runs.ts';
import { scriptPorts } from './scripts.ts';
import { secretPorts } from './secrets.ts';
import { taskPorts } from './tasks.ts';
import { triggerPorts } from './triggers.ts';
import { workflowPorts } from './workflows.ts';
import { workspacePorts } from './workspace.ts';
import { publishDraft, publishSigned } from './writes.ts';

/** Only the Worker serves the others, so what uses them is not offered inside a run. */
export type CommonPorts = Omit<Ports, 'presence' | 'budgets' | 'credentials' | 'authorizations' | 'hosting'>;

/** The catalogue's ports, on the objects and D1, for one caller. */
export function commonPorts(call: Call): CommonPorts {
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
    workflows: workflowPorts(call),
    triggers: triggerPorts(call),
    scripts: scriptPorts(call),
    secrets: secretPorts(call),
    memory: memoryPorts(call),
  };
}
