import { z } from 'zod';
import type { Draft } from './event.ts';
import { LIMITS } from './limits.ts';
import { type Refusal, refuse } from './refusal.ts';

export const attachmentSchema = z.object({
  sha256: z.string(),
  url: z.string().nullable(),
  name: z.string().nullable(),
  type: z.string().nullable(),
  size: z.int().nullable(),
});

export type Attachment = z.infer<typeof attachmentSchema>;

/** NIP-92. */
export function imetaTag({ url, type, sha256, size, name }: Attachment): string[] {
  const fields = Object.entries({ url, m: type, x: sha256, size, filename: name });
  return ['imeta', ...fields.flatMap(([field, value]) => (value === null ? [] : `${field} ${value}`))];
}

function parseImeta(tag: string[]): Attachment[] {
  const field = (name: string): string | null =>
    tag.find((part) => part.startsWith(`${name} `))?.slice(name.length + 1) ?? null;
  const url = field('url');
  const sha256 = field('x') ?? /\/([0-9a-f]{64})(?:\.\w+)?$/.exec(url ?? '')?.[1];
  if (sha256 === undefined) return [];
  const size = field('size') ?? '';
  return [{ sha256, url, name: field('filename'), type: field('m'), size: /^\d{1,15}$/.test(size) ? +size : null }];
}

/** The files that an event carries. An `imeta` tag that names no hash is only a link. */
export function attachmentsOf(event: Draft): Attachment[] {
  return event.tags.filter(([name]) => name === 'imeta').flatMap(parseImeta);
}

/** The kinds of image that every model provider takes. */
export function isViewableImage(type: string | null): boolean {
  return /^image\/(png|jpeg|gif|webp)$/.test(type ?? '');
}

export function checkFileSize(size: number): Refusal | undefined {
  if (size <= LIMITS.fileBytes) return undefined;
  return refuse('too_large', `the file is too large: the limit is ${LIMITS.fileBytes} bytes`, 'Share a link to it');
}
