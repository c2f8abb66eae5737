import type { AgentLine } from '../protocol/agent-lines.ts';
import type { Ask } from './asks.ts';
import type { PermissionRequest, Run } from './runs.ts';

/** It names a request, and is no secret: only the agent's owner can decide. */
export const approvalToken = ({ id, attempt }: Run, { number }: PermissionRequest): string =>
  `${id}.${attempt}.${number}`;

/** As opposed to that of a workflow's approval. */
export const isPermissionToken = (token: string): boolean => token.split('.').length === 3;

export const runOfApproval = (token: string): string => token.split('.')[0] as string;

/** Others may read the line, so it has the call's details only where the owner is alone with the agent. */
export function requestLine({ agent }: Ask, token: string, { tool }: PermissionRequest, isPrivate: boolean): AgentLine {
  const details = [tool.title !== tool.name && tool.title, tool.input]
    .filter(Boolean)
    .join('\n')
    .replace(/^/gm, '    ');
  const text = [
    `@${agent.name} asks its owner for permission to use ${JSON.stringify(tool.name)}. Reply with !allow, !always or !deny.`,
    isPrivate ? details : 'Only the owner sees the details, in their feed.',
  ];
  return { type: 'approval_request', agent: agent.pubkey, approval_token: token, text: text.join('\n\n').trimEnd() };
}

const OUTCOMES = {
  allow_once: 'was allowed once',
  allow_always: 'was allowed from now on',
  deny: 'was denied',
  expired: 'was denied, since nobody decided in time',
  withdrawn: 'is no longer needed',
};

export function outcomeLine({ agent }: Ask, { tool, decision = 'withdrawn' }: PermissionRequest): AgentLine {
  const text = `@${agent.name}'s request to use ${JSON.stringify(tool.name)} ${OUTCOMES[decision]}.`;
  return { type: 'notice', agent: agent.pubkey, text };
}
