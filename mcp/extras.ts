import {
  type CompleteRequest,
  ErrorCode,
  type GetPromptRequest,
  type ListResourcesRequest,
  McpError,
  type ReadResourceRequest,
} from '@modelcontextprotocol/sdk/types.js';
import { findOperation, type InputOf, type OperationName, type OutputOf } from '../operations/catalogue.ts';
import { channelNameKey } from '../protocol/channel-events.ts';
import { isRefusal, refusalText } from '../protocol/refusal.ts';
import type { CallOperation } from './tools.ts';

// What a person picks in an MCP client's own menus: a channel's canvas to attach, and a prompt to catch up.

const CANVAS_URI = 'sprout://canvas/';
const MOST_COMPLETIONS = 100;
const CATCH_UP = {
  name: 'catch_up',
  description: 'Summarise what you missed.',
  arguments: [{ name: 'channel', description: 'Only this channel', required: false }],
};

function catchUpText(channel: string | undefined): string {
  const source = channel ? `get_channel_history for the channel ${JSON.stringify(channel)}` : 'get_feed';
  return `Call ${source}, and tell me briefly what was decided, what is open, and what is asked of me.`;
}

/** A name that was typed into the template may hold a `%` of its own. */
function channelIn(uri: string): string {
  const written = uri.slice(CANVAS_URI.length);
  try {
    return decodeURIComponent(written);
  } catch {
    return written;
  }
}

export function extrasFor(call: CallOperation) {
  async function read<Name extends OperationName>(name: Name, input: InputOf<Name>): Promise<OutputOf<Name>> {
    const output = await call(findOperation(name), input);
    if (isRefusal(output)) throw new McpError(ErrorCode.InvalidParams, refusalText(output));
    return output as OutputOf<Name>;
  }

  return {
    async 'resources/list'({ params }: ListResourcesRequest) {
      const { channels, next_cursor } = await read('list_channels', { cursor: params?.cursor });
      const resources = channels
        .filter(({ channel_type }) => channel_type !== 'dm')
        .map(({ id, name }) => ({ uri: CANVAS_URI + id, name: `Canvas of ${name}`, mimeType: 'text/markdown' }));
      return { resources, nextCursor: next_cursor ?? undefined };
    },
    'resources/templates/list': () => ({
      resourceTemplates: [
        { uriTemplate: `${CANVAS_URI}{+channel}`, name: "A channel's canvas", mimeType: 'text/markdown' },
      ],
    }),
    async 'resources/read'({ params: { uri } }: ReadResourceRequest) {
      if (!uri.startsWith(CANVAS_URI))
        throw new McpError(ErrorCode.InvalidParams, `a resource starts with ${CANVAS_URI}`);
      const { content } = await read('get_canvas', { channel_id: channelIn(uri) });
      return { contents: [{ uri, mimeType: 'text/markdown', text: content ?? '' }] };
    },
    'prompts/list': () => ({ prompts: [CATCH_UP] }),
    'prompts/get'({ params }: GetPromptRequest) {
      if (params.name !== CATCH_UP.name)
        throw new McpError(ErrorCode.InvalidParams, `the only prompt is ${CATCH_UP.name}`);
      return { messages: [{ role: 'user', content: { type: 'text', text: catchUpText(params.arguments?.channel) } }] };
    },
    async 'completion/complete'({ params: { argument } }: CompleteRequest) {
      const { channels } = argument.name === 'channel' ? await read('list_channels', {}) : { channels: [] };
      const names = channels.filter(({ channel_type }) => channel_type !== 'dm').map(({ name }) => name);
      const values = names.filter((name) => channelNameKey(name).startsWith(channelNameKey(argument.value)));
      return { completion: { values: values.slice(0, MOST_COMPLETIONS), hasMore: values.length > MOST_COMPLETIONS } };
    },
  };
}
