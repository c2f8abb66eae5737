import type { SessionUpdate, ToolCallUpdate } from '@agentclientprotocol/sdk';
import { isSproutTool } from '../agent/turns/tool-use.ts';
import { LIMITS } from '../protocol/limits.ts';

/** What an agent has said and done in one turn, as far as it decides how the turn ends. */
export class TurnRecord {
  readonly #toolCalls = new Map<string, ToolCallUpdate>();
  /** The text since the last tool call began. */
  #text = '';
  #earlierText = '';
  #messageId: string | null | undefined;
  #postedSinceText = false;
  #postedLast = false;

  onUpdate(update: SessionUpdate): void {
    if (update.sessionUpdate === 'agent_message_chunk' && update.content.type === 'text') {
      const separator = this.#text && update.messageId !== this.#messageId ? '\n\n' : '';
      // Past the limit the text cannot be posted anyway, and an agent that never stops must not fill the memory.
      if (this.#text.length <= LIMITS.contentBytes) this.#text += separator + update.content.text;
      this.#messageId = update.messageId;
    } else if (update.sessionUpdate === 'tool_call' || update.sessionUpdate === 'tool_call_update') {
      const isNew = !this.#toolCalls.has(update.toolCallId);
      const call = this.join(update);
      this.#toolCalls.set(update.toolCallId, call);
      // The harness sees calls to its own tools first-hand, and an agent may report them late.
      if (isNew && !isSproutTool(call)) this.toolCallBegan();
    }
  }

  /** Adds what is known of a tool call from earlier updates. Codex's permission requests hold little but the id. */
  join(update: ToolCallUpdate): ToolCallUpdate {
    const given = Object.entries(update).filter(([, value]) => value !== null && value !== undefined);
    return { ...this.#toolCalls.get(update.toolCallId), ...Object.fromEntries(given), toolCallId: update.toolCallId };
  }

  toolCallBegan(): void {
    const said = this.#text.trim();
    if (said) [this.#earlierText, this.#postedSinceText] = [said, false];
    this.#text = '';
    this.#postedLast = false;
  }

  /** What it posted before a new request is no answer to that. */
  askedAgain(): void {
    this.#postedSinceText = false;
    this.#postedLast = false;
  }

  /** For an agent that names its answer. Text from before its last tool call stays that. With `followsWork`, no post can stand for it. */
  answeredWith(answer: string, followsWork: boolean): void {
    if (followsWork) this.askedAgain();
    if (this.#text.trim()) this.#text = answer;
    else this.#earlierText = answer;
  }

  postedInThread(): void {
    this.#postedSinceText = true;
    this.#postedLast = true;
  }

  /** The last thing that the agent said. */
  get finalText(): string {
    return this.#text.trim() || this.#earlierText;
  }

  /** The text to post as the answer: none if a post in the thread was the agent's last word. */
  get unpostedAnswer(): string | undefined {
    const postWasLastWord = this.#postedLast || (this.#postedSinceText && this.#text.trim() === '');
    return postWasLastWord ? undefined : this.finalText || undefined;
  }
}
