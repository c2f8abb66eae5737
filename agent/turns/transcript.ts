import type { ContentChunk, PlanEntry, SessionUpdate, ToolCallUpdate } from '@agentclientprotocol/sdk';
import { LIMITS } from '../../protocol/limits.ts';
import { closed, type Step } from '../../protocol/steps.ts';
import { outputOf, toolUseOf } from './tool-use.ts';

/** A turn's texts, tool calls and plans, as numbered steps. Past the limit it takes no new ones. */
export class Transcript {
  readonly #steps: Step[] = [];
  /** Of the steps that can change, by their tool call's or plan's id. */
  readonly #numbers = new Map<string, number>();
  #messageId: string | null | undefined;
  readonly #onChange: (step: Step, isNew: boolean) => void;

  constructor(onChange: (step: Step, isNew: boolean) => void) {
    this.#onChange = onChange;
  }

  /** `join` adds what earlier updates said of a tool call. */
  onUpdate(update: SessionUpdate, join: (update: ToolCallUpdate) => ToolCallUpdate): void {
    if (update.sessionUpdate === 'agent_message_chunk' && update.content.type === 'text')
      this.#say(update.content.text, update);
    else if (update.sessionUpdate === 'tool_call' || update.sessionUpdate === 'tool_call_update')
      this.#call(join(update));
    else if (update.sessionUpdate === 'plan') this.#plan('', update.entries);
    else if (update.sessionUpdate === 'plan_update') {
      const { plan } = update;
      this.#plan(plan.planId, plan.type === 'items' ? plan.entries : [{ content: plan.content, status: 'pending' }]);
    }
  }

  closeCalls(): void {
    for (const step of this.#steps) if (closed(step) !== step) this.#put(closed(step));
  }

  /** Each message is a step of its own. One that `startsOver` takes the place of a stream that broke off. */
  #say(text: string, { messageId, _meta }: ContentChunk): void {
    const broken = (_meta?.sprout as { startsOver?: boolean } | undefined)?.startsOver && this.#steps.at(-1);
    let isApart = !broken && messageId !== this.#messageId;
    this.#messageId = messageId;
    if (broken && broken.type === 'text') this.#put({ ...broken, text: '' });
    for (let rest = text; rest !== ''; isApart = false) {
      const last = this.#steps.at(-1);
      const open = !isApart && last?.type === 'text' && last.text.length < LIMITS.stepTextLength - 1 ? last : undefined;
      const room = LIMITS.stepTextLength - (open?.text.length ?? 0);
      // Never between the halves of a character.
      const taken = rest.length <= room ? rest : rest.slice(0, room).replace(/[\uD800-\uDBFF]$/, '');
      if (
        !this.#put({ number: open?.number ?? this.#steps.length + 1, type: 'text', text: (open?.text ?? '') + taken })
      )
        return;
      rest = rest.slice(taken.length);
    }
  }

  #call(call: ToolCallUpdate): void {
    const number = this.#numberOf(`call:${call.toolCallId}`);
    const before = this.#steps[number - 1];
    const use = toolUseOf(call);
    // Some agents first give a call its tool's name as a title, and later its arguments.
    const name = before?.type === 'tool' && before.name !== 'tool' ? before.name : use.name;
    this.#put({ number, type: 'tool', ...use, name, status: call.status ?? 'pending', output: outputOf(call) });
  }

  #plan(id: string, entries: Pick<PlanEntry, 'content' | 'status'>[]): void {
    const kept = entries
      .slice(0, LIMITS.planEntries)
      .map(({ content, status }) => ({ content: content.slice(0, LIMITS.descriptionLength), status }));
    this.#put({ number: this.#numberOf(`plan:${id}`), type: 'plan', entries: kept });
  }

  #numberOf(key: string): number {
    const number = this.#numbers.get(key) ?? this.#steps.length + 1;
    this.#numbers.set(key, number);
    return number;
  }

  #put(step: Step): boolean {
    if (step.number > LIMITS.stepsPerAttempt) return false;
    const isNew = step.number > this.#steps.length;
    this.#steps[step.number - 1] = step;
    this.#onChange(step, isNew);
    return true;
  }
}
