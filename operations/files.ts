import { base64 } from '@scure/base';
import { z } from 'zod';
import { LIMITS } from '../protocol/limits.ts';
import { isRefusal, type Outcome, refuse } from '../protocol/refusal.ts';
import { fileSchema } from '../protocol/views.ts';
import { sha256Field } from './fields.ts';
import { operation } from './operation.ts';

// Enough for a model to read at once. An image is of use only whole.
const DEFAULT_PART_BYTES = 64 * 1024;

export const fileNameField = z
  .string()
  .trim()
  .min(1)
  .max(LIMITS.fileNameLength)
  .regex(/^[^\p{Cc}\p{Cs}]*$/u, 'must be one line, without control characters');

function decodeBase64(text: string): Outcome<Uint8Array> {
  try {
    return base64.decode(text.replace(/\s/g, ''));
  } catch {
    return refuse('invalid_input', 'malformed file: base64 is not valid base64', 'Encode it again, with padding');
  }
}

export const uploadAttachment = operation({
  name: 'upload_attachment',
  description: "Store a small file. Pass its sha256 in send_message's attachments to share it.",
  input: z
    .strictObject({
      name: fileNameField,
      content: z.string().optional().describe('For text'),
      base64: z.string().optional().describe('For anything else'),
      type: z.string().max(LIMITS.fileNameLength).optional().describe('Media type. Default: from the name'),
    })
    .refine((input) => (input.content === undefined) !== (input.base64 === undefined), 'give content or base64'),
  output: fileSchema,
  scope: 'files:write',
  unmetered: true,
  route: { method: 'POST', path: '/files', status: 201 },
  positional: ['name', 'content'],
  async handler({ name, type, content, base64: encoded = '' }, ports) {
    const bytes = content === undefined ? decodeBase64(encoded) : new TextEncoder().encode(content);
    if (isRefusal(bytes)) return bytes;
    return ports.files.store({
      name,
      type,
      size: bytes.length,
      body: new Blob([bytes as Uint8Array<ArrayBuffer>]).stream(),
    });
  },
});

/** A part may end inside a character, which is then left for the next. Undefined if the bytes are not UTF-8. */
function asText(bytes: Uint8Array, hasMore: boolean): string | undefined {
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes, { stream: hasMore });
  } catch {
    return undefined;
  }
}

export const readAttachment = operation({
  name: 'read_attachment',
  description:
    'Read a file that you uploaded or that a message carries, as text if it is text. A long one comes in parts.',
  input: z.strictObject({
    sha256: sha256Field,
    offset: z.int().nonnegative().default(0).describe("The last part's next_offset"),
    length: z.int().min(4).max(LIMITS.filePartBytes).optional().describe('Bytes'),
  }),
  output: fileSchema.extend({
    text: z.string().optional(),
    base64: z.string().optional(),
    next_offset: z.int().nullable(),
  }),
  scope: 'files:read',
  route: { method: 'GET', path: '/files/:sha256' },
  positional: ['sha256'],
  async handler({ sha256, offset, length }, { files }) {
    let part = await files.read(sha256, offset, length ?? DEFAULT_PART_BYTES);
    if (!isRefusal(part) && !length && part.file.type.startsWith('image/') && part.file.size > DEFAULT_PART_BYTES) {
      part = await files.read(sha256, offset, LIMITS.filePartBytes);
    }
    if (isRefusal(part)) return part;
    const { file, bytes } = part;
    const text = bytes.includes(0) ? undefined : asText(bytes, offset + bytes.length < file.size);
    const end = offset + (text === undefined ? bytes.length : new TextEncoder().encode(text).length);
    return {
      ...file,
      ...(text === undefined ? { base64: base64.encode(bytes) } : { text }),
      next_offset: end < file.size ? end : null,
    };
  },
});

export const deleteAttachment = operation({
  name: 'delete_attachment',
  description: 'Erase a file that you uploaded. Messages that carry it can no longer open it.',
  input: z.strictObject({ sha256: sha256Field }),
  output: z.object({ deleted: z.boolean() }),
  scope: 'files:write',
  route: { method: 'DELETE', path: '/files/:sha256' },
  positional: ['sha256'],
  handler: ({ sha256 }, ports) => ports.files.remove(sha256),
});
