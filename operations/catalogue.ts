import type { z } from 'zod';
import { createChannel, getChannel, listChannels } from './channels.ts';
import { createToken, listTokens, mintToken, revokeIdentity, revokeToken, whoami } from './credentials.ts';
import { addChannelMember, joinChannel, listChannelMembers } from './members.ts';
import { resolveNames } from './names.ts';
import type { Operation } from './operation.ts';
import { publishEvent, sendMessage, sendReply } from './posting.ts';
import { getChannelHistory, getThread } from './reading.ts';
import { getRun, listRuns, reportTurn } from './runs.ts';

const DEFINITIONS = [
  createChannel,
  listChannels,
  getChannel,
  joinChannel,
  addChannelMember,
  listChannelMembers,
  sendMessage,
  sendReply,
  getChannelHistory,
  getThread,
  listRuns,
  getRun,
  whoami,
  mintToken,
  createToken,
  listTokens,
  revokeToken,
  revokeIdentity,
  resolveNames,
  publishEvent,
  reportTurn,
] as const;

type Defined = (typeof DEFINITIONS)[number];

export type OperationName = Defined['name'];
export type InputOf<Name extends OperationName> = z.input<Extract<Defined, { name: Name }>['input']>;
export type OutputOf<Name extends OperationName> = z.output<Extract<Defined, { name: Name }>['output']>;

/** REST, MCP, the CLI, the typed client and the reference docs are all derived from this list. */
export const CATALOGUE = DEFINITIONS as readonly unknown[] as readonly Operation[];

const byName = new Map(CATALOGUE.map((operation) => [operation.name, operation]));

export function findOperation(name: OperationName): Operation;
export function findOperation(name: string): Operation | undefined;
export function findOperation(name: string): Operation | undefined {
  return byName.get(name);
}
