import type { CallToolResult } from '@modelcontextprotocol/sdk/types.js';
import { isViewableImage } from '../protocol/attachments.ts';

/** A model can look at a whole image, but makes nothing of its base64. */
export function contentOf(output: Record<string, unknown>): CallToolResult['content'] {
  const { base64: data, ...rest } = output;
  const mimeType = String(output.type);
  const isWhole = typeof data === 'string' && Math.ceil(Number(output.size) / 3) * 4 === data.length;
  if (!isWhole || !isViewableImage(mimeType)) return [{ type: 'text', text: JSON.stringify(output) }];
  return [
    { type: 'text', text: JSON.stringify(rest) },
    { type: 'image', data, mimeType },
  ];
}
