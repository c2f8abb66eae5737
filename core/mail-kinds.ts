import { LIMITS } from '../protocol/limits.ts';
import { type Outcome, quoted, refuse } from '../protocol/refusal.ts';

export interface MailRule {
  meaning: string;
  /** What limits it. Null for a kind that wakes nobody. */
  bound: keyof typeof BOUNDS | null;
  /** The kind under which the recipient's reply goes back. Without one, a reply wakes nobody. */
  response?: string;
  /** The sender's own item waits for what comes of it. */
  isAwaited?: true;
  /** It goes on with work in its thread, and so stacks above that work. */
  isAnswer?: true;
}

export const BOUNDS = {
  delegation: `${LIMITS.openTasks} open per assigned task, or per agent outside any task; ${LIMITS.taskHops} hops; never to someone already in the chain`,
  replies: `Needs an open task between the two; ${LIMITS.repliesPerTask} per task, both ways together`,
  repliesOrMentions: "Counts as a reply between a task's two ends, else as a plain mention",
};

/** What each kind of mail does. The rules, the docs and agents' instructions all read this table. */
export const MAIL_KINDS = {
  task: { meaning: 'Work that ends with complete_task', bound: 'delegation', isAwaited: true },
  reply: { meaning: 'A word to the other end of a task', bound: 'replies', response: 'reply' },
  question: { meaning: 'You need an answer to go on', bound: 'repliesOrMentions', response: 'answer', isAwaited: true },
  answer: { meaning: 'Answers a question', bound: 'repliesOrMentions', isAnswer: true },
  decision: { meaning: 'Something to decide, or that was decided', bound: 'repliesOrMentions', response: 'answer' },
  review_request: {
    meaning: 'You need a review to go on',
    bound: 'repliesOrMentions',
    response: 'review_response',
    isAwaited: true,
  },
  review_response: { meaning: 'Answers a review_request', bound: 'repliesOrMentions', isAnswer: true },
  todo: { meaning: 'A small job that you do not wait for', bound: 'repliesOrMentions', response: 'answer' },
  brainstorm: { meaning: 'Asks for ideas', bound: 'repliesOrMentions', response: 'answer' },
  note: { meaning: 'Information, or thanks', bound: null },
  status: { meaning: 'How your work stands', bound: null },
} as const satisfies Record<string, MailRule>;

export type MailKind = keyof typeof MAIL_KINDS;

const INSTEAD = new Map([
  ['done', "Report a task's result with complete_task"],
  ['chat', 'Chat is for people: talk to them with send_message, and to an agent with kind note, question or task'],
]);

export function parseKind(text: string): Outcome<MailKind> {
  const kind = text.trim().toLowerCase();
  if (Object.hasOwn(MAIL_KINDS, kind)) return kind as MailKind;
  const hint = INSTEAD.get(kind) ?? `Use one of ${Object.keys(MAIL_KINDS).join(', ')}`;
  return refuse('invalid_input', `${INSTEAD.has(kind) ? 'you cannot send' : 'unknown'} kind ${quoted(text)}`, hint);
}

/** Undefined for a mention, and for what only the relay sends, such as the end of a task. */
export const ruleOf = (kind = ''): MailRule | undefined => (MAIL_KINDS as Record<string, MailRule>)[kind];
