import type { Usage } from '../protocol/steps.ts';
import { callModel, type ModelSettings } from './model.ts';

const TITLE_MS = 30_000;
const TITLE_LENGTH = 80;
const TOPIC_LENGTH = 2000;

const INSTRUCTIONS =
  'Give a title of at most six words to the conversation that begins with this message. Reply with the title alone, in the language of the message. Do not answer the message.';

/** Undefined if the model gives none. That never fails a turn. */
export async function makeTitle(
  settings: ModelSettings,
  topic: string,
): Promise<{ title: string; usage: Usage } | undefined> {
  const messages = [{ role: 'user', content: topic.slice(-TOPIC_LENGTH).toWellFormed() } as const];
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), TITLE_MS);
  const reply = await callModel(settings, { instructions: INSTRUCTIONS, messages, signal: timeout.signal }, 1).catch(
    () => undefined,
  );
  clearTimeout(timer);
  const title = /\S.*/.exec(reply?.text ?? '')?.[0].replace(/^[\s"'*#]+|[\s"'*.]+$/g, '');
  return reply && title ? { title: title.slice(0, TITLE_LENGTH).toWellFormed(), usage: reply.usage } : undefined;
}
