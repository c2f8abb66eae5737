import type { StopReason } from '@agentclientprotocol/sdk';
import { delegate, runScript } from '../operations/scripts.ts';
import type { TurnTerms } from '../protocol/harness.ts';
import { LIMITS } from '../protocol/limits.ts';
import type { Usage } from '../protocol/steps.ts';
import { type Bench, INTERRUPTED, makeCalls, settleCall } from './calls.ts';
import { isNearlyFull, restored, summarise, textOf } from './compaction.ts';
import { readResultTool } from './long-results.ts';
import { callModel, type ModelSettings, type Reply } from './model.ts';
import { ModelFault } from './model-faults.ts';
import { judge, resultTool } from './obligations.ts';
import { type PlanStep, planText, planTool, planUpdate } from './plan.ts';
import type { Content, Session } from './session.ts';
import { systemPromptOf } from './system-prompt.ts';
import { makeTitle } from './title.ts';
import type { Tool } from './tools.ts';
import { textUpdate } from './updates.ts';

// OpenAI takes no more.
const MOST_TOOLS = 128;
const PROMPT_KEY = 'prompt';
const NO_WORK = ['send_message', 'send_reply', 'plan'];
const NOT_POSTED = 'Your last text has not been posted. End with your whole answer, to all that you were asked.';

export type HookName = '_Stop' | '_PostCompact';

/** All that differs between the places where the agent runs. */
export interface Surroundings extends Bench {
  model: ModelSettings;
  instructions: string[];
  terms: TurnTerms;
  /** Asked before each step, since a step can add one. */
  tools(): Tool[];
  /** Its owner may have narrowed its tools. */
  allows?(tool: Tool): boolean;
  /** What its servers have to say. */
  hook(name: HookName): Promise<string>;
  spend(usage: Usage): void;
  /** For a reply that calls tools. */
  afterReply?(): void;
  /** Gives the reason if the turn must not take another step. */
  beforeStep?(): Promise<string | undefined>;
}

/** With `followsWork`, the answer tells of calls that came beside the turn's last post, which so cannot be the answer. */
export type TurnEnd = { stopReason: StopReason; answer?: string; followsWork?: boolean } | { fault: ModelFault };

export const says = (text: string): Content => [{ type: 'text', text }];

export const isAmong = (names: string[] | null | undefined, { name, group = name }: Tool): boolean =>
  !names || names.includes(name) || names.includes(group);

const withoutScripts = (tool: Tool): Tool => ({
  ...tool,
  run: async (input, context) =>
    input.script ? { text: 'You may not run scripts. Give a brief.', isError: true } : tool.run(input, context),
});

/** The model loop. It keeps nothing but what its session holds, so a turn that was cut off can be run again to go on. */
export class Turn {
  /** The answer does not wait for the title, so this can outlast the turn. */
  titling: Promise<void> | undefined;
  readonly #at: Surroundings;
  readonly #session: Session;
  #isOver = false;

  constructor(surroundings: Surroundings) {
    this.#at = surroundings;
    this.#session = surroundings.session;
  }

