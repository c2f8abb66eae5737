import type { Content } from '../../../agent/session.ts';
import { says } from '../../../agent/turn.ts';
import { attachmentsIn, labelOf, quote } from '../../../agent/turns/prompt.ts';
import { type Attachment, isViewableImage } from '../../../protocol/attachments.ts';
import type { Request, RunBinding } from '../../../protocol/harness.ts';
import { isRefusal } from '../../../protocol/refusal.ts';
import type { Setup } from './setup.ts';

// An isolate has 128 MB for all of its turns, and an image's base64 must stay within 5 MB.
const PROMPT_BYTES = 3.75 * 1024 * 1024;
const TEXT_BYTES = 64 * 1024;

async function contentOf({ client }: Setup, binding: RunBinding, file: Attachment, room: number): Promise<Content> {
  const { sha256, type } = file;
  const mediaType = type && isViewableImage(type) ? type : undefined;
  const length = Math.max(4, Math.min(room, mediaType ? PROMPT_BYTES : TEXT_BYTES));
  const read = await client.call('read_attachment', { sha256, length }, { binding, patienceMs: 0 });
  if (isRefusal(read)) return says(`${labelOf(file)} could not be fetched: ${read.message}.`);
  const { text, base64, next_offset, size } = read;
  if (next_offset === null && text !== undefined) return says(`${labelOf(file)}:\n${quote(text)}`);
  if (next_offset === null && base64 && mediaType)
    return [...says(`${labelOf(file)}:`), { type: 'file', data: base64, mediaType }];
  return says(`${labelOf(file)} has ${size} bytes of ${read.type}. read_attachment gives them.`);
}

/** Images as images, short texts whole, and the rest by name. */
export async function withAttachments(
  setup: Setup,
  binding: RunBinding,
  requests: Request[],
  text: string,
): Promise<Content> {
  const content: Content = [];
  for (const file of attachmentsIn(requests))
    content.push(...(await contentOf(setup, binding, file, Math.floor(PROMPT_BYTES - JSON.stringify(content).length))));
  return [...content, ...says(text)];
}
