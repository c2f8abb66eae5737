import { isUtf8 } from 'node:buffer';
import { createWriteStream } from 'node:fs';
import { mkdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { pathToFileURL } from 'node:url';
import type { ContentBlock, PromptCapabilities } from '@agentclientprotocol/sdk';
import { labelOf, quote } from '../agent/turns/prompt.ts';
import { downloadFile } from '../client/files.ts';
import type { Relay } from '../client/relay.ts';
import { type Attachment, isViewableImage } from '../protocol/attachments.ts';
import { untilDecided } from '../protocol/patience.ts';
import { isRefusal } from '../protocol/refusal.ts';

// Its base64 then stays within the 5 MB that the strictest provider takes.
const IMAGE_BYTES = 3.75 * 1024 * 1024;
const TEXT_BYTES = 64 * 1024;
const PROMPT_BYTES = 16 * 1024 * 1024;

export interface Shelf {
  relay: Relay;
  /** The conversation's own. Files go below it, and never into a project. */
  folder: string;
  capabilities: PromptCapabilities;
  signal: AbortSignal;
}

/** The name is the sender's, so it must not lead out of the folder or pass for a file of instructions. */
const fileName = ({ sha256, name }: Attachment): string =>
  `${sha256.slice(0, 12)}-${(name ?? 'file').replace(/[^\p{L}\p{N}._-]/gu, '_').slice(-60)}`;

function textOf(bytes: Buffer): string | undefined {
  return bytes.length <= TEXT_BYTES && !bytes.includes(0) && isUtf8(bytes)
    ? new TextDecoder().decode(bytes)
    : undefined;
}

async function blocksOfOne(
  { relay, folder, capabilities, signal }: Shelf,
  file: Attachment,
  room: number,
): Promise<ContentBlock[]> {
  const label = labelOf(file);
  const response = await untilDecided(() => downloadFile(relay, file.sha256, { signal }), signal);
  if (isRefusal(response)) return [{ type: 'text', text: `${label} could not be fetched: ${response.message}.` }];
  const path = join(folder, 'work', 'attachments', fileName(file));
  await mkdir(join(path, '..'), { recursive: true });
  await pipeline(response.body ?? [], createWriteStream(path));
  const { size } = await stat(path);
  const [uri, mimeType] = [pathToFileURL(path).href, file.type ?? undefined];
  const saved = { type: 'text', text: `${label} is saved at ${path}` } as const;
  const bytes = size <= Math.min(IMAGE_BYTES, room) ? await readFile(path) : undefined;
  if (bytes && mimeType && capabilities.image && isViewableImage(mimeType)) {
    return [saved, { type: 'image', mimeType, data: bytes.toString('base64') }];
  }
  const text = bytes && textOf(bytes);
  if (text === undefined) return [saved, { type: 'resource_link', uri, name: fileName(file), mimeType, size }];
  return [
    saved,
    capabilities.embeddedContext
      ? { type: 'resource', resource: { uri, mimeType, text } }
      : { type: 'text', text: quote(text) },
  ];
}

/** Saves the files, and gives images as images, short texts whole, and the rest as links. */
export async function blocksOf(shelf: Shelf, files: Attachment[]): Promise<ContentBlock[]> {
  const blocks: ContentBlock[] = [];
  for (const file of files) {
    blocks.push(...(await blocksOfOne(shelf, file, PROMPT_BYTES - JSON.stringify(blocks).length)));
  }
  return blocks;
}
