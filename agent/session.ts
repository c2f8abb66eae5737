import type { ModelMessage, ToolResultPart, UserContent } from 'ai';
import type { Reply } from './model.ts';
import type { PlanStep } from './plan.ts';

/** Where a session is kept. A write is durable before anything else that the agent does can be seen. */
export interface Shelf {
  get<Value>(key: string): Value | undefined;
  put(key: string, value: unknown): void;
  delete(key: string): void;
}

export type Content = Exclude<UserContent, string>;

/** Where the latest turn stands. */
export interface TurnState {
  /** The caller's name for it. */
  id: string;
  /** The serial of its prompt. */
  from: number;
  steps: number;
  continuations: number;
  vetoes: number;
  misfits: number;
  compactions: number;
  /** The last thing that the model has said. */
  text: string;
  /** The model has nothing more to do. */
  stop?: Reply['stop'];
  /** It has sent work that it waits for: `now` if it can do nothing meanwhile. */
  waits?: 'now' | 'later';
  /** Its latest calls did more than post. */
  followsWork?: boolean;
  /** Its typed result, as JSON. */
  result?: string;
}

interface Facts {
  /** The serials of the messages that the model sees. Earlier ones have been compacted. */
  first: number;
  next: number;
  /** The size of the context before the message `serial`, as the provider has counted it. */
  counted?: { tokens: number; serial: number };
  plan: PlanStep[];
  turn?: TurnState;
}

export interface Call {
  /** It is unique in the session, which a provider's id need not be. */
  key: string;
  id: string;
  name: string;
  input: unknown;
  result?: ToolResultPart['output'];
}

/** A conversation as the model has it. Each change is stored as it is made. */
export class Session {
  readonly shelf: Shelf;
  #facts: Facts;
  #messages: ModelMessage[];

  constructor(shelf: Shelf) {
    this.shelf = shelf;
    this.#facts = shelf.get('facts') ?? { first: 0, next: 0, plan: [] };
    const { first, next } = this.#facts;
    this.#messages = Array.from({ length: next - first }, (_, n) => shelf.get(`message-${first + n}`) as ModelMessage);
  }

  get facts(): Readonly<Facts> {
    return this.#facts;
  }

  get turn(): Readonly<TurnState> {
    return this.#facts.turn as TurnState;
  }

  get title(): string | undefined {
    return this.shelf.get('title');
  }

  set title(title: string) {
    this.shelf.put('title', title);
  }

  messagesFrom(serial = 0): ModelMessage[] {
    return this.#messages.slice(Math.max(0, serial - this.#facts.first));
  }

  note(changes: Partial<Facts>): void {
    this.#facts = { ...this.#facts, ...changes };
    this.shelf.put('facts', this.#facts);
  }

  noteTurn(changes: Partial<TurnState>): void {
    this.note({ turn: { ...this.turn, ...changes } });
  }

  /** `changes` to the turn take effect with the messages. */
  append(messages: ModelMessage[], changes: Partial<TurnState> = {}): void {
    const { next } = this.#facts;
    for (const [position, message] of messages.entries()) this.shelf.put(`message-${next + position}`, message);
    this.#messages.push(...messages);
    this.note({ next: next + messages.length, turn: { ...this.turn, ...changes } });
  }

  /** Puts one message in the place of all. */
  restart(message: ModelMessage): void {
    const { first, next } = this.#facts;
    this.shelf.put(`message-${next}`, message);
    this.#messages = [message];
    this.note({ first: next, next: next + 1, counted: undefined });
    for (let serial = first; serial < next; serial++) this.shelf.delete(`message-${serial}`);
  }

  /** Tells whether there were any. */
  dropImages(): boolean {
    const note = { type: 'text', text: '(An image, which your provider has refused. Say so if it matters.)' } as const;
    let found = false;
    for (const [position, message] of this.#messages.entries()) {
      const { role, content } = message;
      if (role !== 'user' || typeof content === 'string' || !content.some(({ type }) => type === 'file')) continue;
      this.#messages[position] = { role, content: content.map((part) => (part.type === 'file' ? note : part)) };
      this.shelf.put(`message-${this.#facts.first + position}`, this.#messages[position]);
      found = true;
    }
    return found;
  }

  /** Those of the model's message `serial`, each with its result if it has one. */
  callsOf(serial: number): Call[] {
    const [message, ...later] = this.messagesFrom(serial);
    if (message?.role !== 'assistant' || typeof message.content === 'string') return [];
    const end = later.findIndex(({ role }) => role !== 'tool');
    const results = later.slice(0, end < 0 ? undefined : end).flatMap(({ content }) => content as ToolResultPart[]);
    return message.content
      .filter((part) => part.type === 'tool-call')
      .map(({ toolCallId: id, toolName: name, input }, position) => {
        const result = results.find(({ toolCallId }) => toolCallId === id)?.output;
        return { key: `${serial}.${position}`, id, name, input: input instanceof Object ? input : {}, result };
      });
  }

  /** Those of the model's latest message, unless someone has spoken since. */
  get latestCalls(): Call[] {
    return this.callsOf(this.#facts.first + this.#messages.findLastIndex(({ role }) => role !== 'tool'));
  }

  /** What has come during the turn, and is shown to the model before its next step. */
  get pending(): Content {
    return this.shelf.get('pending') ?? [];
  }

  clearPending(): void {
    this.shelf.delete('pending');
  }

  addPending(content: Content): void {
    this.shelf.put('pending', [...this.pending, ...content]);
  }
}
