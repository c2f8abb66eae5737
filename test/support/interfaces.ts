import { isEphemeralKind } from 'nostr-tools/kinds';
import { expect } from 'vitest';
import { SproutClient } from '../../client/client.ts';
import { callRest } from '../../client/rest.ts';
import { findOperation } from '../../operations/catalogue.ts';
import { commandOf, parseInput } from '../../operations/operation.ts';
import { sign } from '../../protocol/event.ts';
import { isRefusal, REFUSAL_TABLE } from '../../protocol/refusal.ts';
import { mcpAs } from './mcp-client.ts';
import { socketOf } from './nostr-socket.ts';
import { plainNostr } from './plain-nostr.ts';

// Each interface calls an operation as a member, and gives its output or `{ refusal }` with the text that it showed.

const shown = (outcome) => (isRefusal(outcome) ? { refusal: outcome.message } : outcome);

export const refused = (text) => ({ refusal: expect.stringContaining(text) });

const rest = async (member, name, input) => shown(await member.client.call(name, input));

async function localKey({ url, key }, name, input) {
  return shown(await new SproutClient({ url, credential: { key } }).call(name, input));
}

/** The request is signed and brings no event, so the relay signs one on the caller's behalf. */
async function signedRequest({ url, key }, name, input) {
  const operation = findOperation(name);
  const parsed = parseInput(operation, input);
  return shown(isRefusal(parsed) ? parsed : await callRest({ url, credential: { key } }, operation, parsed, {}));
}

async function mcp(member, name, input) {
  member.mcp ??= await mcpAs(member);
  const { isError, content, structuredContent } = await member.mcp.callTool({ name, arguments: input });
  return isError ? { refusal: content[0].text } : structuredContent;
}

async function cli(member, name, input) {
  const flags = Object.entries(input).flatMap(([field, value]) => {
    if (value === false || value === undefined) return [];
    const flag = `--${field.replaceAll('_', '-')}`;
    return value === true ? flag : `${flag}=${value}`;
  });
  const { code, stdout, stderr } = await member.cli([...commandOf(findOperation(name)), ...flags, '--json']);
  if (stdout === '') throw new Error(`exit code ${code} without output: ${stderr}`);
  const output = JSON.parse(stdout);
  if (code === 0) return output;
  if (code !== REFUSAL_TABLE[output.code].exitCode) throw new Error(`exit code ${code} for ${output.code}`);
  return { refusal: stderr };
}

/** The socket's OK has no receipt, so a resend over HTTP fetches it. An unstored event would be delivered twice. */
async function receiptFor(member, event, reason) {
  if (isEphemeralKind(event.kind)) return { event_id: event.id, duplicate: false };
  const receipt = await member.call('publish_event', { event });
  if (!receipt.duplicate) throw new Error(`the socket acknowledged an event of kind ${event.kind} that was not stored`);
  return { ...receipt, duplicate: reason.startsWith('duplicate:') || reason.includes('"created":false') };
}

/** A reason is "prefix: message. Hint." */
const messageIn = (reason) => reason.slice(reason.indexOf(': ') + 2, reason.lastIndexOf('. '));

/** Writes go over the socket as signed events. */
async function nostr(member, name, input) {
  const operation = findOperation(name);
  if (!operation.signs) return rest(member, name, input);
  const socket = await socketOf(member);
  const parsed = parseInput(operation, input);
  if (isRefusal(parsed)) return shown(parsed);
  const ports = {
    caller: member,
    resolve: (names) => member.client.call('resolve_names', names),
    async publish(draft) {
      const event = sign(draft, member.key);
      const { ok, reason } = await socket.publish(event);
      return ok ? receiptFor(member, event, reason) : { refused: true, message: messageIn(reason) };
    },
  };
  return shown(await operation.handler(parsed, ports));
}

/** Holds every output to the schema that the catalogue publishes for it. */
const checked =
  (callAs) =>
  async (member, name, input = {}) => {
    const output = await callAs(member, name, input);
    if (!output.refusal) expect(findOperation(name).output.parse(output)).toEqual(output);
    return output;
  };

/** Every way to get an operation's whole output. */
export const INTERFACES = Object.entries({
  REST: checked(rest),
  'a local key': checked(localKey),
  'a signed request': checked(signedRequest),
  MCP: checked(mcp),
  'the CLI': checked(cli),
  Nostr: checked(nostr),
});

/** The four that outsiders use. Here Nostr reads too, and shares no code with the operations. */
export const OUTSIDE_INTERFACES = Object.entries({
  Nostr: plainNostr,
  REST: checked(rest),
  MCP: checked(mcp),
  'the CLI': checked(cli),
});