  begin(id: string, prompt: Content): void {
    const [session, { terms }] = [this.#session, this.#at];
    for (const call of session.latestCalls)
      if (!call.result) settleCall({ ...this.#at, emit: () => {} }, call, INTERRUPTED);
    // It was for a turn that has been called off.
    session.clearPending();
    const carried = terms.isContinued ? session.facts.plan : [];
    const plan = carried.map((step) =>
      step.status === 'running' && terms.childrenSucceeded ? { ...step, status: 'done' as const } : step,
    );
    const message = {
      role: 'user' as const,
      content: [...prompt, ...(plan.length > 0 ? says(`Your plan:\n${planText(plan)}`) : [])],
    };
    const counts = { steps: 0, continuations: 0, vetoes: 0, misfits: 0, compactions: 0 };
    session.shelf.put(PROMPT_KEY, textOf({ role: 'user', content: prompt }));
    session.note({
      plan,
      turn: { ...counts, id, from: session.facts.next, text: '', waits: terms.isWaiting ? 'later' : undefined },
    });
    session.append([message]);
    if (plan.length > 0) this.#at.emit(planUpdate(plan));
  }

  /** False if the turn has ended. With `endsWait`, nothing that it has sent is still out. */
  steer(content: Content, endsWait = false): boolean {
    if (this.#isOver) return false;
    this.#session.addPending(content);
    if (endsWait) this.#session.noteTurn({ waits: undefined });
    return true;
  }

  async run(): Promise<TurnEnd> {
    try {
      return await this.#loop();
    } catch (error) {
      if (this.#at.signal.aborted) return { stopReason: 'cancelled' };
      if (error instanceof ModelFault) return { fault: error };
      throw error;
    } finally {
      this.#isOver = true;
    }
  }

  async #loop(): Promise<TurnEnd> {
    const session = this.#session;
    await makeCalls(this.#at, this.#tools(), true);
    for (;;) {
      this.#at.signal.throwIfAborted();
      const { pending } = session;
      if (pending.length > 0) {
        this.#tell(pending);
        session.clearPending();
      }
      const end = this.#hasStopped() ? await this.#ending() : await this.#step();
      // Nothing is awaited between this and the end of steering.
      if (end && (session.pending.length === 0 || !('answer' in end))) {
        this.#isOver = true;
        return end;
      }
    }
  }

  #tell(content: Content, changes?: Parameters<Session['noteTurn']>[0]): void {
    const { stop, text } = this.#session.turn;
    const note = stop && text ? says(NOT_POSTED) : [];
    this.#session.append([{ role: 'user', content: [...note, ...content] }], { ...changes, stop: undefined });
  }

  #tools(): Tool[] {
    const { tools, allows, terms, emit } = this.#at;
    const setPlan = (plan: PlanStep[]): void => {
      this.#session.note({ plan });
      emit(planUpdate(plan));
    };
    const own = [
      readResultTool(this.#session.shelf),
      ...(terms.output ? [resultTool(this.#session, terms.output)] : []),
    ];
    const all = [
      ...own,
      ...[planTool(setPlan), ...tools()].filter((tool) => isAmong(terms.tools, tool) && (allows?.(tool) ?? true)),
    ];
    // A script can call any of the relay's tools.
    const mayScript = all.some(({ name }) => name === runScript.name);
    return all
      .map((tool) => (tool.name === delegate.name && !mayScript ? withoutScripts(tool) : tool))
      .filter((tool, position) => all.findIndex(({ name }) => name === tool.name) === position)
      .slice(0, MOST_TOOLS);
  }

  /** After children that have all been begun there is nothing for the model to add. */
  #hasStopped(): boolean {
    const { turn, latestCalls: calls } = this.#session;
    if (turn.stop !== undefined || calls.length === 0) return turn.stop !== undefined;
    return turn.result !== undefined || (turn.waits === 'now' && calls.every(({ result }) => result?.type === 'text'));
  }

  async #ending(): Promise<TurnEnd | undefined> {
    const { session, terms, hook, emit } = this.#at;
    const { stop = 'end_turn', text, continuations, vetoes, result, waits, followsWork } = session.turn;
    if (stop !== 'end_turn') return { stopReason: stop, answer: text };
    const verdict = judge(session, terms);
    if ('failure' in verdict) return { fault: new ModelFault('none', verdict.failure) };
    if ('nudge' in verdict) return void this.#tell(says(verdict.nudge), { continuations: continuations + 1 });
    const veto = vetoes < LIMITS.continuations && !result && !waits && (await hook('_Stop'));
    if (veto) return void this.#tell(says(`A check objects to your stopping here:\n${veto}`), { vetoes: vetoes + 1 });
    const added = result ?? verdict.debt;
    if (added) emit(textUpdate(result ?? `\n\n${added}`, `${session.facts.next}`));
    return { stopReason: stop, answer: [verdict.answer, verdict.debt].filter(Boolean).join('\n\n'), followsWork };
  }

  async #step(): Promise<TurnEnd | undefined> {
    const { session, model, beforeStep, spend } = this.#at;
    const { steps, misfits } = session.turn;
    if (steps >= LIMITS.stepsPerTurn) return { stopReason: 'max_turn_requests' };
    const obstacle =
      misfits > LIMITS.resultRetries ? `its result did not fit its schema, ${misfits} times` : await beforeStep?.();
    if (obstacle) return { fault: new ModelFault('none', obstacle) };
    if (isNearlyFull(session, model)) await this.#compact();
    const tools = this.#tools();
    const { messages, text, stop, usage } = await this.#reply(tools).catch(async (error: unknown) => {
      if (!(error instanceof ModelFault)) throw error;
      if (error.remedy === 'compact') await this.#compact();
      // An image that the model cannot take would fail every later turn too.
      else if (!error.isAboutInput || !session.dropImages()) throw error;
      return this.#reply(tools);
    });
    const called = messages.flatMap(({ role, content }) =>
      role === 'assistant' && Array.isArray(content)
        ? content.flatMap((part) => (part.type === 'tool-call' ? part.toolName : []))
        : [],
    );
    const hasCalls = called.length > 0;
    session.append(messages, {
      steps: steps + 1,
      text: text.trim() || session.turn.text,
      stop: hasCalls ? undefined : stop,
      followsWork: hasCalls
        ? called.some((name) => !NO_WORK.includes(name))
        : session.turn.followsWork && /\S/.test(text),
    });
    if (usage.input_tokens > 0)
      session.note({ counted: { tokens: usage.input_tokens + usage.output_tokens, serial: session.facts.next } });
    spend(usage);
    if (hasCalls) this.#at.afterReply?.();
    await makeCalls(this.#at, tools, false);
    return undefined;
  }

  async #reply(tools: Tool[]): Promise<Reply> {
    const { session, model, instructions, terms, signal, emit } = this.#at;
    let streaming: number | undefined;
    const reply = await callModel(model, {
      instructions: systemPromptOf(
        instructions,
        terms,
        tools.map(({ name }) => name),
      ),
      messages: session.messagesFrom(),
      tools,
      signal,
      onText: (text, attempt, isThought) => {
        const update = textUpdate(text, `${session.facts.next}.${attempt}`, isThought);
        const startsOver = !isThought && streaming !== undefined && streaming !== attempt;
        if (!isThought) streaming = attempt;
        emit(startsOver ? { ...update, _meta: { sprout: { startsOver } } } : update);
        this.titling ??= this.#entitle();
      },
    });
    this.titling ??= this.#entitle();
    return reply;
  }

  /** Beside the turn, once the provider is known to answer. */
  async #entitle(): Promise<void> {
    const { session, model, terms, spend, emit } = this.#at;
    if (session.title ?? terms.title) return;
    const topic = terms.topic || (session.shelf.get<string>(PROMPT_KEY) ?? '');
    const made = await makeTitle(model, topic);
    if (!made) return;
    session.title = made.title;
    spend(made.usage);
    emit({ sessionUpdate: 'session_info_update', title: made.title });
  }

  async #compact(): Promise<void> {
    const { session, model, signal, hook, spend } = this.#at;
    const { text, usage } = await summarise(session, model, signal);
    if (usage) spend(usage);
    const { plan } = session.facts;
    const parts = [
      `Your context was full. This is what came before:\n${text}`,
      await hook('_PostCompact'),
      plan.length > 0 && `Your plan:\n${planText(plan)}`,
      `The request that you are working on:\n${restored(session.shelf.get(PROMPT_KEY) ?? '', model)}`,
    ];
    session.restart({ role: 'user', content: parts.filter(Boolean).join('\n\n') });
    session.noteTurn({ compactions: session.turn.compactions + 1 });
  }
}
