import type { SessionUpdate } from '@agentclientprotocol/sdk';
import { textOf } from './compaction.ts';
import { planUpdate } from './plan.ts';
import type { Call, Session } from './session.ts';
import type { Tool } from './tools.ts';

// What the agent does, in ACP's terms. A hosted agent's transcript is made from these too.

export const textUpdate = (text: string, messageId: string, isThought = false): SessionUpdate => ({
  sessionUpdate: isThought ? 'agent_thought_chunk' : 'agent_message_chunk',
  content: { type: 'text', text },
  messageId,
});

export const callUpdate = ({ key, name, input }: Call, tool: Tool | undefined): SessionUpdate => ({
  sessionUpdate: 'tool_call',
  toolCallId: key,
  name,
  title: tool?.titleOf?.(input as Record<string, unknown>) ?? name,
  kind: tool?.kind ?? 'other',
  status: 'in_progress',
  rawInput: input,
  ...(tool?.isRelays && { _meta: { sprout: true } }),
});

export const resultUpdate = (key: string, text: string, isError: boolean | undefined): SessionUpdate => ({
  sessionUpdate: 'tool_call_update',
  toolCallId: key,
  status: isError ? 'failed' : 'completed',
  content: [{ type: 'content', content: { type: 'text', text } }],
});

/** All that a session holds from one message on, as it was first told. */
export function* replay(session: Session, from = 0): Generator<SessionUpdate> {
  const first = Math.max(from, session.facts.first);
  for (const [position, message] of session.messagesFrom(first).entries()) {
    const serial = first + position;
    if (message.role === 'user')
      yield {
        sessionUpdate: 'user_message_chunk',
        content: { type: 'text', text: textOf(message) },
        messageId: `${serial}`,
      };
    for (const part of message.role === 'assistant' && Array.isArray(message.content) ? message.content : [])
      if (part.type === 'text') yield textUpdate(part.text, `${serial}`);
    for (const call of session.callsOf(serial)) {
      yield callUpdate(call, undefined);
      if (call.result && 'value' in call.result)
        yield resultUpdate(call.key, String(call.result.value), call.result.type === 'error-text');
    }
  }
  if (session.facts.plan.length > 0) yield planUpdate(session.facts.plan);
}
