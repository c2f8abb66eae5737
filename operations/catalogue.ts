import type { z } from 'zod';
import type { RunBinding } from '../protocol/harness.ts';
import type { Outcome } from '../protocol/refusal.ts';
import * as agents from './agents.ts';
import * as authorizations from './authorizations.ts';
import * as budgets from './budgets.ts';
import * as canvas from './canvas.ts';
import * as channels from './channels.ts';
import * as credentials from './credentials.ts';
import * as dms from './dms.ts';
import * as feed from './feed.ts';
import * as files from './files.ts';
import * as hosting from './hosting.ts';
import * as inbox from './inbox.ts';
import { sendAgentMessage } from './mail.ts';
import * as marks from './marks.ts';
import * as members from './members.ts';
import * as memory from './memory.ts';
import { resolveNames } from './names.ts';
import * as notifications from './notifications.ts';
import type { Operation } from './operation.ts';
import * as oversight from './oversight.ts';
import * as people from './people.ts';
import * as posting from './posting.ts';
import * as reading from './reading.ts';
import * as runs from './runs.ts';
import * as scripts from './scripts.ts';
import * as secrets from './secrets.ts';
import * as tasks from './tasks.ts';
import * as triggers from './triggers.ts';
import * as workflows from './workflows.ts';
import * as workspace from './workspace.ts';

/** By the heading under which the CLI's help and the docs show them. */
const GROUPS = {
  Channels: [
    channels.createChannel,
    channels.listChannels,
    channels.getChannel,
    channels.updateChannel,
    channels.setChannelTopic,
    channels.setChannelPurpose,
    channels.setChannelRetention,
    channels.archiveChannel,
    channels.unarchiveChannel,
    channels.deleteChannel,
    canvas.getCanvas,
    canvas.setCanvas,
  ],
  'Channel members': [
    members.joinChannel,
    members.leaveChannel,
    members.addChannelMember,
    members.removeChannelMember,
    members.listChannelMembers,
    members.listOrphanedChannels,
    members.recoverChannel,
  ],
  Messages: [
    posting.sendMessage,
    posting.sendReply,
    posting.editMessage,
    posting.deleteMessage,
    posting.sendTyping,
    reading.getChannelHistory,
    reading.getThread,
    reading.getEvent,
    dms.openDm,
    dms.addDmMember,
    dms.listDms,
  ],
  'Reactions, pins and votes': [
    marks.addReaction,
    marks.removeReaction,
    marks.getReactions,
    marks.pinMessage,
    marks.unpinMessage,
    marks.listPins,
    marks.vote,
  ],
  'Feed and search': [feed.getFeed, feed.getFeedMentions, feed.getFeedActions, feed.markRead, feed.search],
  Notifications: [
    notifications.setMute,
    notifications.getNotifications,
    notifications.subscribePush,
    notifications.unsubscribePush,
  ],
  Files: [files.uploadAttachment, files.readAttachment, files.deleteAttachment],
  People: [
    credentials.whoami,
    people.setProfile,
    people.getUserProfile,
    people.getUsersBatch,
    people.getPresence,
    people.setPresence,
  ],
  Agents: [
    agents.listAgents,
    agents.updateAgent,
    agents.getPersona,
    hosting.createHostedAgent,
    hosting.getHosting,
    hosting.listModels,
    agents.transferAgent,
    agents.deleteAgent,
    runs.listRuns,
    runs.getRun,
    runs.cancelRun,
    runs.retryRun,
    runs.decidePermission,
  ],
  Memory: [memory.listAgentMemory, memory.readAgentMemory, memory.writeAgentMemory, memory.deleteAgentMemory],
  'Mail and tasks': [sendAgentMessage, tasks.completeTask, tasks.cancelTask, tasks.listTasks],
  Inbox: [inbox.checkInbox, inbox.readInboxItem, inbox.replyInboxItem, inbox.resolveInboxItem],
  Budgets: [budgets.getUsage, budgets.continueChain, budgets.stopChain],
  Workflows: [
    workflows.createWorkflow,
    workflows.checkWorkflow,
    workflows.listWorkflows,
    workflows.listChannelWorkflows,
    workflows.getWorkflow,
    workflows.updateWorkflow,
    workflows.deleteWorkflow,
    workflows.triggerWorkflow,
    workflows.getWorkflowRuns,
    workflows.approveWorkflowStep,
    workflows.grantApproval,
    workflows.denyApproval,
    secrets.setSecret,
    secrets.listSecrets,
    secrets.deleteSecret,
  ],
  Triggers: [
    triggers.createTrigger,
    triggers.listTriggers,
    triggers.getTrigger,
    triggers.updateTrigger,
    triggers.fireTrigger,
    triggers.deleteTrigger,
  ],
  Scripts: [scripts.runScript, scripts.signalRun, scripts.resumeRun],
  Workspace: [
    credentials.mintToken,
    credentials.createToken,
    credentials.listTokens,
    credentials.revokeToken,
    workspace.listMembers,
    workspace.addMember,
    workspace.setMemberRole,
    credentials.revokeIdentity,
    workspace.createInvite,
    workspace.listInvites,
    workspace.revokeInvite,
    workspace.acceptInvite,
    oversight.listAudit,
    oversight.getStatus,
    oversight.rebuildIndex,
  ],
  'For the built-in agent': [
    scripts.delegate,
    memory.listMemory,
    memory.readMemory,
    memory.writeMemory,
    memory.deleteMemory,
  ],
  'For clients': [
    resolveNames,
    posting.publishEvent,
    runs.recordTurn,
    runs.reportTurn,
    inbox.detachHarness,
    authorizations.describeAuthorization,
    authorizations.grantAuthorization,
  ],
} as const;

type Defined = (typeof GROUPS)[keyof typeof GROUPS][number];

export type OperationName = Defined['name'];
export type InputOf<Name extends OperationName> = z.input<Extract<Defined, { name: Name }>['input']>;
export type OutputOf<Name extends OperationName> = z.output<Extract<Defined, { name: Name }>['output']>;

/** The catalogue as a turn calls it, from a harness or from inside the relay. */
export interface TurnClient {
  call<Name extends OperationName>(
    name: Name,
    input: InputOf<Name>,
    options: { binding: RunBinding; patienceMs: 0 },
  ): Promise<Outcome<OutputOf<Name>>>;
}

export const OPERATION_GROUPS = Object.entries(GROUPS) as unknown as [heading: string, operations: Operation[]][];

/** REST, OpenAPI, MCP, the CLI, the typed client and the reference docs are all derived from this list. */
export const CATALOGUE: readonly Operation[] = OPERATION_GROUPS.flatMap(([, operations]) => operations);

const byName = new Map(CATALOGUE.map((operation) => [operation.name, operation]));

export function findOperation(name: OperationName): Operation;
export function findOperation(name: string): Operation | undefined;
export function findOperation(name: string): Operation | undefined {
  return byName.get(name);
}
