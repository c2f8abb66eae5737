import { z } from 'zod';
import { draftInChannel } from '../protocol/channel-events.ts';
import { Kind } from '../protocol/kinds.ts';
import { canvasSchema } from '../protocol/views.ts';
import { channelInput, okOutput } from './fields.ts';
import { inChannel, write } from './names.ts';
import { operation, signedOperation } from './operation.ts';

export const getCanvas = operation({
  name: 'get_canvas',
  description: "Read a channel's canvas, its one shared Markdown document.",
  input: channelInput,
  output: canvasSchema,
  scope: 'channels:read',
  route: { method: 'GET', path: '/channels/:channel_id/canvas' },
  positional: ['channel_id'],
  handler: ({ channel_id }, ports) => inChannel(ports, channel_id, (id) => ports.channels.canvas(id)),
});

export const setCanvas = signedOperation({
  name: 'set_canvas',
  description: "Replace a channel's whole canvas. Give base_revision, so that you overwrite nobody's newer work.",
  input: channelInput.extend({
    content: z.string(),
    base_revision: z.int().nonnegative().optional().describe('The revision that get_canvas gave'),
  }),
  output: okOutput.extend({ event_id: z.string(), revision: z.int() }),
  scope: 'channels:write',
  route: { method: 'PUT', path: '/channels/:channel_id/canvas' },
  positional: ['channel_id', 'content'],
  handler: ({ channel_id: channel, content, base_revision: base }, ports) =>
    write(
      ports,
      { channel },
      ({ channel_id }) =>
        draftInChannel(Kind.canvas, channel_id, base === undefined ? [] : [['base', String(base)]], content),
      ({ event_id, seq }) => ({ ok: true, event_id, revision: seq }),
    ),
});
