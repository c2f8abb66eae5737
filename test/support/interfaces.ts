import { SproutClient } from '../../client/client.ts';
import { findOperation } from '../../operations/catalogue.ts';
import { parseInput } from '../../operations/operation.ts';
import { sign } from '../../protocol/event.ts';
import { isRefusal, REFUSAL_TABLE } from '../../protocol/refusal.ts';
import { mcpAs } from './mcp-client.ts';
import { NostrSocket } from './nostr-socket.ts';

// Each interface calls an operation as a member, and gives its output or `{ refusal }` with the text that it showed.

const shown = (outcome) => (isRefusal(outcome) ? { refusal: outcome.message } : outcome);

const rest = async (member, name, input) => shown(await member.client.call(name, input));

async function localKey({ url, key }, name, input) {
  return shown(await new SproutClient({ url, credential: { key } }).call(name, input));
}

async function mcp(member, name, input) {
  member.mcp ??= await mcpAs(member);
  const { isError, content, structuredContent } = await member.mcp.callTool({ name, arguments: input });
  return isError ? { refusal: content[0].text } : structuredContent;
}

async function cli(member, name, input) {
  const flags = Object.entries(input).map(([field, value]) => {
    const flag = `--${field.replaceAll('_', '-')}`;
    return value === true ? flag : `${flag}=${value}`;
  });
  const { code, stdout, stderr } = await member.cli([name.replaceAll('_', '-'), ...flags, '--json']);
  const output = JSON.parse(stdout);
  if (code === 0) return output;
  if (code !== REFUSAL_TABLE[output.code].exitCode) throw new Error(`exit code ${code} for ${output.code}`);
  return { refusal: stderr };
}

/** Writes go over the socket as signed events. The socket's OK has no receipt, so a resend over HTTP fetches it. */
async function nostr(member, name, input) {
  const operation = findOperation(name);
  if (!operation.signs) return rest(member, name, input);
  member.socket ??= await NostrSocket.connect(member.url, member.key);
  const parsed = parseInput(operation, input);
  if (isRefusal(parsed)) return shown(parsed);
  const ports = {
    caller: member,
    resolve: (names) => member.client.call('resolve_names', names),
    async publish(draft) {
      const event = sign(draft, member.key);
      const { ok, reason } = await member.socket.publish(event);
      if (!ok) return { refused: true, message: reason };
      return { ...(await member.call('publish_event', { event })), duplicate: reason.startsWith('duplicate:') };
    },
  };
  return shown(await operation.handler(parsed, ports));
}

export const INTERFACES = Object.entries({
  REST: rest,
  'a local key': localKey,
  MCP: mcp,
  'the CLI': cli,
  Nostr: nostr,
});
