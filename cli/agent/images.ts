import { z } from 'zod';
import { type CallContext, defineTool, type Tool } from '../../agent/tools.ts';
import type { Web } from '../../agent/web/settings.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { checkAddress, fetchWithin } from '../../protocol/outgoing.ts';
import { isRefusal, type Outcome, refuse } from '../../protocol/refusal.ts';
import { FILE_BYTES, readBytes } from './files.ts';
import type { Workplace } from './workplace.ts';

const LONGEST_EDGE = 1568;

const input = z.strictObject({ source: z.string().trim().min(1).describe('A path, a URL or a data URL') });

async function bytesOf(at: Workplace, web: Web, source: string, context: CallContext): Promise<Outcome<Uint8Array>> {
  if (source.startsWith('data:')) return (await fetch(source)).bytes();
  if (!/^https?:\/\//i.test(source)) return readBytes(at, source, context);
  const bounds = { seconds: LIMITS.webSeconds, bytes: FILE_BYTES, signal: context.signal };
  const fetched =
    checkAddress(new URL(source), web.privateHosts) ?? (await fetchWithin(web.fetch, new Request(source), bounds));
  if (isRefusal(fetched)) return fetched;
  return fetched.status === 200
    ? fetched.body.bytes()
    : refuse('unavailable', `the server answered ${fetched.status}`, 'Check the url');
}

export const imageTool = (at: Workplace, web: Web): Tool =>
  defineTool({
    name: 'view_image',
    description: 'Look at an image.',
    input,
    kind: 'read',
    titleOf: ({ source }) => `View ${String(source).slice(0, 200)}`,
    async run({ source }, context) {
      const bytes = await bytesOf(at, web, source, context);
      if (isRefusal(bytes)) return bytes;
      const { default: sharp } = await import('sharp');
      const image = sharp(bytes)
        .autoOrient()
        .resize(LONGEST_EDGE, LONGEST_EDGE, { fit: 'inside', withoutEnlargement: true });
      const { data, info } = await image
        .flatten({ background: 'white' })
        .jpeg({ quality: 90 })
        .toBuffer({ resolveWithObject: true });
      return {
        text: `It follows, at ${info.width}×${info.height}.`,
        images: [{ data: data.toString('base64'), mimeType: 'image/jpeg' }],
      };
    },
  });
